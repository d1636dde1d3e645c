package crontab

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/textproto"
	"net/url"
	"regexp"
	"strings"
)

func (r *request) addData(value string) error {
	if r.hasBody {
		r.body = append(r.body, '&')
	}
	r.body, r.hasBody = append(r.body, value...), true
	return nil
}

func (r *request) addEncodedData(value string) error {
	pair, err := encodePair(value)
	if err != nil {
		return err
	}
	return r.addData(pair)
}

// encodePair reads the value of --data-urlencode.
func encodePair(value string) (string, error) {
	name, content, named := strings.Cut(value, "=")
	if !named {
		if _, file, ok := strings.Cut(value, "@"); ok {
			return "", needsFile(file)
		}
		name, content = "", value
	}
	if name != "" {
		name += "="
	}
	return name + url.QueryEscape(content), nil
}

// formField is one part of a multipart form.
type formField struct{ name, value, mediaType string }

var errFormField = errors.New("needs NAME=VALUE")

func (r *request) addFormString(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok {
		return errFormField
	}
	r.curl.form = append(r.curl.form, formField{name: name, value: value})
	return nil
}

const asciiSpace = " \t\r\n\v\f"

var (
	quotedFormValue  = regexp.MustCompile(`(?s)^"((?:\\.|[^"\\])*)"\s*(.*)$`)
	unquoteFormValue = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
	formType         = regexp.MustCompile(`^; *type=([\w.+-]+/[\w.+-]+(?:; ?charset=[\w-]+)?)$`)
)

// addFormField reads -F, whose value may be in quotes of its own, and may be followed by a type.
func (r *request) addFormField(text string) error {
	name, value, ok := strings.Cut(text, "=")
	switch {
	case !ok:
		return errFormField
	case strings.HasPrefix(value, "@"), strings.HasPrefix(value, "<"):
		return needsFile(value[1:])
	case strings.HasPrefix(value, "("), name == "" && value == ")":
		return errors.New("a job cannot send one form inside another; --form-string takes a value as written")
	}
	field, rest := formField{name: name}, ""
	value = strings.TrimLeft(value, asciiSpace)
	if quoted := quotedFormValue.FindStringSubmatch(value); quoted != nil {
		field.value, rest = unquoteFormValue.Replace(quoted[1]), quoted[2]
	} else {
		word, _, _ := strings.Cut(value, ";")
		field.value, rest = strings.TrimRight(word, asciiSpace), value[len(word):]
	}
	if typed := formType.FindStringSubmatch(rest); typed != nil {
		field.mediaType = typed[1]
	} else if rest != "" {
		return errors.New("only ;type= may follow the value; --form-string takes a value as written")
	}
	r.curl.form = append(r.curl.form, field)
	return nil
}

// finishForm makes the body of a multipart form, if the command has one.
func (r *request) finishForm() (err error) {
	const mediaType = "multipart/form-data"
	switch given, there := r.spelt.get("Content-Type"); {
	case len(r.curl.form) == 0:
		return nil
	case there && given != mediaType:
		return errors.New("a job sends a form only as " + mediaType + "; take out the Content-Type header")
	}
	// The boundary comes from the fields, so that the same command always gives the same job.
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", r.curl.form))
	boundary := fmt.Sprintf("%s%x", strings.Repeat("-", 24), sum[:8])
	r.spelt.set("Content-Type", mediaType+"; boundary="+boundary)
	r.body, err = encodeForm(r.curl.form, boundary)
	r.hasBody = true
	return err
}

var escapeFieldName = strings.NewReplacer(`"`, "%22", "\r", "%0D", "\n", "%0A")

func encodeForm(fields []formField, boundary string) ([]byte, error) {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	if err := form.SetBoundary(boundary); err != nil {
		return nil, err
	}
	for _, field := range fields {
		disposition := "form-data"
		if field.name != "" {
			disposition += `; name="` + escapeFieldName.Replace(field.name) + `"`
		}
		header := textproto.MIMEHeader{"Content-Disposition": {disposition}}
		if field.mediaType != "" {
			header.Set("Content-Type", field.mediaType)
		}
		part, err := form.CreatePart(header)
		if err == nil {
			_, err = io.WriteString(part, field.value)
		}
		if err != nil {
			return nil, err
		}
	}
	err := form.Close()
	return body.Bytes(), err
}
