package crontab

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"carillon/job"
	"carillon/testenv"
)

func headers(pairs ...string) (list []job.Header) {
	for i := 0; i < len(pairs); i += 2 {
		list = append(list, job.Header{Name: pairs[i], Value: pairs[i+1]})
	}
	return list
}

// checkNotes wants one note for each fragment, in order.
func checkNotes(t *testing.T, source string, notes []string, fragments ...string) {
	t.Helper()
	ok := len(notes) == len(fragments)
	for i := 0; ok && i < len(notes); i++ {
		ok = strings.Contains(notes[i], fragments[i])
	}
	if !ok {
		t.Errorf("%s: notes are %q, want %q", source, notes, fragments)
	}
}

func TestParseCurl(t *testing.T) {
	for _, c := range []struct {
		command string
		edit    func(*job.Job) // From a GET of a.test with a timeout of 5.
		notes   []string
	}{
		{"/usr/bin/curl -fsSm5 -o /dev/null a.test >/dev/null 2>&1 # ping", func(*job.Job) {}, nil},
		{"\ufeff$ curl -m 4.2 \\\r\n  --url=a.test &>/dev/null\r\n", func(*job.Job) {}, nil},
		{"curl a.test", func(j *job.Job) { j.Timeout = -1 }, []string{"default timeout"}},
		{"curl -m5 -kIL -- a.test", func(j *job.Job) { j.SkipVerify, j.Method = true, job.Head },
			[]string{"redirects"}},
		{"curl -m5 -u me:p:w a.test", func(j *job.Job) { j.Auth = job.Auth{User: "me", Password: "p:w", Enable: true} }, nil},
		{"curl -m5 --retry 12 --retry-delay 3 a.test", func(j *job.Job) { j.Retry = job.Retry{Count: 10, Backoff: 3} },
			[]string{"at most 10", "any failure"}},
		{"curl -m5 a.test -H 'X: 1' -H 'x: 2' -H Accept: -H 'E;'",
			func(j *job.Job) { j.Headers = headers("Accept", "", "E", "", "X", "1, 2") }, []string{"joined", "empty header"}},
		{`curl -m5 http://[::1]/?t=%cjo:unixtime%`, func(j *job.Job) { j.URL = "http://[::1]/?t=%cjo:unixtime%" },
			[]string{"address guard", "filled in"}},
		{"curl 'a.test' -m5 \\\n  -H 'accept: */*' \\\n  -b 's=1' \\\n  --data-raw $'{\"a\":\"it\\'s 5%\\u0021\\n\"}' --compressed",
			func(j *job.Job) {
				j.Method, j.Body, j.Headers = job.Post, "{\"a\":\"it's 5%!\n\"}", headers("Cookie", "s=1", "accept", "*/*")
			}, nil},
		{"wget a.test", func(j *job.Job) { j.Timeout = -1 }, []string{"saved", "20 times", "redirects", "default timeout"}},
		{"wget -nv -qO- -T5 -t 3 --max-redirect=0 --no-check-certificate --user u --password=p a.test", func(j *job.Job) {
			j.Retry.Count, j.SkipVerify, j.Auth = 2, true, job.Auth{User: "u", Password: "p", Enable: true}
		}, []string{"whole request", "any failure", "Basic"}},
	} {
		want := job.New()
		want.URL, want.Timeout = "a.test", 5
		c.edit(&want)
		got, notes, err := ParseCurl(c.command)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n got %+v, %v\nwant %+v", c.command, got, err, want)
		}
		checkNotes(t, c.command, notes, c.notes...)
	}
}

func TestParseCurlNamesWhatItRefuses(t *testing.T) {
	for command, want := range map[string]string{
		"":                                    "empty",
		"ls":                                  `"ls"`,
		"curl":                                "has 0",
		"curl a.test b.test":                  "has 2",
		"curl ftp://a.test":                   "http://",
		"curl 'a.test":                        "could not read",
		`curl ^"a.test^"`:                     "cmd",
		"curl a.test | sh":                    "| joins",
		"curl a.test && true":                 "&& joins",
		"curl a.test; true":                   "more than one",
		"curl a.test?a=1&b=2":                 "in quotes",
		"(curl a.test)":                       "plain command",
		"A=1 curl a.test":                     "variable A",
		`curl "a.test/$KEY"`:                  "$KEY",
		"curl a.test/`date`":                  "another command",
		"curl a.test/$((1))":                  "column 13",
		"curl a.test/{1..99999999}":           "{ outside quotes",
		"curl 'a.test/[1-9]'":                 "several URLs",
		"curl a.test >>/var/log/x":            "/var/log/x",
		"curl a.test <<E\nE":                  "redirection",
		"curl a.test -o ~/x":                  "home folder",
		"curl a.test -so out":                 `file "out"`,
		"curl a.test -d @body":                `file "body"`,
		"curl a.test -b jar":                  `file "jar"`,
		"curl a.test --data-urlencode a@text": `file "text"`,
		"curl a.test -sF a=1":                 `"-F"`,
		"curl a.test --proxy p":               `"--proxy"`,
		"curl a.test --silent=no":             "takes no value",
		"curl a.test -H":                      "needs a value",
		"curl a.test -H $'A: 1\\r\\nB: 2'":    "one line",
		"curl a.test -u me":                   "password",
		"curl a.test -m NaN":                  "seconds",
		"curl a.test -X PURGE":                "PURGE",
		"curl a.test -X GET -d a":             "no body with GET",
		"wget a.test -O page":                 `file "page"`,
		"wget a.test --user u":                "password",
		"wget -r a.test":                      `"-r"`,
		strings.Repeat("(", 2000):             "brackets",
		strings.Repeat("x", MaxCommand+1):     "limit",
	} {
		if _, _, err := ParseCurl(command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", command, err, want)
		}
	}
}

// TestAgreesWithTheRealClients runs each command, and compares what arrives with the job.
func TestAgreesWithTheRealClients(t *testing.T) {
	type arrival struct {
		line, body string
		header     http.Header
	}
	arrivals := make(chan arrival, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		arrivals <- arrival{r.Method + " " + r.RequestURI, string(body), r.Header}
	}))
	defer server.Close()
	for _, command := range []string{
		`curl URL/a/../b?x=\&y#z`,
		`curl URL -d a=1 -d '' -d "b=\"2\" \$ \x" --data-raw @c`,
		`curl URL -d ''`,
		`curl URL --data-urlencode 'q=a b&ä~*' --data-urlencode =x=y --data-urlencode z/`,
		`curl URL/?a=1 -Gd b=2 -d c=3`,
		`curl URL -IG -d b=2`,
		`curl URL -XPUT --json '{"a":' --json '1}' -H 'accept: text/plain'`,
		`curl URL -X DELETE -b a=1 -e 'http://r.test;auto' --oauth2-bearer t -H 'X-A:  b'`,
		`curl -g 'URL/{a}?b[1-2]=3'`,
		`wget -qO- URL --post-data='a=1&b' --header 'X-A: b' --no-cache`,
		`wget -qO /dev/null --method=PATCH --body-data x URL`,
		`wget -q --spider URL`,
	} {
		t.Run(command, func(t *testing.T) {
			testenv.Need(t, command[:4])
			command := strings.ReplaceAll(command, "URL", server.URL)
			j, _, err := ParseCurl(command)
			if err != nil {
				t.Fatal(err)
			}
			cmd := exec.CommandContext(t.Context(), "sh", "-c", command)
			cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()}
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Fatalf("%v: %s", err, out)
			}
			sent := <-arrivals
			target, _ := job.ParseURL(j.URL)
			// Versions of curl differ in the case of their hex digits.
			if line := fmt.Sprint(j.Method, " ", target.Path); line != sent.line || !strings.EqualFold(j.Body, sent.body) {
				t.Errorf("the job has %q %q; the client sent %q %q", line, j.Body, sent.line, sent.body)
			}
			for _, h := range j.Headers {
				if got := sent.header.Get(h.Name); got != h.Value {
					t.Errorf("the job has %v; the client sent %q", h, got)
				}
			}
		})
	}
}

func FuzzParseCurl(f *testing.F) {
	f.Add(`curl -sSXPUT -H 'A: b' -d $'x\n' "a.test/\$" >/dev/null 2>&1`)
	f.Add(`wget -qO- --tries=2 a.test`)
	f.Add(`a[1]=2 $'' "" <<E`)
	f.Fuzz(func(t *testing.T, command string) {
		if j, _, err := ParseCurl(command); err == nil {
			if err := job.First(j.Validate(), job.CheckURL(j.URL)); err != nil {
				t.Error(err)
			}
		}
	})
}
