package peer

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestKeyFileAsEditorsSaveIt(t *testing.T) {
	key := NewKey()
	text := string(key)
	variants := []string{text, text + "\r\n", "\ufeff" + text, "\n\t " + text + " \u00a0\n\n", text[:20] + "\r" + text[20:]}
	for _, order := range []unicode.Endianness{unicode.LittleEndian, unicode.BigEndian} {
		variants = append(variants, must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text+"\r\n")))
	}
	for _, variant := range variants {
		if got, err := parseKey(strings.NewReader(variant)); got != key {
			t.Errorf("%q was read as %q; %v", variant, got, err)
		}
	}
	for _, bad := range []string{"", "short", text + "\x00", text + "\xff", strings.Repeat("k", maxKeyFileSize+1)} {
		if _, err := parseKey(strings.NewReader(bad)); err == nil {
			t.Errorf("%.60q was taken for a key", bad)
		}
	}
}

func FuzzKeyFile(f *testing.F) {
	f.Add("\ufeff0123456789 abcdef\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := parseKey(strings.NewReader(text)); err == nil && must(parseKey(strings.NewReader(string(key)))) != key {
			t.Fatalf("%q changes when it is saved and read again", key)
		}
	})
}
