package filejobs

import (
	"strings"
	"testing"

	"carillon/job"
)

func TestAlertSlowInAHeader(t *testing.T) {
	for header, want := range map[string]struct {
		slow    job.Seconds
		enabled bool
		says    string
	}{
		"ALERT-SLOW 1h 30m":                    {5400, true, ""},
		"alert-slow 5m\n#:godoit timeout 5m":   {0, true, "the timeout ends a run after 5m"},
		"alert-slow 5m\n#:godoit timeout 5m1s": {300, true, ""},
		"alert-slow soon":                      {0, false, "Invalid alert-slow"},
		"alert_slow 5m":                        {0, false, "did you mean 'alert-slow'"},
	} {
		parameters, err := readHeader(strings.NewReader("#:godoit " + header))
		f, _ := schedules{}.parse("0 0 0 x x x backup.godoit", parameters)
		said := strings.Join(append(f.Errors, f.Warnings...), "; ")
		if err != nil || f.AlertSlow != want.slow || f.Enabled != want.enabled || !strings.Contains(said, want.says) || (said == "") != (want.says == "") {
			t.Errorf("%q gave %d, enabled %v, %q, %v", header, f.AlertSlow, f.Enabled, said, err)
		}
	}
}
