package job

import (
	"bytes"
	"html"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// deepestEscape allows for JSON in a URL in JSON.
	deepestEscape = 3
	// longestEscape is that of a character which takes two halves in JSON.
	longestEscape = len(`\ud83d\ude00`)
)

// reading is a text with its escapes undone some number of times.
type reading struct {
	text []byte
	// offsets has, for each byte and for the end, where it came from in the original. It is nil for the original.
	offsets []int32
}

func (r reading) origin(at int) int {
	if r.offsets == nil {
		return at
	}
	return int(r.offsets[at])
}

// readingsOf starts with the text itself. Escapes of all kinds are undone together, since servers mix them.
func readingsOf(text []byte) []reading {
	readings := []reading{{text: text}}
	for range deepestEscape {
		last := readings[len(readings)-1]
		if !bytes.ContainsAny(last.text, `%\&`) {
			break
		}
		next := last.unescaped()
		if bytes.Equal(next.text, last.text) {
			break
		}
		readings = append(readings, next)
	}
	return readings
}

func startsEscape(c byte) bool { return c == '%' || c == '\\' || c == '&' }

func (r reading) unescaped() reading {
	next := reading{make([]byte, 0, len(r.text)), make([]int32, 0, len(r.text)+1)}
	for at := 0; at < len(r.text); {
		size := 0
		if startsEscape(r.text[at]) {
			var meaning string
			meaning, size = readEscape(r.text[at:min(at+longestEscape, len(r.text))])
			next.text = append(next.text, meaning...)
		}
		if size == 0 {
			next.text, size = append(next.text, r.text[at]), 1
		}
		for len(next.offsets) < len(next.text) {
			next.offsets = append(next.offsets, int32(r.origin(at)))
		}
		at += size
	}
	next.offsets = append(next.offsets, int32(r.origin(len(r.text))))
	return next
}

// readEscape reads one of a URL, of HTML, or of a string in JSON or a programming language. Its size is 0 if
// the text starts with none.
func readEscape(text []byte) (meaning string, size int) {
	switch text[0] {
	case '%':
		if c, ok := hexAt(text, "%", 2); ok {
			return string([]byte{byte(c)}), len("%00")
		}
	case '&':
		if entity := string(text[:bytes.IndexByte(text, ';')+1]); entity != "" {
			// The library also reads "&amp" with no semicolon, and then leaves the rest.
			if meaning := html.UnescapeString(entity); utf8.RuneCountInString(meaning) == 1 {
				return meaning, len(entity)
			}
		}
	default:
		return readBackslash(text)
	}
	return "", 0
}

func readBackslash(text []byte) (meaning string, size int) {
	const half = len(`\u0000`)
	if c, ok := hexAt(text, `\u`, 4); ok {
		if !utf16.IsSurrogate(c) {
			return string(c), half
		}
		if low, ok := hexAt(text[half:], `\u`, 4); ok {
			return string(utf16.DecodeRune(c, low)), 2 * half
		}
		return "", 0
	}
	if len(text) > 1 && bytes.IndexByte([]byte(`/'"`), text[1]) >= 0 {
		return string(text[1:2]), 2
	}
	switch c, multibyte, rest, err := strconv.UnquoteChar(string(text), 0); {
	case err != nil:
		return "", 0
	case multibyte:
		return string(c), len(text) - len(rest)
	default:
		return string([]byte{byte(c)}), len(text) - len(rest)
	}
}

// hexAt reads the digits after a prefix.
func hexAt(text []byte, prefix string, digits int) (rune, bool) {
	if len(text) < len(prefix)+digits || !bytes.HasPrefix(text, []byte(prefix)) {
		return 0, false
	}
	n, err := strconv.ParseUint(string(text[len(prefix):][:digits]), 16, 16)
	return rune(n), err == nil
}
