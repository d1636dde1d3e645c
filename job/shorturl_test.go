package job

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestShortURL(t *testing.T) {
	const base = "https://example.com/"
	if fits := base + strings.Repeat("a", MaxResultURL-len(base)); ShortURL(fits) != fits {
		t.Error("a URL that fits was changed")
	}
	for _, long := range []string{base + strings.Repeat("é", 4990), base + "a" + strings.Repeat("é", 4989) + "a"} {
		short := ShortURL(long)
		kept, marked := strings.CutSuffix(short, "…#shortened-from-10000-bytes")
		if !marked || !strings.HasPrefix(long, kept) || len(short) > MaxResultURL || !utf8.ValidString(short) {
			t.Errorf("got %q", short)
		}
		if ShortURL(short) != short || !strings.HasSuffix(HideQuery(short), "…") {
			t.Errorf("the mark of %q does not last", short)
		}
	}
}
