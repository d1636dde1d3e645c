package jobsfile_test

import (
	"bytes"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/job/schedule"
	"carillon/web/api"
)

const head = "version = 1\n\n[[job]]\nname = 'a'\nurl = 'http://127.0.0.1/'\n"

func parseOne(t *testing.T, text string) api.JobDetails {
	t.Helper()
	f, err := jobsfile.Parse("f", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	d := api.NewJob()
	if err := f.Jobs[0].Patch.Onto(&d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestDefaults(t *testing.T) {
	d := parseOne(t, head+"hours = [3]")
	if !d.Enabled || len(jobsfile.Alerts(d.Settings().Notify)) != 5 || d.RequestMethod != job.Get || d.Schedule.Minutes[0] != -1 {
		t.Errorf("got %+v", d)
	}
}

// Each case is the defaults, a job, and the same job written in full.
func TestAJobTakesTheDefaultsThatSuitIt(t *testing.T) {
	const request = "url = 'u'\ncron = '@daily'\n"
	for _, c := range [][3]string{
		{request + "retries = 3\nenabled = false", "retries = 0", request + "enabled = false"},
		{request, "hours = [3]", "url = 'u'\nhours = [3]"},
		{request + "folder = 'F'", "folder = ''", request},
		{request + "folder = 'F'", "folder_id = 4", request + "folder_id = 4"},
		{request + "headers = { A = '1', B = '2' }", "headers = { b = '3', C = '4' }", request + "headers = { A = '1', b = '3', C = '4' }"},
		{request + "[defaults.headers]\nA = '1'", "headers = {}", request},
		{request + "spread = 60\nexpires = 2100-01-01\nafter_when = 'always'", "after = ['b']", "url = 'u'\nafter = ['b']\nafter_when = 'always'"},
		{request + "after_when = 'always'\ngrace = 60", "", request},
		{request + "grace = 60\nretries = 3\nheaders.A = '1'\nalert_after = 2", "kind = 'checkin'", "kind = 'checkin'\ncron = '@daily'\ngrace = 60\nalert_after = 2"},
		{"kind = 'checkin'\nperiod = 60\nexpires = 2100-01-01", "", "kind = 'checkin'\nperiod = 60"},
	} {
		const start = "\n[[job]]\nname = 'a'\n"
		got, want := parseOne(t, "version = 1\n[defaults]\n"+c[0]+start+c[1]), parseOne(t, "version = 1"+start+c[2])
		if !reflect.DeepEqual(got, want) {
			t.Errorf("with %q and %q: got %+v, want %+v", c[0], c[1], got, want)
		}
	}
}

func TestSpellingsAgree(t *testing.T) {
	const clean = head + "timezone = 'Asia/Tokyo'\nat = '2100-01-01T00:00:00Z'\nexpires = '2101-01-01 09:00'\ntimeout = '2m'\nmethod = 'POST'\nbody = '''\na\nb'''\n"
	want := parseOne(t, clean)
	for _, change := range [][2]string{
		{"\n", "\r\n"}, {"version", "\uFEFFversion"}, {"'2m'", "120"}, {"'2m'", "'2 M'"}, {"'POST'", "' post'"}, {"method = 'POST'", ""},
		{"'2100-01-01T00:00:00Z'", "2100-01-01T00:00:00Z"}, {"'2100-01-01T00:00:00Z'", "2100-01-01 09:00:00"},
		{"'2101-01-01 09:00'", "2101-01-01T00:00:00Z"}, {"timeout", "Timeout"}, {"'a'\n", "' a '\n"},
	} {
		if got := parseOne(t, strings.ReplaceAll(clean, change[0], change[1])); !reflect.DeepEqual(got, want) {
			t.Errorf("with %q: got %+v, want %+v", change[1], got, want)
		}
	}
}

func TestErrorsGiveTheLine(t *testing.T) {
	const daily = head + "cron = '@daily'\n"
	for text, want := range map[string]string{
		"":                                         "f: must begin with the line version = 1",
		"version = 2\nnew = 1":                     "f: has version 2",
		"v\x00e\x00":                               "save it as UTF-8",
		head:                                       `f:3: job "a": cron: is missing`,
		daily + "retrys = 1":                       "f:7: there is no key job.retrys",
		daily + "retries = 'x'":                    "f:7: retries takes a whole number",
		daily + "enabled = 'yes'":                  "f:7: enabled takes true or false",
		daily + "timeout = 'soon'":                 `f:7: "soon" is not a time`,
		daily + "timeout = 1.5":                    "f:7: timeout takes whole seconds",
		daily + "catch-up = 1":                     "f:7: there is no key job.catch-up; did you mean catch_up?",
		daily + "headers.a = 1":                    "f:7: this key takes no integer",
		daily + "spread = 99999999999":             "f:7: 99999999999 is out of range",
		daily + "title = word":                     "f:7: text needs straight quotes",
		daily + "title =\n":                        "f:7: the value is missing",
		daily + "title = \"open\n":                 "f:7: the closing quote is missing",
		daily + `title = "C:\dir"`:                 "f:7: between double quotes",
		daily + `title = "a"b"`:                    "f:7: more follows the value",
		daily + "method = 'FETCH'":                 `f:7: job "a": method: `,
		daily + "alerts = ['all']":                 `f:7: job "a": alerts: `,
		daily + "at = 2100-01-01":                  `f:6: job "a": cron: give only one`,
		daily + "expires = '1/2/2030'":             `f:7: job "a": expires: `,
		daily + "url = 'again'":                    "f:7: ",
		daily + "URL = 'again'":                    "f:7: ",
		daily + "[defaults]\nmethod = 'FETCH'":     `f:8: job "a": method: `,
		daily + "[defaults]\nname = 'b'":           "f:8: name: cannot have a default",
		daily + "[defaults]\nretrys = 1":           "f:8: there is no key defaults.retrys",
		daily + "[[destination]]\nrate = inf":      "f:8: destination 1: rate: ",
		daily + "[[channel]]\nevent = ['failure']": "f:8: there is no key channel.event; did you mean events?",
		daily + "[[calendar]]\nname = 'x'\n[[calendar]]\nname = 'y'\ndays = ['1/2/2030']": `f:11: calendar "y": days: `,
		daily + "[[defaults]]":                                        "f:7: a file has one [defaults]",
		"set = 'two words'\n" + daily:                                 "f:1: set: must be",
		"set = 'a'\n" + daily + "set = 'b'":                           `f:8: job "a": set: differs`,
		daily + "title = 'open":                                       "f:7: ",
		daily + "[job.headers]\ncron = 'x'\n" + "[[job]]\nname = 'b'": `f:9: job "b": cron: is missing`,
	} {
		if _, err := jobsfile.Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", strings.TrimPrefix(text, head), err, want)
		}
	}
}

// Every field of a job is drawn, so that a new one fails here until the file can hold it.
func TestAnyJobSurvivesAnExport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := rapid.Make[job.Job]().Draw(t, "job")
		j.ID, j.User, j.Group, j.Type, j.StoredKind, j.Local, j.Name = 0, 0, 0, 0, 0, false, "a"
		j.OwnAgent, j.Set = false, rapid.SampledFrom([]string{"", "billing"}).Draw(t, "set")
		j.StoredKind = rapid.SampledFrom([]job.Kind{job.HTTP, job.CheckIn}).Draw(t, "kind")
		j.OwnerName, j.Owner, j.Pause = "", 0, job.Window{} // These are no settings.
		j.Timer, j.Delayed = false, 0                       // Timers are in no export.
		for _, s := range job.Settings {
			if v, ok := s.Value.(*job.Choice); ok {
				v.SetIndex(&j, v.Index(&j)%uint8(len(v.Names)))
			}
			if v, ok := s.Value.(*job.Names); ok {
				_ = v.Set(&j, v.Get(&j)) // That trims them.
			}
		}
		j.Headers = j.Headers[:min(len(j.Headers), 1)]
		j.Schedule = rapid.SampledFrom([]schedule.Spec{
			{Zone: "UTC"}, {Zone: "UTC", Cron: "@every 7s"}, {Zone: "Asia/Tokyo", At: math.MaxInt32},
			{Zone: "Europe/Berlin", ExpiresAt: 20300331023000, Sets: schedule.Sets{Minutes: schedule.Any | 1<<9, WDays: 1 << 1}},
		}).Draw(t, "schedule")
		if j.IsStep() || j.Kind() == job.CheckIn && j.Period != 0 {
			j.Schedule = schedule.Spec{Zone: j.Schedule.Zone}
		}
		j.Tidy()
		var text bytes.Buffer
		var w jobsfile.Writer
		w.Add(new(api.DetailsOf(&j)))
		if err := w.Finish(&text, api.Things{}); err != nil {
			t.Fatal(err)
		}
		f, err := jobsfile.Parse("f", text.Bytes())
		if err != nil {
			t.Fatalf("%v in\n%s", err, &text)
		}
		if got, err := api.Listed(f.Jobs[0].Patch); err != nil || !got.Equal(&j) {
			t.Fatalf("got %+v, %v for\n%+v from\n%s", got, err, j, &text)
		}
	})
}

// Every field is drawn here too, so that a new one of a destination or a channel fails until the file can hold it.
func TestAnyThingSurvivesAnExport(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d, c := rapid.Make[job.Destination]().Draw(t, "destination"), rapid.Make[job.Channel]().Draw(t, "channel")
		d.Name, d.Rate, c.ID, c.Name, c.Kind = "d", rapid.SampledFrom([]float64{0, 0.001, 5}).Draw(t, "rate"), 0, "c", job.Webhook
		things := api.Things{Destinations: []api.Destination{api.DestinationOf(d)}, Channels: []api.Channel{api.ChannelOf(c)}}
		var text bytes.Buffer
		if err := new(jobsfile.Writer).Finish(&text, things); err != nil {
			t.Fatal(err)
		}
		f, err := jobsfile.Parse("f", text.Bytes())
		if err != nil || fmt.Sprintf("%+v", f.Things) != fmt.Sprintf("%+v", things) {
			t.Fatalf("got %+v, %v from\n%s", f, err, &text)
		}
	})
}

func FuzzParse(f *testing.F) {
	f.Add(head + "cron = '@daily'\nheaders = { a = 'b' }\ntimeout = 5")
	f.Add("version = 1\njob = [{ name = 'a', at = 2100-01-01T00:00:00Z }]")
	f.Add("set = 's'\n" + head + "renamed_from = 'b'\n[defaults]\nkind = 'checkin'\nperiod = 60\n[defaults.headers]\na = 'b'")
	f.Add(head + "cron = '@daily'\n[[destination]]\nname = 'd'\nrate = 0.5\n[[channel]]\nname = 'c'\n[[folder]]\ntitle = 'F'\nchannels = ['c']\n" +
		"[[calendar]]\nname = 'c'\ndays = [2030-12-25]\nspans = ['2030-01-01 00:00..2030-01-02 00:00']")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := jobsfile.Parse("f", []byte(text))
		if err == nil && len(file.Jobs) > 0 {
			var list *jobsfile.List
			if list, err = jobsfile.Join(file); err == nil {
				err = list.Blame(&api.Error{Index: new(len(file.Jobs) - 1), Field: "url", Message: "is wrong"})
			}
		}
		if err != nil && !strings.HasPrefix(err.Error(), "f:") {
			t.Fatalf("the error does not name the file: %v", err)
		}
	})
}
