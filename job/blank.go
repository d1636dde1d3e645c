package job

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding/charmap"
)

const (
	// leastPart is the length from which a part of a value, such as the token in a URL, is blanked by itself.
	leastPart = 12
	// mostParts bounds the work for a long value.
	mostParts = 32
	// leastStart is how much of a value must be left at the end of a text that broke off, for that to be blanked.
	leastStart = 4
	// leastEncoded is the length from which a value's base64 is too long to be there by chance.
	leastEncoded = 6
)

// Blanker puts Hidden in the place of values that a server has repeated, however it has escaped them. Its
// zero value blanks nothing, and a copy is safe to use while the original grows.
//
// It looks for whole values and whole parts. If it blanked any stretch of one, then whoever can have a
// server repeat a guess could find a value letter by letter.
type Blanker struct{ values []string }

// With returns a Blanker that has more values. It ignores empty ones.
func (b Blanker) With(values ...string) Blanker {
	for _, value := range values {
		if value = strings.TrimSpace(value); value != "" && !slices.Contains(b.values, value) {
			b.values = append(slices.Clip(b.values), value)
		}
	}
	return b
}

// And returns a Blanker with the values of both.
func (b Blanker) And(other Blanker) Blanker { return b.With(other.values...) }

// Empty reports whether there is nothing to blank.
func (b Blanker) Empty() bool { return len(b.values) == 0 }

// Reach is how many bytes the longest value takes in its common forms. Whoever keeps an excerpt must read
// that much further, so that a value which starts within the excerpt is seen whole.
func (b Blanker) Reach() (longest int) {
	const escaped = len(`\u0026`)
	for _, value := range b.values {
		size := 0
		for _, c := range []byte(value) {
			if isAlphanumeric(c) {
				size++
			} else {
				size += escaped
			}
		}
		longest = max(longest, size, base64.StdEncoding.EncodedLen(len(value)))
	}
	return longest
}

// Blank returns a text without the values. It does not change the one that it is given.
func (b Blanker) Blank(text []byte) []byte { return blankOut(text, b.find(text, false)) }

// BlankStart is Blank for a text that broke off, perhaps within a value.
func (b Blanker) BlankStart(text []byte) []byte { return blankOut(text, b.find(text, true)) }

// BlankString is Blank for a string.
func (b Blanker) BlankString(text string) string {
	if b.Empty() {
		return text
	}
	return string(b.Blank([]byte(text)))
}

// stretch is the bytes of a text from one offset up to another.
type stretch struct{ from, to int }

func (b Blanker) find(text []byte, broken bool) (found []stretch) {
	var forms [][]byte
	for _, value := range b.values {
		if len(text) >= min(len(value), leastStart) { // Most texts are just "OK".
			forms = append(forms, formsOf(value)...)
		}
	}
	if len(forms) == 0 {
		return nil
	}
	for _, r := range readingsOf(text) {
		plain := fold(r.text)
		for _, form := range forms {
			for at := 0; ; at += len(form) {
				skip := bytes.Index(plain[at:], form)
				if skip < 0 {
					break
				}
				at += skip
				found = append(found, stretch{r.origin(at), r.origin(at + len(form))})
			}
			if broken {
				if at, ok := startAtEnd(plain, form); ok {
					found = append(found, stretch{r.origin(at), len(text)})
				}
			}
		}
	}
	return found
}

// startAtEnd finds the start of form at the end of the text, where an escape may have been cut too.
func startAtEnd(text, form []byte) (at int, ok bool) {
	if len(form) <= leastStart {
		return 0, false
	}
	for at = max(len(text)-len(form)-longestEscape, 0); ; at++ {
		skip := bytes.Index(text[at:], form[:leastStart])
		if skip < 0 {
			return 0, false
		}
		at += skip
		for end := len(text); end >= max(len(text)-longestEscape, at+leastStart); end-- {
			if (end == len(text) || startsEscape(text[end])) && bytes.HasPrefix(form, text[at:end]) {
				return at, true
			}
		}
	}
}

func blankOut(text []byte, found []stretch) []byte {
	if len(found) == 0 {
		return text
	}
	slices.SortFunc(found, func(a, b stretch) int { return cmp.Compare(a.from, b.from) })
	var blanked []byte
	done := 0
	for i, s := range found {
		if i == 0 || s.from > done {
			blanked = append(append(blanked, text[done:s.from]...), Hidden...)
		}
		done = max(done, s.to)
	}
	return append(blanked, text[done:]...)
}

// formsOf lists, folded, what a value may look like in one of a text's readings.
func formsOf(value string) (forms [][]byte) {
	spellings := append(append(partsOf(value), value), inBase64(value)...)
	if !isASCII(value) {
		// Many servers read a header as Latin-1, and some write their pages in it.
		misread, _ := charmap.ISO8859_1.NewDecoder().String(value)
		misreadOnWindows, _ := charmap.Windows1252.NewDecoder().String(value)
		spellings = append(spellings, misread, misreadOnWindows)
		if written, err := charmap.Windows1252.NewEncoder().String(value); err == nil {
			spellings = append(spellings, written)
		}
	}
	for _, spelling := range spellings {
		// A value may hold what looks like an escape, such as %41. Undoing the text's escapes undoes that too.
		for _, r := range readingsOf([]byte(spelling)) {
			forms = append(forms, fold(r.text))
		}
	}
	return forms
}

// partsOf lists what a server may pick out of a value: a line, the token after "Bearer", a URL's path or one
// step of it, or a value in a query or in JSON.
func partsOf(value string) []string {
	parts := strings.FieldsFunc(value, func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(`/?&=#:@;,"`, c) })
	parts = slices.DeleteFunc(parts, func(part string) bool { return len(part) < leastPart || part == value })
	slices.SortStableFunc(parts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	parts = parts[:min(len(parts), mostParts)]

	target, err := ParseURL(value)
	if err != nil || splitURL(value).scheme == "" {
		return parts
	}
	// The host is no secret, as the secret's hosts are shown, and errors make no sense without it.
	parts = slices.DeleteFunc(parts, func(part string) bool { return strings.EqualFold(part, target.Host) })
	path, query, _ := strings.Cut(target.Path[len("/"):], "?")
	for _, part := range []string{path, query, target.Password} {
		if len(part) >= leastEncoded {
			parts = append(parts, part)
		}
	}
	return parts
}

// inBase64 lists what the value looks like within a longer text in base64. That depends on its offset, of which three
// differ. The characters at each end are left out if they also depend on the neighbouring bytes.
func inBase64(value string) (forms []string) {
	if len(value) < leastEncoded {
		return nil
	}
	const byteBits, charBits = 8, 6
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for before := range 3 {
			all := encoding.EncodeToString(append(make([]byte, before), value...))
			forms = append(forms, all[(before*byteBits+charBits-1)/charBits:(before+len(value))*byteBits/charBits])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(forms)))
}

// fold evens out what servers often change: letters become lower case, and + and control codes become blanks.
func fold(text []byte) []byte {
	folded := make([]byte, len(text))
	for i, c := range text {
		switch {
		case c < ' ' || c == '+':
			c = ' '
		case c >= 'A' && c <= 'Z':
			c += 'a' - 'A'
		}
		folded[i] = c
	}
	return folded
}

func isAlphanumeric(c byte) bool {
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z'
}
