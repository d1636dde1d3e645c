package cli_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/service/servicetest"
	"carillon/web"
	"carillon/web/api"
	"carillon/web/client"
	"carillon/web/console"
)

// A new row of job.Settings is tried here with no edit, unless it needs a text that unusual lacks.
func TestEveryPlainSettingWorksInEveryInterface(t *testing.T) {
	in := startInterfaces(t)
	in.run(nil, "destination", "set", "other", "--concurrency", "1")
	in.run(nil, "calendar", "set", "other", "--day", "2030-12-25")
	in.run(nil, "alert", "add", "mail", "ops@example.com", "--name", "other")
	usual := job.Usual()
	usual.Name, usual.URL, usual.Schedule.Cron = "a", "http://127.0.0.1:1/", "0 0 29 2 *"
	usual.Method = job.Put // It carries a body.
	in.apply(usual)
	list, err := in.rest.Jobs(t.Context(), api.JobQuery{})
	in.check(err)
	id := list.Jobs[0].JobID
	editor := fmt.Sprintf("/ui/jobs/%d/edit", id)

	for _, s := range job.Settings {
		value, plain := s.Value.(job.Plain)
		if !plain || s.Key == "" || s.Key == "name" { // Under another name it is another job.
			continue
		}
		if strings.HasPrefix(s.Key, "after") { // They take the place of the schedule: see testdata/chains.txtar.
			continue
		}
		if s.Key == "kind" || !s.Suits(job.HTTP) { // They are for check-ins: see testdata/checkins.txtar.
			continue
		}
		usual := usual
		if s.Key == "await_result" { // It is refused without a callback, and a callback without it.
			usual.AwaitResult, usual.Body = 60, "%carillon:callback%"
			in.apply(usual)
		}
		if s.Key == "alert_slow" { // It must be below the timeout.
			usual.Timeout = 120
			in.apply(usual)
		}
		want, typed := in.unusual(s, usual)
		expect := func(way string) {
			t.Helper()
			d, err := in.rest.Job(t.Context(), id)
			in.check(err)
			if got := d.Settings(); !value.Same(got, &want) {
				t.Errorf("%s is %q by way of %s, want %q", s.Key, value.Format(got), way, value.Format(&want))
			}
			in.apply(usual)
		}

		shown := in.run(nil, "job", "show", "a")
		if told := in.apply(want); !strings.Contains(told, "    "+s.Key+": ") {
			t.Errorf("%s is not among the differences: %s", s.Key, told)
		}
		if !s.Show.None && in.run(nil, "job", "show", "a") == shown {
			t.Errorf("job show does not tell of %s", s.Key)
		}
		expect("a jobs file")

		if s.FlagName() != "" {
			flag := "--" + s.FlagName()
			if _, isSwitch := value.(*job.Switch); !isSwitch {
				flag += "=" + value.Format(&want)
			}
			in.run(nil, "job", "edit", "a", flag)
			expect(flag)
		}

		control := cmp.Or(s.Form.Name, s.Member)
		if n := strings.Count(in.send(http.MethodGet, editor, nil), ` name="`+control+`"`); n != 1 {
			t.Errorf("the editor has %d controls for %s", n, s.Key)
		}
		in.send(http.MethodPost, editor, url.Values{control: {typed}})
		expect("the console")
	}
}

// unusual changes one setting to another valid value, and says how the console's form sends that.
func (in *interfaces) unusual(s *job.Setting, j job.Job) (_ job.Job, typed string) {
	switch v := s.Value.(type) {
	case *job.Text:
		texts := map[string]string{"url": j.URL + "other", "expect_status": "404", "signing_secret": job.NewSigningSecret()}
		typed = cmp.Or(texts[s.Key], "other")
		*v.In(&j) = typed
	case *job.Switch:
		if *v.In(&j) = !*v.In(&j); *v.In(&j) {
			typed = "on"
		}
	case *job.Number:
		*v.In(&j)++
		typed = v.Format(&j)
	case *job.Span:
		*v.In(&j) += 61
		typed = v.Format(&j)
	case *job.Choice:
		v.SetIndex(&j, 1)
		typed = "1"
	case *job.Names:
		typed, *v.In(&j) = "other", []string{"other"}
	}
	in.check(j.Validate())
	return j, typed
}

// interfaces is a node with an administrator at its command line, its REST API and its console.
type interfaces struct {
	*testing.T
	url     string
	rest    *client.Client
	browser http.Client
}

func startInterfaces(t *testing.T) *interfaces {
	n := servicetest.Start(t)
	server := httptest.NewServer(web.NewServer(n.Service, web.Config{Console: console.New(n.Service, slog.New(slog.DiscardHandler))}).Handler)
	t.Cleanup(server.Close)
	t.Setenv("CARILLON_KEY", n.AdminKey)
	in := &interfaces{T: t, url: server.URL}
	var err error
	in.rest, err = client.New(server.URL, n.AdminKey)
	in.check(err)
	in.browser.Jar, err = cookiejar.New(nil)
	in.check(err)
	in.send(http.MethodPost, "/ui/login", url.Values{"key": {n.AdminKey}})
	return in
}

func (in *interfaces) check(err error) {
	in.Helper()
	if err != nil {
		in.Fatal(err)
	}
}

func (in *interfaces) run(input io.Reader, args ...string) string {
	in.Helper()
	var out strings.Builder
	root := newRoot(append(args, "--addr", in.url)...)
	root.SetIn(input)
	root.SetOut(&out)
	in.check(root.ExecuteContext(in.Context()))
	return out.String()
}

func (in *interfaces) apply(j job.Job) string {
	in.Helper()
	var file bytes.Buffer
	var w jobsfile.Writer
	w.Add(new(api.DetailsOf(&j)))
	in.check(w.Finish(&file, api.Things{}))
	if j.Enabled {
		file.WriteString("enabled = true\n")
	}
	return in.run(&file, "apply", "-f", "-")
}

func (in *interfaces) send(method, path string, form url.Values) (page string) {
	in.Helper()
	request, err := http.NewRequestWithContext(in.Context(), method, in.url+path, strings.NewReader(form.Encode()))
	in.check(err)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := in.browser.Do(request)
	in.check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	in.check(err)
	if response.StatusCode != http.StatusOK {
		in.Fatalf("%s answered %s", response.Request.URL, response.Status)
	}
	return string(body)
}
