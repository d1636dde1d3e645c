package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/web/api"
	"carillon/web/client"
)

// burst has jobs fire together at the URL, each with its number added to it, and wants one success of each.
func (n *node) burst(jobs int, url, destination string) {
	n.t.Helper()
	at, list := time.Now().Unix()+2, make([]api.JobDetails, jobs)
	for i := range list {
		j := api.NewJob()
		j.Name, j.URL, j.Enabled, j.Schedule.At, j.Own.Destination = fmt.Sprint("burst", i), fmt.Sprint(url, i), true, at, destination
		list[i] = j
	}
	must(n.api().Apply(n.t.Context(), list, client.ApplyOptions{}))(n.t)
	for _, j := range must(n.api().Jobs(n.t.Context(), api.JobQuery{}))(n.t).Jobs {
		if !strings.HasPrefix(j.Name, "burst") {
			continue
		}
		var entries []api.HistoryItem
		eventually(n.t, j.Name+" to have run", func() bool {
			entries = n.history(j.JobID)
			return len(entries) > 0
		})
		if len(entries) != 1 || !entries[0].Succeeded() {
			n.t.Errorf("%s has the history %+v", j.Name, entries)
		}
	}
}

// runOnce adds a job and runs it by hand. It returns what the command printed.
func (n *node) runOnce(name, url string, flags ...string) (string, error) {
	n.t.Helper()
	n.cli(append([]string{"job", "add", url, "--name", name, "--cron", "0 0 29 2 *"}, flags...)...)
	return n.try("job", "run", name, "--wait")
}

func (n *node) wantSuccess(name, url string, flags ...string) {
	n.t.Helper()
	if out, err := n.runOnce(name, url, flags...); err != nil {
		n.t.Fatalf("%s: %v\n%s", name, err, out)
	}
}

func (n *node) wantFailure(reason, name, url string, flags ...string) {
	n.t.Helper()
	if out, err := n.runOnce(name, url, flags...); err == nil || !strings.Contains(out, reason) {
		n.t.Fatalf("%s should have failed with %q: %v\n%s", name, reason, err, out)
	}
}

func TestNginxWithAClientCertificate(t *testing.T) {
	t.Parallel()
	nginx, n := startNginx(t, "ssl_verify_client on;"), newNode(t, "a").start()
	url := "https://" + nginx.addr
	n.wantFailure("unknown authority", "stranger", url)
	n.cli("destination", "set", "bank", "--host", nginx.addr, "--tls-ca", nginx.file("ca.pem"))
	n.wantFailure("400", "anonymous", url, "--destination", "bank")
	n.cli("destination", "set", "bank", "--tls-cert", nginx.file("client.pem"))
	n.wantSuccess("known", url+"/moved", "--destination", "bank", "--follow-redirects")

	if last := nginx.awaitVisits(t, 3)[2]; last.path != "/arrived" || last.client != "CN=client" {
		t.Errorf("nginx saw %+v", last)
	}
}

func TestNginxServesABurstOverHTTP2(t *testing.T) {
	t.Parallel()
	const jobs = 1100 // nginx ends a connection after 1,000 requests.
	nginx, n := startNginx(t, ""), newNode(t, "a").start()
	n.cli("destination", "set", "shop", "--tls-ca", nginx.file("ca.pem"), "--concurrency", "50")
	n.burst(jobs, "https://"+nginx.addr+"/", "shop")

	paths, connections := map[string]bool{}, map[string]bool{}
	for _, v := range nginx.awaitVisits(t, jobs) {
		if paths[v.path] || v.protocol != "HTTP/2.0" {
			t.Errorf("nginx saw %+v, which is a repeat or not HTTP/2", v)
		}
		paths[v.path], connections[v.connection] = true, true
	}
	if t.Logf("%d connections", len(connections)); len(connections) > jobs/10 {
		t.Error("connections were not shared")
	}
}

func TestTinyproxyAsADestinationsProxy(t *testing.T) {
	t.Parallel()
	const jobs = 300
	proxy, nginx, target, n := startTinyproxy(t, "egress"), startNginx(t, "ssl_verify_client on;"), newTarget(t), newNode(t, "a").start()
	n.cli("destination", "set", "plain", "--proxy", proxy.proxyURL(), "--concurrency", "10")
	n.burst(jobs, target.URL+"/", "plain")
	arrivals := target.at("")
	if len(arrivals) != jobs {
		t.Errorf("%d requests arrived", len(arrivals))
	}
	for _, a := range arrivals {
		if !strings.Contains(a.header.Get("Via"), "egress") || a.header.Get("Proxy-Authorization") != "" {
			t.Fatalf("a request came with %v", a.header)
		}
	}

	n.cli("destination", "set", "bank", "--proxy", proxy.proxyURL(), "--host", nginx.addr,
		"--tls-ca", nginx.file("ca.pem"), "--tls-cert", nginx.file("client.pem"))
	n.wantSuccess("tunnelled", "https://"+nginx.addr, "--destination", "bank")
	proxy.awaitTunnel(t, nginx.addr)

	n.cli("destination", "set", "unknown", "--proxy", "http://"+proxy.addr)
	n.wantFailure("the destination's proxy: it answered CONNECT with 407", "shut-out", "https://"+nginx.addr, "--destination", "unknown")
}

func TestTinyproxyAsTheNodesProxy(t *testing.T) {
	t.Parallel()
	proxy, inner, target := startTinyproxy(t, "office"), startTinyproxy(t, "egress"), newTarget(t)
	nginx, forbidden := startNginx(t, ""), startNginx(t, "")
	// The node's proxy is not among the allowed addresses, and need not be.
	n := newNode(t, "a", "--log-level", "debug", "--allow-targets", "127.0.0.1,"+hostOf(nginx.addr)+","+hostOf(inner.addr))
	n.env = []string{"CARILLON_PROXY=" + proxy.proxyURL(), "SSL_CERT_FILE=" + nginx.file("ca.pem")}
	n.start()

	n.wantSuccess("plain", target.URL+"/job")
	hook := must(n.api().CreateChannel(t.Context(), job.Webhook, target.URL+"/hook"))(t)
	check(t, n.api().TestChannel(t.Context(), hook))
	n.cli("destination", "set", "far", "--proxy", inner.proxyURL())
	n.wantSuccess("chained", target.URL+"/chained", "--destination", "far")
	proxy.awaitTunnel(t, inner.addr)
	for path, via := range map[string]string{"/job": "office", "/hook": "office", "/chained": "egress"} {
		if got := target.at(path); len(got) != 1 || !strings.Contains(got[0].header.Get("Via"), via) {
			t.Errorf("%s did not come once through %s: %v", path, via, got)
		}
	}
	n.wantSuccess("secure", "https://"+nginx.addr)
	proxy.awaitTunnel(t, nginx.addr)

	n.wantFailure("not a public address", "forbidden", "https://"+forbidden.addr)
	if strings.Contains(proxy.output.String(), forbidden.addr) {
		t.Error("the proxy was asked for an address that the guard refuses")
	}

	other := newNode(t, "b", "--allow-targets", "127.0.0.1,"+hostOf(nginx.addr)+","+hostOf(inner.addr)).joining(n).start()
	eventually(t, "a warning that only one node has a proxy", func() bool {
		out, _ := other.try("cluster", "status") // A warning may show in its exit code.
		return strings.Contains(out, "target rules")
	})
	status, _ := n.try("cluster", "status", "--json")
	if shown := n.cli("job", "test", "plain") + status + n.output.String(); strings.Contains(shown, proxyPassword) || strings.Contains(shown, proxy.addr) {
		t.Errorf("the proxy is given away in\n%s", shown)
	}
}
