package job

import "testing"

func TestParsePing(t *testing.T) {
	for path, want := range map[string]Ping{
		"x": {}, "x/": {}, "x/0": {}, "x/start/": {Signal: SignalStart}, "x/log": {Signal: SignalLog},
		"x/fail": {Signal: SignalFailure}, "x/255": {Signal: SignalFailure, ExitCode: 255},
	} {
		if got, err := ParsePing(path, "A-1"); err != nil || got.Address != "x" || got.RID != "a-1" || got.Signal != want.Signal || got.ExitCode != want.ExitCode {
			t.Errorf("%s gives %+v, %v", path, got, err)
		}
	}
	for path, code := range map[string]Code{"x/256": CodeInvalid, "x/-1": CodeNotFound, "x/stop": CodeNotFound, "x/1/2": CodeNotFound} {
		if _, err := ParsePing(path, ""); !Is(err, code) {
			t.Errorf("%s gives %v", path, err)
		}
	}
}

func FuzzParsePing(f *testing.F) {
	f.Add("x/7", "a b")
	f.Fuzz(func(t *testing.T, path, rid string) {
		p, err := ParsePing(path, rid)
		if err == nil && (p.ExitCode < 0 || p.ExitCode > 255 || p.ExitCode > 0 && p.Signal != SignalFailure || len(p.RID) > maxRID) {
			t.Errorf("got %+v", p)
		}
	})
}
