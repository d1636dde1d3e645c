package console

import (
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"carillon/history"
	"carillon/job"
)

func TestFiringsThatDidNotRunAreExplained(t *testing.T) {
	for outcome, label := range map[job.Outcome]string{
		job.Skipped: "Skipped", job.Missed: "Missed", job.Unknown: "Unknown", job.Refused: "Refused", job.Cancelled: "Cancelled",
	} {
		v := &visit{clock: newClock(time.Unix(7200, 0), "UTC")}
		row := v.runRowOf(&job.Run{Planned: 7200, First: 3600, Count: 1201, Result: job.Result{Outcome: outcome, Text: outcome.String() + ": the reason"}})
		if got := row.Verdict; got.Label != label || got.Detail != "The reason." || got.Meaning == "" || got.Tone == toneBad {
			t.Errorf("%s is shown as %+v", outcome, got)
		}
		if row.Note != "1,201 firings since 01:00:00" || row.Late != "" || row.Duration != "" {
			t.Errorf("%s has the row %+v", outcome, row)
		}
	}
}

func TestAnEditedBodyKeepsItsLineEndings(t *testing.T) {
	for stored, want := range map[string]string{"": "x\ny", "a\nb": "x\ny", "a\r\nb\r\n": "x\r\ny", "a\r\nb\n": "x\ny"} {
		body := stored
		if err := bindBody("body", &body).set("x\ny"); err != nil || body != want {
			t.Errorf("over %q the body became %q, %v", stored, body, err)
		}
	}
}

func TestAOneOffTimeMustExist(t *testing.T) {
	for at, want := range map[string]string{"2090-03-26T02:30": "skip this time", "2001-01-01T00:00": "has passed", "": "choose a date"} {
		j := usualJob()
		f := jobForm(j)
		f.values.Set(kindField, kindOnce)
		f.values.Set(zoneField, "Europe/Berlin")
		f.values.Set(atField, at)
		if err := f.editJob(&j); err == nil || !strings.Contains(f.errors[atField], want) {
			t.Errorf("%q gives %v", at, err)
		}
	}
}

func TestBarsStayWithinTheirChart(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func(share string) float64 {
			n, err := strconv.ParseFloat(strings.TrimSuffix(share, "%"), 64)
			if err != nil || math.IsNaN(n) {
				t.Fatalf("%q is no share", share)
			}
			return n
		}
		now := time.Unix(rapid.Int64Range(1e9, 2e9).Draw(t, "now"), 0)
		a := dayAxis(newClock(now, rapid.SampledFrom([]string{"UTC", "Asia/Kathmandu", "Europe/Berlin"}).Draw(t, "zone")))
		some := rapid.Int64Range(0, 1e9)
		p := history.Period{
			Start: now.Unix()/900*900 - 900*rapid.Int64Range(0, 95).Draw(t, "age"),
			OK:    some.Draw(t, "ok"), Failed: 1 + some.Draw(t, "failed"), NotRun: some.Draw(t, "not run"),
		}
		c := runsChart(a, []history.Period{p})
		if len(c.Columns) != 1 || number(c.Columns[0].X) < 0 || number(c.Columns[0].X)+number(c.Columns[0].Width) > 100 {
			t.Fatalf("the columns are %+v", c.Columns)
		}
		var failure float64
		for _, b := range c.Columns[0].Bars {
			if number(b.Y) < -4.01 || number(b.Y)+number(b.Height) > 100.01 { // Two slivers may be enlarged.
				t.Fatalf("a bar is %+v", b)
			}
			if b.Class == "bad" {
				failure = number(b.Height)
			}
		}
		if failure < 2 {
			t.Fatalf("the failures are %v%% high", failure)
		}
	})
}
