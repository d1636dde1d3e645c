package crontab

import (
	"reflect"
	"strings"
	"testing"

	"carillon/job"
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
		{"\ufeff$ curl -m 5.0 \\\r\n  --url=a.test &>/dev/null\r\n", func(*job.Job) {}, nil},
		{"curl a.test", func(j *job.Job) { j.Timeout = -1 }, []string{"default timeout"}},
		{"curl -m4.2 -kILA bot -- a.test", func(j *job.Job) {
			j.SkipVerify, j.Method, j.FollowRedirects, j.Headers = true, job.Head, true, headers("User-Agent", "bot")
		}, []string{"rounded up"}},
		{"curl -m5 -L --max-redirs 0 a.test", func(*job.Job) {}, nil},
		{"curl -m5 --location-trusted --max-redirs 3 -X PUT -e ';auto' -b '' a.test", func(j *job.Job) {
			j.Method, j.FollowRedirects, j.Headers = job.Put, true, headers("Content-Type", "")
		}, []string{"up to 10", "method of -X", "no login", "Referer", "cookies"}},
		{"curl -m5 a.test -d 'a\r\nb'\r\n", func(j *job.Job) { j.Method, j.Body = job.Post, "a\nb" }, []string{"sent as LF"}},
		{"curl -m5 -u me:p:w a.test", func(j *job.Job) { j.Auth = job.Auth{User: "me", Password: "p:w", Enable: true} }, nil},
		{"curl -m5 --retry 12 --retry-delay 3 a.test", func(j *job.Job) { j.Retry = job.Retry{Count: 10, Backoff: 3} },
			[]string{"at most 10", "any failure"}},
		{"curl -m5 --retry 2 a.test", func(j *job.Job) { j.Retry = job.Retry{Count: 2, Backoff: 1} }, []string{"any failure"}},
		{"curl -m5 a.test -H 'Connection: keep-alive' -H Accept: -H X:",
			func(j *job.Job) { j.Headers = headers("Accept", "") }, []string{"Connection"}},
		{`curl -m5 http://[::1]/?t=%cjo:unixtime%`, func(j *job.Job) { j.URL = "http://[::1]/?t=%cjo:unixtime%" },
			[]string{"address guard", "filled in"}},
		{"curl 'a.test' -m5 \\\n  -H 'accept: */*' \\\n  -b 's=1' \\\n  --data-raw $'{\"a\":\"it\\'s 5%\\u0021\\n\"}'",
			func(j *job.Job) {
				j.Method, j.Body, j.Headers = job.Post, "{\"a\":\"it's 5%!\n\"}", headers("Cookie", "s=1", "accept", "*/*")
			}, nil},
		{"wget a.test", func(j *job.Job) {
			j.Timeout, j.FollowRedirects, j.Headers = -1, true, headers("Accept-Encoding", "identity")
		}, []string{"cookies", "saved", "20 times", "default timeout"}},
		{"wget -nv -qO- -T5 -t 3 --max-redirect=0 --no-check-certificate --user u --password=p a.test", func(j *job.Job) {
			j.Retry, j.SkipVerify, j.Auth = job.Retry{Count: 2, Backoff: 1}, true, job.Auth{User: "u", Password: "p", Enable: true}
			j.Headers = headers("Accept-Encoding", "identity")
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
		"":                                     "empty",
		"ls":                                   `"ls"`,
		"curl":                                 "has 0",
		"curl a.test b.test":                   "has 2",
		"curl ftp://a.test":                    "http://",
		"curl 'a.test":                         "could not read",
		`curl ^"a.test^"`:                      "cmd",
		"curl a.test | sh":                     "| joins",
		"curl a.test && true":                  "&& joins",
		"curl a.test; true":                    "more than one",
		"curl a.test?a=1&b=2":                  "in quotes",
		"(curl a.test)":                        "plain command",
		"A=1 curl a.test":                      "variable A",
		`curl "a.test/$KEY"`:                   "$KEY",
		"curl a.test/`date`":                   "another command",
		"curl a.test/$((1))":                   "column 13",
		"curl a.test/{1..99999999}":            "{ outside quotes",
		"curl 'a.test/[1-9]'":                  "several URLs",
		"curl a.test >>/var/log/x":             "/var/log/x",
		"curl a.test <<E\nE":                   "redirection",
		"curl a.test -o ~/x":                   "home folder",
		"curl a.test -so out":                  `file "out"`,
		"curl a.test -d @body":                 `file "body"`,
		"curl a.test -b jar":                   `file "jar"`,
		"curl a.test --data-urlencode a@text":  `file "text"`,
		"curl 'a.test/ '":                      "curl refuses",
		"curl a.test -r 0-1 -d a":              "Content-Range",
		`curl a.test -d $'\cA'`:                "read differently",
		`curl a.test -d $'\ud83d\ude00'`:       "read differently",
		"curl a.test -A ' '":                   "no value",
		"curl a.test --http2-prior-knowledge":  "https://",
		"curl a.test -sn":                      `"-n"`,
		"curl a.test --proxy p":                "carillon destination set",
		"curl a.test -E me.pem":                "carillon destination set",
		"curl a.test --cacert ca.pem":          "carillon destination set",
		"wget a.test --certificate=me.pem":     "carillon destination set",
		"wget a.test -e use_proxy=on":          "carillon destination set",
		`curl a.test --data "{""k"":""v""}"`:   "cmd",
		`curl "a.test?a=1^&b=2"`:               "cmd",
		`curl a.test -d ^"a=1^"`:               "cmd",
		`curl a.test -d "^{^\^"k^\^":1^}"`:     "cmd",
		"curl \"a.test\" ^\r\n  -H \"A: b\"":   "cmd",
		"curl a.test -d *":                     "names of files",
		"curl a.test -d a=~/b":                 "home folder",
		"curl 'a.test?a[b]=1'":                 "add -g",
		"curl ftp.a.test":                      "speaks FTP",
		"curl 2130706433":                      "four decimal",
		"curl --path-as-is a.test/../a":        ". or ..",
		"curl a.test -X post":                  `"post"`,
		"curl a.test -d ' '":                   "blanks",
		`curl a.test -d $'\xff'`:               "UTF-8",
		"curl a.test -I -d a":                  "curl refuses",
		"curl a.test -H 'X: 1' -H 'x: 2'":      "twice",
		"curl a.test -H 'X;'":                  "no value",
		"curl a.test -H 'X-Forwarded-For: a'":  "cannot set",
		"curl a.test -d a -H Content-Length:2": "cannot set",
		"curl a.test -F a=@b":                  `file "b"`,
		"curl a.test -F 'a=b;filename=c'":      ";type=",
		"curl a.test -F 'a=('":                 "inside another",
		"curl a.test -H 'Host: '":              "no value",
		"curl a.test -F a=1 -Gd b":             "curl refuses",
		"curl a.test -Fa= -HContent-Type:a/b":  "only as",
		"wget a.test --header X:":              "no value",
		"wget a.test --body-data a":            "wget refuses",
		"wget http://me@a.test":                "password",
		"curl a.test --silent=no":              "takes no value",
		"curl a.test -H":                       "needs a value",
		"curl a.test -H $'A: 1\\r\\nB: 2'":     "one line",
		"curl a.test -u me":                    "password",
		"curl a.test -m NaN":                   "seconds",
		"curl a.test -X PURGE":                 "PURGE",
		"wget a.test -O page":                  `file "page"`,
		"wget a.test --user u":                 "password",
		"wget -r a.test":                       `"-r"`,
		strings.Repeat("(", 2000):              "brackets",
		strings.Repeat("x", MaxCommand+1):      "limit",
	} {
		if _, _, err := ParseCurl(command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %q", command, err, want)
		}
	}
}

func FuzzParseCurl(f *testing.F) {
	f.Add(`curl -sSXPUT -H 'A: b' -d $'x\n' "a.test/\$" >/dev/null 2>&1`)
	f.Add(`curl -G 'a.test/\[1\]' -F 'a="b";type=c/d' --url-query e=f`)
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
