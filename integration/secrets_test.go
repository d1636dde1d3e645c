package integration

import (
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// The value has a plain word at each end, which no escaping changes, and between them what each kind of escaping does.
const (
	valueHead, valueTail = "Zq7xAlphaWord", "Kw9vOmegaWord"
	secretValue          = valueHead + `/+ &"<ä` + valueTail
)

// echoWays are the first steps of the paths at which the echo server answers.
var echoWays = []string{"plain", "chunked", "packed", "broken"}

// newEcho is a target that fails, and repeats each request in its reason phrase, headers and body.
func newEcho(t *testing.T) *target {
	echo := &target{}
	echo.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		raw, _ := httputil.DumpRequest(r, true)
		echo.ServeHTTP(httptest.NewRecorder(), r)
		value := r.URL.Query().Get("k")
		inJSON, _ := json.Marshal([]string{value, string(raw)})
		page := strings.Join([]string{
			value, url.QueryEscape(value), strings.ToLower(url.PathEscape(value)), html.EscapeString(value), string(inJSON), string(raw),
		}, "\n")
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		fmt.Fprintf(conn, "HTTP/1.1 500 No %s\r\nX-Login: %s\r\nX-Path: %s\r\n", value, r.Header.Get("Authorization"), r.RequestURI)
		switch strings.Split(r.URL.Path, "/")[1] {
		case "chunked":
			fmt.Fprint(conn, "Transfer-Encoding: chunked\r\n\r\n")
			for chunk := range slices.Chunk([]byte(page), len(valueHead)+2) {
				fmt.Fprintf(conn, "%x\r\n%s\r\n", len(chunk), chunk)
			}
			fmt.Fprint(conn, "0\r\n\r\n")
		case "packed": // Without compression, so that a packed copy is found too.
			fmt.Fprint(conn, "Content-Encoding: gzip\r\n\r\n")
			packed, _ := gzip.NewWriterLevel(conn, gzip.NoCompression)
			_, _ = io.WriteString(packed, page)
			packed.Close()
		case "broken":
			fmt.Fprint(conn, "Content-Length: 99999\r\n\r\n", page, value[:min(len(value), len(valueHead)+1)])
		default:
			fmt.Fprint(conn, "\r\n", page)
		}
	}))
	t.Cleanup(echo.Close)
	return echo
}

// holdsValue looks for either word, in any case and at any place in base64.
func holdsValue(text string) bool {
	for _, word := range []string{valueHead, valueTail} {
		forms := []string{word}
		for skip := range 3 {
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(word[skip:skip+9])))
		}
		if slices.ContainsFunc(forms, func(form string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(form)) }) {
			return true
		}
	}
	return false
}

// addEchoedJobs makes a job for each way of echoing, and a timer named s. It is given the value as it is written in a URL, and elsewhere.
func (n *node) addEchoedJobs(echo *target, inURL, elsewhere string) (ids []job.ID) {
	for i, way := range echoWays {
		ids = append(ids, n.addJob(fmt.Sprintf("%s/%s/%s?k=%s", echo.URL, way, inURL, inURL), everySecond, alertOnAll, func(j *api.JobDetails) {
			j.RequestMethod, j.SaveResponses = job.Post, i%2 == 0
			j.Auth.Enable, j.Auth.User, j.Auth.Password = true, strings.Repeat("u", i+1), elsewhere
			j.ExtendedData.Headers["X-Key"] = "Bearer " + elsewhere
			j.ExtendedData.Body = []string{`{"k":"` + elsewhere + `"}`, "k=" + elsewhere}[i%2]
		}))
	}
	n.cli("timer", "set", "s", fmt.Sprintf("%s/plain/timer?k=%s", echo.URL, inURL), "--in", "1s", "--retries", "0", "--header", "X-Key: "+elsewhere)
	return ids
}

func (n *node) setSecret(name, value string) {
	n.t.Helper()
	must(n.api().SetSecret(n.t.Context(), name, api.SecretChange{Value: &value, Hosts: []string{"127.0.0.1"}}))(n.t)
}

func TestASecretIsSentEverywhereAndShownNowhere(t *testing.T) {
	t.Parallel()
	n, echo := newNode(t, "a", "--log-level", "debug").start(), newEcho(t)
	n.setSecret("s", secretValue)
	n.setSecret("hook", echo.URL+"/plain/hook/"+valueHead+"?k="+valueTail)
	n.setSecret("signing", "whsec_"+base64.StdEncoding.EncodeToString([]byte(secretValue)))
	must(n.api().CreateChannel(t.Context(), job.Slack, "%secret:hook%"))(t)
	must(n.api().CreateChannel(t.Context(), job.Webhook, echo.URL+"/plain/alerts?k=%secret:s%"))(t)
	ids := n.addEchoedJobs(echo, "%secret:s%", "%secret:s%")
	ids = append(ids, n.addJob("%secret:hook%", everySecond, func(j *api.JobDetails) { j.Own.SigningSecret = "%secret:signing%" }))

	must(n.api().SetDestination(t.Context(), api.Destination{
		Name: "s", Hosts: []string{"127.0.0.1"}, OAuth2: api.OAuth2{TokenURL: echo.URL + "/plain/token", ClientID: "me", ClientSecret: secretValue},
	}))(t)
	ids = append(ids, n.addJob(echo.URL+"/plain/with-token", everySecond, alertOnAll, func(j *api.JobDetails) {
		settings := j.Settings()
		settings.Destination = "s"
		j.SetSettings(settings)
	}))

	for place, text := range n.everythingShown(echo, ids) {
		if holdsValue(text) {
			t.Errorf("%s shows the secret: %.3000s", place, text)
		}
	}
	echo.wantValueFromEachJob(t, secretValue)
}

func TestOneCommandRotatesASecretForAllJobsOnThreeNodes(t *testing.T) {
	t.Parallel()
	nodes, target := startCluster(t, 3), newTarget(t)
	nodes[0].setSecret("s", "old")
	const jobs = 30 // Enough for each node to fire some.
	for i := range jobs {
		nodes[i%3].addJob(target.url(fmt.Sprint("/", i)), everySecond, func(j *api.JobDetails) { j.ExtendedData.Headers["X-Key"] = "%secret:s%" })
	}
	target.awaitMore(t, "", jobs)

	rotate := exec.CommandContext(t.Context(), nodes[2].binary, "secret", "set", "s")
	rotate.Env, rotate.Stdin = append(cleanEnv(), "CARILLON_ADDR="+nodes[2].httpAddr, "CARILLON_KEY="+nodes[2].key), strings.NewReader("new\r\n")
	must(rotate.Output())(t)
	// The next firing may have been claimed already. Later ones may have been prepared, and must be prepared again.
	settled := time.Now().Unix() + 2
	for i := range jobs {
		eventually(t, "a firing after the rotation", func() bool {
			return slices.ContainsFunc(target.at(fmt.Sprint("/", i)), func(a arrival) bool { return a.planned >= settled })
		})
	}
	for _, a := range target.at("") {
		if got := a.header.Get("X-Key"); got != "new" && (got != "old" || a.planned >= settled) {
			t.Errorf("%s got %q for %d; from %d on it should be the new value", a.path, got, a.planned, settled)
		}
	}
}

func TestNarrowingAClientSecretStopsTheTokenThatItBought(t *testing.T) {
	t.Parallel()
	n, target := newNode(t, "a").start(), newTarget(t)
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"access_token":"bought","expires_in":3600}`)
	}))
	defer endpoint.Close()
	n.setSecret("client", "classified")
	n.cli("destination", "set", "shop", "--host", "127.0.0.1", "--token-url", endpoint.URL, "--client-id", "me", "--client-secret-name", "client")
	n.cli("job", "add", target.url("/order"), "--name", "order", "--cron", "0 0 29 2 *", "--destination", "shop")
	n.cli("job", "run", "order", "--wait")

	n.cli("secret", "set", "client", "--keep-value", "--host", endpoint.Listener.Addr().String())
	if out, err := n.try("job", "run", "order", "--wait"); err == nil || !strings.Contains(out, "may not go to 127.0.0.1") {
		t.Errorf("got %v: %s", err, out)
	}
	if got := target.at("/order"); len(got) != 1 || got[0].header.Get("Authorization") != "Bearer bought" {
		t.Errorf("the target got %+v", got)
	}
}

// wantValueFromEachJob waits until each of the echoed jobs has sent the value, and wants it in every place.
func (target *target) wantValueFromEachJob(t *testing.T, value string) {
	t.Helper()
	for i, way := range echoWays {
		path := "/" + way + "/" + value
		eventually(t, "a request at "+path, func() bool { return len(target.at(path)) > 0 })
		a := target.at(path)[0]
		_, password, _ := (&http.Request{Header: a.header}).BasicAuth()
		var body struct{ K string }
		if i%2 == 0 {
			check(t, json.Unmarshal([]byte(a.body), &body))
		} else {
			body.K = must(url.ParseQuery(a.body))(t).Get("k")
		}
		if password != value || a.header.Get("X-Key") != "Bearer "+value || body.K != value {
			t.Errorf("%s got %v with %s", path, a.header, a.body)
		}
	}
}

// This shows that the search for a secret's value can fail.
func TestAValueThatIsNoSecretIsFoundWhereItIsShown(t *testing.T) {
	t.Parallel()
	n, echo := newNode(t, "a").start(), newEcho(t)
	n.setSecret("s", "unused")
	must(n.api().SetDestination(t.Context(), api.Destination{Name: "s"}))(t)
	must(n.api().CreateChannel(t.Context(), job.Webhook, echo.URL+"/plain/alerts"))(t)
	shown := n.everythingShown(echo, n.addEchoedJobs(echo, url.QueryEscape(secretValue), valueHead))
	for _, place := range []string{
		"/jobs/{jobId}", "/jobs/{jobId}/history", "/jobs/{jobId}/history/{identifier}", "/test-runs/{handle}", "/alerts",
		"/timers/{name}", "/timers/{name}/history/{identifier}",
		"the console", "Thrift's history", "Thrift's test runs", "the alerts as received", "the history files",
	} {
		if !holdsValue(shown[place]) {
			t.Errorf("the value is not found in %s", place)
		}
	}
}
