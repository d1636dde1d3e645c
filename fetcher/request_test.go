package fetcher

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"carillon/job"
)

func callFor(j job.Job, opts *Options) *call {
	at := time.Unix(4_000_000_000, 0)
	return &call{f: &Fetcher{userAgent: "test/1"}, task: job.Task{Job: &j, Planned: at.Unix() - 5, At: at}, opts: opts}
}

func firstRequest(c *call) (request, error) { return newRequest(c, c.firstHop()) }

func pairs(texts ...string) (h []job.Header) {
	for i := 0; i < len(texts); i += 2 {
		h = append(h, job.Header{Name: texts[i], Value: texts[i+1]})
	}
	return h
}

func TestRequestBytes(t *testing.T) {
	const usual = "Host: h|User-Agent: test/1|Accept: */*|Connection: close|"
	login := job.Auth{Enable: true, User: "c", Password: "d"}
	for name, c := range map[string]struct {
		job  job.Job
		opts *Options
		want string // With | for each line end.
	}{
		"only the defaults": {job: job.Job{URL: "h/p?q#f", Body: "unsent"}, want: "GET /p?q HTTP/1.1|" + usual + "|"},
		"empty body": {
			job:  job.Job{URL: "h", Method: job.Delete},
			want: "DELETE / HTTP/1.1|" + usual + "Content-Length: 0|Content-Type: application/x-www-form-urlencoded||",
		},
		"defaults replaced and removed": {
			job:  job.Job{URL: "h", Method: job.Post, Body: "{}", Headers: pairs("accept", "", "content-TYPE", "a/b", "host", "other")},
			want: "POST / HTTP/1.1|User-Agent: test/1|Connection: close|Content-Length: 2|content-TYPE: a/b|host: other||{}",
		},
		"cleaned, then dropped": {
			job: job.Job{URL: "h", Headers: pairs("X (a):\n", "1\r\nY: 2", "User -Agent", "x", "CONNECTION", "x",
				"x-forwarded-for", "x", "Content-Length", "9", "Transfer-Encoding", "chunked", "()", "x")},
			opts: &Options{ForwardedFor: "192.0.2.7\r\nZ: 3"},
			want: "GET / HTTP/1.1|" + usual + "X-Forwarded-For: 192.0.2.7Z: 3|Xa: 1Y: 2||",
		},
		"login in the URL": {
			job:  job.Job{URL: "a:%62@h"},
			want: "GET / HTTP/1.1|Host: h|Authorization: Basic YTpi|User-Agent: test/1|Accept: */*|Connection: close||",
		},
		"login beats the URL": {
			job:  job.Job{URL: "a:b@h", Auth: login},
			want: "GET / HTTP/1.1|Host: h|Authorization: Basic Yzpk|User-Agent: test/1|Accept: */*|Connection: close||",
		},
		"header beats the login": {
			job:  job.Job{URL: "a:b@h", Auth: login, Headers: pairs("authorization", "x")},
			want: "GET / HTTP/1.1|" + usual + "authorization: x||",
		},
		"at least once": {
			job:  job.Job{ID: 7, URL: "h", AtLeastOnce: true},
			want: "GET / HTTP/1.1|" + usual + "Idempotency-Key: 7-3999999995||",
		},
		"its own key": {
			job:  job.Job{URL: "h", AtLeastOnce: true, Headers: pairs("idempotency-key", "k")},
			want: "GET / HTTP/1.1|" + usual + "idempotency-key: k||",
		},
		"retries": {
			job:  job.Job{ID: 7, URL: "h", Retry: job.Retry{Count: 1}},
			want: "GET / HTTP/1.1|" + usual + "Idempotency-Key: 7-3999999995||",
		},
		"a test run has a key of its own": {
			job: job.Job{ID: 7, URL: "h", AtLeastOnce: true}, opts: &Options{Test: true},
			want: "GET / HTTP/1.1|" + usual + "Idempotency-Key: 7-3999999995-test||",
		},
		"a forced body": {
			job:  job.Job{URL: "h", Body: "a=1", ForceBody: true},
			want: "GET / HTTP/1.1|" + usual + "Content-Length: 3|Content-Type: application/x-www-form-urlencoded||a=1",
		},
		"its own agent": {
			job:  job.Job{URL: "h", OwnAgent: true, Headers: pairs("user-agent", "me")},
			want: "GET / HTTP/1.1|Host: h|Accept: */*|Connection: close|user-agent: me||",
		},
		"variables": {
			job:  job.Job{URL: "h/%cjo:unixtime%/%CJO:unixtime%", Headers: pairs("P", "%carillon:planned%")},
			want: "GET /4000000000/%CJO:unixtime% HTTP/1.1|" + usual + "P: 3999999995||",
		},
	} {
		r := must(firstRequest(callFor(c.job, c.opts)))
		if got := strings.ReplaceAll(string(r.wire), "\r\n", "|"); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestLateRequestTellsTheTimeOfSending(t *testing.T) {
	c := callFor(job.Job{URL: "%cjo:uuid4%.test/%cjo:uuid4%", Method: job.Put, Body: "%cjo:unixtime%"}, nil)
	r := must(firstRequest(c))
	url := r.url
	r.refresh(c, c.task.At.Add(2*time.Second))
	uuids := regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`).FindAllString(url, -1)
	if len(uuids) != 2 || uuids[0] == uuids[1] || r.url != url || r.body != "4000000002" {
		t.Errorf("first %s, then %s", url, r.wire)
	}
}

// The values are the example that the Standard Webhooks libraries test with.
func TestSignature(t *testing.T) {
	j := job.Job{
		ID: 7, URL: "h", Method: job.Post, Body: `{"test": 2432232314}`,
		SigningSecret: "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw",
		Headers:       pairs("Webhook-Id", "msg_p5jXN8AQM9LWM0D4loKWxJek", "Webhook-Signature", "forged"),
	}
	c := callFor(j, nil)
	r := must(firstRequest(c))
	r.refresh(c, time.Unix(1614265330, 0))
	want := "webhook-timestamp: 1614265330\r\nwebhook-signature: v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=\r\n"
	if wire := string(r.wire); !strings.Contains(wire, want) || strings.Contains(wire, "forged") {
		t.Errorf("got %s", wire)
	}

	j.Headers = nil
	retry := callFor(j, nil)
	retry.task.Attempt, retry.task.At = 2, retry.task.At.Add(time.Minute)
	if wire := string(must(firstRequest(retry)).wire); !strings.Contains(wire, "webhook-id: msg_7-3999999995\r\n") {
		t.Errorf("got %s", wire)
	}
}

// Whatever a user types, the bytes are at most one request, and its body is the job's.
func FuzzRequest(f *testing.F) {
	f.Add("/p", "Content-Length", "0", "GET / HTTP/1.1\r\n\r\n")
	f.Add("/?a", "a\r\nb", "c\r\n\r\nd", "e")
	f.Fuzz(func(t *testing.T, path, name, value, body string) {
		r, err := firstRequest(callFor(job.Job{URL: "h/" + path, Method: job.Post, Headers: pairs(name, value), Body: body}, nil))
		if err != nil {
			return
		}
		if end := bytes.Index(r.wire, []byte("\r\n\r\n")) + 4; end != len(r.wire)-len(r.body) {
			t.Fatalf("the head ends at %d, not %d: %q", end, len(r.wire)-len(r.body), r.wire)
		}
		wire := bufio.NewReader(bytes.NewReader(r.wire))
		if parsed, err := http.ReadRequest(wire); err == nil && !bytes.Equal(must(io.ReadAll(parsed.Body)), []byte(r.body)) {
			t.Fatalf("a server sees another body in %q", r.wire)
		}
	})
}
