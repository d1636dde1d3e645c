package jobsfile

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// shape is the values that a key takes. The zero shape takes any.
type shape struct {
	words string
	kinds []unstable.Kind
}

func takes(words string, kinds ...unstable.Kind) shape { return shape{words, kinds} }

func (s shape) fits(kind unstable.Kind) bool { return s.kinds == nil || slices.Contains(s.kinds, kind) }

var shapes = map[reflect.Type]shape{
	reflect.TypeFor[string]():            takes("text in quotes", unstable.String),
	reflect.TypeFor[bool]():              takes("true or false, without quotes", unstable.Bool),
	reflect.TypeFor[int32]():             takes("a whole number, without quotes", unstable.Integer),
	reflect.TypeFor[float64]():           takes("a number, without quotes", unstable.Integer, unstable.Float),
	reflect.TypeFor[[]moment]():          takes("a list of dates, such as [2030-12-25]", unstable.Array),
	reflect.TypeFor[Span]():              takes(`whole seconds, such as 30 or "1h30m"`, unstable.Integer, unstable.String),
	reflect.TypeFor[[]int]():             takes("a list of numbers, such as [0, 5], or [-1] for all", unstable.Array),
	reflect.TypeFor[[]string]():          takes(`a list of names in quotes, such as ["a", "b"]`, unstable.Array),
	reflect.TypeFor[map[string]string](): takes(`a table, such as { Accept = "text/plain" }`, unstable.InlineTable),
}

// knownKeys has each key by its dotted path.
func knownKeys() map[string]shape {
	known := map[string]shape{}
	var add func(above string, in reflect.Type)
	add = func(above string, in reflect.Type) {
		for _, field := range reflect.VisibleFields(in) {
			if field.Anonymous {
				continue
			}
			path, kind := above+field.Tag.Get("toml"), field.Type
			if kind.Kind() == reflect.Pointer || kind.Kind() == reflect.Slice && kind.Elem().Kind() == reflect.Struct {
				kind = kind.Elem()
			}
			if known[path] = shapes[kind]; kind.Kind() == reflect.Struct {
				add(path+".", kind)
			}
		}
	}
	add("", documentType)
	return known
}

func noSuchKey(path string, known map[string]shape) string {
	bare := strings.NewReplacer("_", "", "-", "").Replace
	for key := range known {
		if strings.TrimSuffix(bare(key), "s") == strings.TrimSuffix(bare(path), "s") {
			return "there is no key " + path + "; did you mean " + key[strings.LastIndex(key, ".")+1:] + "?"
		}
	}
	return "there is no key " + path
}

// plainWords replace those of the decoder that name Go's types, code points or TOML's grammar.
var plainWords = []struct {
	terse *regexp.Regexp
	plain string
}{
	{regexp.MustCompile(`cannot decode TOML (.+) into .*`), "this key takes no $1"},
	{regexp.MustCompile(`integer value (\S+) cannot be stored .*`), "$1 is out of range"},
	{regexp.MustCompile(`unexpected character U\+000A at start of value`), "the value is missing"},
	{regexp.MustCompile(`unexpected character .* at start of value`), "text needs straight quotes around it, and a switch is true or false"},
	{regexp.MustCompile(`basic strings cannot have new lines`), `the closing quote is missing; text of several lines goes between """ and """`},
	{regexp.MustCompile(`invalid escape character .*`), `between double quotes a backslash is written twice; between single quotes, once`},
	{regexp.MustCompile(`expected newline but got .*`), "more follows the value; a quote within text needs a backslash, and a comment a #"},
}

func inPlainWords(message string) string {
	for _, w := range plainWords {
		message = w.terse.ReplaceAllString(message, w.plain)
	}
	return message
}
