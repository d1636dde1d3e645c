package job

import (
	"encoding/json"
	"net/url"
	"strings"
)

// FormType is the Content-Type of a body whose job names none.
const FormType = "application/x-www-form-urlencoded"

// escaper writes a value so that, at the given offset of a text, it is read back as it is. It is asked in
// the order of the offsets.
type escaper func(at int, value string) string

func asItIs(_ int, value string) string { return value }

// escaperForURL keeps the slashes of a value in the path.
func escaperForURL(template string) escaper {
	p := splitURL(template)
	tail := len(template) - len(p.tail)
	return func(at int, value string) string {
		switch {
		case IsSecretReference(template):
			return value
		case at >= tail-len(p.path) && at < tail:
			return strings.ReplaceAll(url.PathEscape(value), "%2F", "/")
		}
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20") // Not every server reads + as a space.
	}
}

// escaperForBody goes by the body's shape as well as by its type, since JSON is often sent under the default type.
func escaperForBody(template, contentType string) escaper {
	switch contentType = strings.ToLower(contentType); {
	case strings.Contains(contentType, "json") || isJSON(variablesAsDigits(template)):
		return escaperForJSON(template)
	case strings.Contains(contentType, FormType):
		return escaperForForm(template)
	}
	return asItIs
}

// isJSON reports whether the text is an object or a list.
func isJSON(text string) bool {
	start := strings.TrimSpace(text)
	return (strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[")) && json.Valid([]byte(text))
}

// escaperForJSON leaves alone a value outside any string, which may be a number or an object.
func escaperForJSON(template string) escaper {
	read, inString := 0, false
	return func(at int, value string) string {
		for ; read < at; read++ {
			switch template[read] {
			case '\\':
				read++
			case '"':
				inString = !inString
			}
		}
		if !inString {
			return value
		}
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(value) // A string can always be encoded.
		return quoted.String()[len(`"`) : quoted.Len()-len("\"\n")]
	}
}

// escaperForForm leaves alone a value that is in no pair, as when it is the whole form.
func escaperForForm(template string) escaper {
	return func(at int, value string) string {
		item := template[strings.LastIndexByte(template[:at], '&')+1 : at]
		if name, _, ok := strings.Cut(item, "="); ok && pairName.MatchString(strings.TrimSpace(name)) {
			return url.QueryEscape(value)
		}
		return value
	}
}
