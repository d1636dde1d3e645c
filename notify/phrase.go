package notify

import (
	"cmp"
	"html"
	"regexp"
	"strings"
	"time"
)

// A site's phrase holds variables, as $name or $.name, and links, as {link|URL|label}. A value is
// never searched for either, so a job's title cannot smuggle in a link.
var (
	variablePattern = regexp.MustCompile(`\$\.?[A-Za-z0-9]+`)
	linkPattern     = regexp.MustCompile(`\{link\|([^|]+)\|([^}]+)\}`)
)

// richText is the same words for a mail's two parts.
type richText struct{ text, html string }

func literal(text string) richText {
	return richText{text, strings.ReplaceAll(html.EscapeString(text), "\n", "<br>\n")}
}

func (r richText) add(next richText) richText {
	return richText{r.text + next.text, r.html + next.html}
}

func join(parts []richText, separator richText) richText {
	texts, htmls := make([]string, len(parts)), make([]string, len(parts))
	for i, part := range parts {
		texts[i], htmls[i] = part.text, part.html
	}
	return richText{strings.Join(texts, separator.text), strings.Join(htmls, separator.html)}
}

// fill expands a phrase that is written as plain text.
func fill(phrase string, vars map[string]richText) richText {
	return expand(phrase, vars, literal)
}

// fillHTML expands a phrase that is written in HTML.
func fillHTML(phrase string, vars map[string]richText) string {
	return expand(phrase, vars, func(markup string) richText { return richText{html: markup} }).html
}

func expand(phrase string, vars map[string]richText, quote func(string) richText) richText {
	withVariables := func(text string) richText {
		return rewrite(text, variablePattern, quote, func(match []string) richText {
			if value, ok := vars[strings.TrimLeft(match[0], "$.")]; ok {
				return value
			}
			return quote(match[0])
		})
	}
	return rewrite(phrase, linkPattern, withVariables, func(match []string) richText {
		address, label := withVariables(match[1]), withVariables(match[2])
		if !strings.HasPrefix(address.text+address.html, "http") && !strings.HasPrefix(match[1], "mailto:") {
			return address // A variable could have given it any scheme.
		}
		return richText{address.text, `<a href="` + address.html + `">` + label.html + "</a>"}
	})
}

// rewrite passes each match of the pattern to one function, and the text around them to another.
func rewrite(text string, pattern *regexp.Regexp, between func(string) richText, matched func([]string) richText) richText {
	var parts []richText
	end := 0
	for _, span := range pattern.FindAllStringIndex(text, -1) {
		parts = append(parts, between(text[end:span[0]]), matched(pattern.FindStringSubmatch(text[span[0]:span[1]])))
		end = span[1]
	}
	return join(append(parts, between(text[end:])), richText{})
}

var (
	directivePattern = regexp.MustCompile(`%.`)
	directiveLayouts = map[string]string{
		"%a": "Mon", "%A": "Monday", "%b": "Jan", "%B": "January", "%c": time.ANSIC, "%d": "02", "%D": "01/02/06",
		"%e": "_2", "%F": time.DateOnly, "%H": "15", "%I": "03", "%m": "01", "%M": "04", "%p": "PM", "%r": "03:04:05 PM",
		"%R": "15:04", "%S": "05", "%T": time.TimeOnly, "%x": "01/02/06", "%X": time.TimeOnly, "%y": "06", "%Y": "2006",
		"%z": "-0700", "%Z": "MST", "%%": "%",
	}
)

// strftime formats a date as a site's phrase asks, which is in C's notation.
func strftime(format string, t time.Time) string {
	return directivePattern.ReplaceAllStringFunc(format, func(directive string) string {
		return cmp.Or(t.Format(directiveLayouts[directive]), directive)
	})
}
