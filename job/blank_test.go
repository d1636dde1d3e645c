package job

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"
)

func inJSONString(value string) string {
	quoted, _ := json.Marshal(value)
	return string(quoted[1 : len(quoted)-1])
}

func eachUnit(format string, value string) (text string) {
	for _, unit := range utf16.Encode([]rune(value)) {
		text += fmt.Sprintf(format, unit)
	}
	return text
}

var echoes = map[string]func(string) string{
	"as it is":        func(v string) string { return v },
	"in a query":      url.QueryEscape,
	"in a path":       url.PathEscape,
	"in lower case":   func(v string) string { return strings.ToLower(url.QueryEscape(v)) },
	"encoded twice":   func(v string) string { return url.QueryEscape(url.QueryEscape(v)) },
	"in JSON":         inJSONString,
	"in PHP's JSON":   func(v string) string { return strings.ReplaceAll(inJSONString(v), "/", `\/`) },
	"in JSON's units": func(v string) string { return eachUnit(`\u%04X`, v) },
	"in HTML":         html.EscapeString,
	"JSON in HTML":    func(v string) string { return html.EscapeString(inJSONString(v)) },
	"JSON in JSON":    func(v string) string { return inJSONString(inJSONString(v)) },
	"in Go's errors":  func(v string) string { q := strconv.QuoteToASCII(v); return q[1 : len(q)-1] },
}

var oddValues = []string{"sk_live_4eC39HqLyjWD", `a b+c/d&e=f"g'h<i>\j`, "pä$$wörd😀", "100%41\\n&amp;", "two\nlines", "pin"}

func TestAValueIsBlankedHoweverItIsEchoed(t *testing.T) {
	for _, value := range oddValues {
		for name, echo := range echoes {
			text := "100% \\ & (" + echo(value) + ") and (" + echo(value) + ")"
			if got := (Blanker{}).With(value).BlankString(text); got != `100% \ & (HIDDEN) and (HIDDEN)` {
				t.Errorf("%q %s: %s became %s", value, name, text, got)
			}
		}
	}
}

func TestAValueIsBlankedInBase64AndInOtherCharsets(t *testing.T) {
	const value = "tö?>~ken-123456"
	b := Blanker{}.With(value)
	for _, user := range []string{"", "a:", "ab:", "abc:"} {
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			got := b.BlankString(url.QueryEscape(encoding.EncodeToString([]byte(user + value))))
			if before, after, _ := strings.Cut(got, Hidden); len(before) > 2*len(user) || len(strings.ReplaceAll(after, "%3D", "")) > 1 {
				t.Errorf("after %q: got %s", user, got)
			}
		}
	}
	for _, text := range []string{"t\xf6?>~ken-123456", `t\u00c3\u00b6?>~ken-123456`, "t&ouml;?&gt;~ken-123456"} {
		if got := b.BlankString(text); got != Hidden {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestPartsOfAValueAreBlanked(t *testing.T) {
	b := Blanker{}.With("https://hooks.example.com/a/T01/B02?k=v1234", "Bearer 0123456789abcdef")
	for text, want := range map[string]string{
		"Cannot POST /a/T01/B02":           "Cannot POST /HIDDEN",
		"no token 0123456789abcdef":        "no token HIDDEN",
		"lookup hooks.example.com: failed": "lookup hooks.example.com: failed",
		"a guess: 0123456789abcde":         "a guess: 0123456789abcde",
	} {
		if got := b.BlankString(text); got != want {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestAValueThatBrokeOffIsBlanked(t *testing.T) {
	const value = `k3y-"ä/😀&tail`
	for name, echo := range echoes {
		whole := echo(value)
		for n := len(echo(value[:leastStart])); n <= len(whole); n++ {
			if got := string((Blanker{}).With(value).BlankStart([]byte("is " + whole[:n]))); got != "is HIDDEN" {
				t.Errorf("%s: %q became %q", name, whole[:n], got)
			}
		}
	}
}

func FuzzBlank(f *testing.F) {
	f.Add("a%", "41\\", `"&amp`)
	f.Add(`\ud83d`, "x%2", "5")
	f.Fuzz(func(t *testing.T, before, value, after string) {
		value = strings.TrimSpace(value)
		text := []byte(before + value + after)
		got := Blanker{}.With(value).BlankStart(text)
		if string(text) != before+value+after {
			t.Fatal("the text was changed in place")
		}
		for rest := range bytes.SplitSeq(got, []byte(Hidden)) {
			if value != "" && bytes.Contains(rest, []byte(value)) {
				t.Fatalf("%q is still in %q", value, got)
			}
		}
	})
}
