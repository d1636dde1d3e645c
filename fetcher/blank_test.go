package fetcher

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"carillon/job"
	"carillon/job/token"
)

const classified = "Zq7x-classified/value+1"

// taskWithSecret names the secret in its path, query, login, header and body.
func taskWithSecret(url string) job.Task {
	task := taskFor(job.Job{
		URL: url + "/%secret:s%?k=%secret:s%", Method: job.Post, Body: "k=%secret:s%", Headers: pairs("K", "%secret:s%"),
		Auth: job.Auth{Enable: true, User: "u", Password: "%secret:s%"},
	})
	task.Access = &job.Access{Secrets: []*job.Secret{{Name: "s", Value: classified, Hosts: job.Hosts{"127.0.0.1"}}}}
	return task
}

func gzipOf(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return packed.String()
}

func TestNothingThatIsKeptHoldsASecret(t *testing.T) {
	const failed = "HTTP/1.1 500 No\r\n"
	inChunks := fmt.Sprintf("7\r\na %s\r\n%x\r\n%s b\r\n0\r\n\r\n", classified[:5], len(classified)-3, classified[5:])
	utf16 := must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("a " + classified + " b"))
	f := newFetcher(t, Config{})
	for name, c := range map[string]struct{ answer, body string }{
		"everywhere":         {"HTTP/1.1 500 " + classified + "\r\nK: " + classified + "\r\n\r\na " + classified + " b", "a HIDDEN b"},
		"in a long reason":   {"HTTP/1.1 500 " + strings.Repeat("r", job.MaxResultText-10) + classified + "\r\n\r\n", ""},
		"as a login":         {failed + "\r\nBasic " + base64.StdEncoding.EncodeToString([]byte("u:"+classified)), "Basic HIDDEN"},
		"across chunks":      {failed + "Transfer-Encoding: chunked\r\n\r\n" + inChunks, "a HIDDEN b"},
		"packed":             {failed + "Content-Encoding: gzip\r\n\r\n" + gzipOf("a "+classified+" b"), "a HIDDEN b"},
		"packed, undeclared": {failed + "\r\n" + gzipOf(classified), notText},
		"packed, unknown":    {failed + "Content-Encoding: rot13\r\n\r\nabc", notText},
		"in UTF-16":          {failed + "\r\n" + utf16, "\ufeffa HIDDEN b"},
		"body broken off":    {failed + "Content-Length: 99\r\n\r\na " + classified[:9], "a HIDDEN"},
		"head broken off":    {failed + "K: " + classified[:9], ""},
		"head malformed":     {failed + "no colon " + classified + "\r\nTransfer-Encoding: chunked\r\n\r\n" + inChunks, ""},
		"not HTTP":           {"what is " + classified, ""},
	} {
		var trace Trace
		result, response := f.Do(t.Context(), taskWithSecret(serve(t, reply(c.answer)).url), Options{Trace: &trace})
		e := trace.Snapshot()
		all := fmt.Sprintf("%v %s %s %s %s %s %s", result, response.Headers, response.Body, e.HeadersOut, e.DataOut, e.HeadersIn, e.DataIn)
		if strings.Contains(all, classified[:4]) || strings.Contains(all, "Basic dT") || string(response.Body) != c.body || string(e.DataIn) != c.body {
			t.Errorf("%s: got the body %q in %q", name, response.Body, all)
		}
		if !strings.HasPrefix(string(e.HeadersOut), "POST /%secret:s%?k=%secret:s% HTTP") || string(e.DataOut) != "k=%secret:s%" {
			t.Errorf("%s: the request is shown as %q, %q", name, e.HeadersOut, e.DataOut)
		}
	}
}

func TestASecretAtTheCutIsBlankedAndAGuessThereIsNot(t *testing.T) {
	f := newFetcher(t, Config{})
	const room, head = 200, "Content-Encoding: identity\r\n\r\n"
	for _, truncate := range []bool{true, false} {
		kept := func(text string) string {
			page := strings.Repeat(".", room-len(head)-6) + text + strings.Repeat(".", 9000)
			task := taskWithSecret(serve(t, reply("HTTP/1.1 500 No\r\n"+head+page)).url)
			task.Limits.MaxSize, task.Limits.Truncate = room, truncate
			_, response := f.Do(t.Context(), task, Options{})
			return strings.TrimLeft(string(response.Body), ".")
		}
		if secret, guess := kept(classified), kept(classified[:6]); strings.Contains(secret, "Z") || strings.Contains(guess, "H") {
			t.Errorf("with truncate %v, got %q for the secret and %q for a guess", truncate, secret, guess)
		}
	}
}

func TestARunInProgressShowsNoSecret(t *testing.T) {
	var trace Trace
	f, done := newFetcher(t, Config{}), make(chan struct{})
	s := serve(t, stall("HTTP/1.1 200 OK\r\nK: "+classified+"\r\n\r\n"+classified[:9]))
	go func() {
		defer close(done)
		f.Do(t.Context(), taskWithSecret(s.url), Options{Trace: &trace})
	}()
	eventually(t, "the head has come", func() bool { return trace.Snapshot().State == ReceivingData })
	if e := trace.Snapshot(); string(e.HeadersIn) != "HTTP/1.1 200 OK\r\nK: HIDDEN\r\n\r\n" || len(e.DataIn) > 0 {
		t.Errorf("got %q and %q", e.HeadersIn, e.DataIn)
	}
	f.Close()
	<-done
}

func TestBlankingChangesNoVerdict(t *testing.T) {
	task := taskWithSecret(serve(t, reply("HTTP/1.1 200 OK\r\n\r\n"+classified)).url)
	task.Job.Success = job.Success{BodyContains: "classified", BodyLacks: job.Hidden}
	result, _ := newFetcher(t, Config{}).Do(t.Context(), task, Options{})
	wantResult(t, result, job.OK, job.Ran)
}

func TestARefusedSecretSendsNothing(t *testing.T) {
	s, f := serve(t, reply(okAnswer)), newFetcher(t, Config{})
	elsewhere, missing := taskWithSecret(s.url), taskWithSecret(s.url)
	elsewhere.Access.Secrets[0].Hosts, missing.Access = job.Hosts{"api.test"}, nil
	for _, task := range []job.Task{elsewhere, missing} {
		result, _ := f.Do(t.Context(), task, Options{})
		if wantResult(t, result, job.FailedOther, job.Refused); s.accepted.Load() > 0 || !strings.HasPrefix(result.URL, s.url) {
			t.Errorf("got %+v, after %d connections", result, s.accepted.Load())
		}
	}
}

func TestASignedTokenIsBlanked(t *testing.T) {
	s := serve(t, func(_ *server, conn net.Conn) {
		request := make([]byte, 4096)
		n, _ := conn.Read(request)
		fmt.Fprintf(conn, "HTTP/1.1 401 No\r\n\r\n%s", request[:n])
	})
	task := taskFor(job.Job{URL: s.url, TokenAudience: "a"})
	task.Access = &job.Access{TokenKey: new(must(token.NewKey()))}
	var trace Trace
	_, response := newFetcher(t, Config{}).Do(t.Context(), task, Options{Trace: &trace})
	if out := trace.Snapshot().HeadersOut; !bytes.Equal(out, response.Body) || !bytes.Contains(out, []byte("Authorization: Bearer HIDDEN\r\n")) {
		t.Errorf("sent %q, and kept %q", out, response.Body)
	}
}

func TestAHopCarriesOnlyWhatItIsGiven(t *testing.T) {
	c := callFor(job.Job{
		ID: 7, URL: "u:p@h/%cjo:uuid4%", Method: job.Post, Body: "b", AtLeastOnce: true, Headers: pairs("Cookie", "c", "U", "%cjo:uuid4%"),
	}, nil)
	c.task.Manual = 9
	uuid := must(firstRequest(c)).fields
	common := "User-Agent: test/1|Accept: */*|Idempotency-Key: 7-3999999995-9|"
	last := "U: " + uuid[len(uuid)-1].Value + "||"
	for want, h := range map[string]hop{
		"GET /%cjo:uuid4% HTTP/1.1|Host: h|Authorization: Basic dTpw|" + common + "Cookie: c|" + last: {url: "http://h/%cjo:uuid4%"},
		"GET / HTTP/1.1|Host: o|" + common + last:                                                     {url: "http://o/", foreign: true},
		"GET http://h/ HTTP/1.1|Host: h|Authorization: Bearer tok3n|Proxy-Authorization: p|" + common + "Cookie: c|" + last: {
			url: "http://h/", bearer: "tok3n", proxied: true, proxyLogin: "p",
		},
	} {
		h.keep = true
		if got := strings.ReplaceAll(string(must(newRequest(c, h)).wire), "\r\n", "|"); got != want {
			t.Errorf("\n got %s\nwant %s", got, want)
		}
	}
}
