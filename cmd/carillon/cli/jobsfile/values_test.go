package jobsfile

import (
	"testing"
)

func TestSpans(t *testing.T) {
	const day = 24 * 60 * 60
	for text, want := range map[string]Span{"90": 90, "-1": -1, "-1s": -1, "1H 30m": 5400, "1.5h": 5400, "7d": 7 * day, "1d 2h": day + 7200} {
		var got Span
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "1 30", "1 30m", "1h30", "--1s", "500ms", "25000d", "600000h"} {
		var got Span
		if got.UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was read as %d", text, got)
		}
	}
}
