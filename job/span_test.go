package job

import (
	"testing"
)

func TestSpansAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]Seconds{"90": 90, " 1H  30M ": 5400, "1h30m": 5400, "2 days": 172800, "5 min": 300, "0": 0, "1d1s": 86401} {
		if got, err := ParseSpan(text); err != nil || got != want {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", " ", "1h30", "-5", "1.5h", "500ms", "s", "30s 1m", "99999999999", "25000d"} {
		if got, err := ParseSpan(text); err == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}

func FuzzSpan(f *testing.F) {
	for _, seed := range []string{"0", "59s", "1d 2h 3m 4s", "2147483647", "24855d 4h"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		span, err := ParseSpan(text)
		if err != nil {
			return
		}
		if again, err := ParseSpan(FormatSpan(span)); err != nil || again != span || span < 0 {
			t.Errorf("%q is %d, shown as %q, which is %d, %v", text, span, FormatSpan(span), again, err)
		}
	})
}
