package filejobs

import (
	"strings"
	"testing"
)

func TestAMistakeInChannelsNeverStopsAScript(t *testing.T) {
	for header, want := range map[string]struct{ names, says string }{
		"channels pager, ops pager": {"ops pager", ""},
		"channels #ops":             {"", "is ignored"},
		"channel ops":               {"", "did you mean 'channels'"},
	} {
		parameters, err := readHeader(strings.NewReader("#:godoit " + header))
		f, _ := schedules{}.parse("0 0 0 x x x backup.godoit", parameters)
		said := strings.Join(f.Warnings, "; ")
		if err != nil || !f.Enabled || strings.Join(f.Channels, " ") != want.names || !strings.Contains(said, want.says) || (said == "") != (want.says == "") {
			t.Errorf("%q gave %v, enabled %v, %q, %v", header, f.Channels, f.Enabled, said, err)
		}
	}
}
