package fetcher

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"carillon/job"
	"carillon/testenv"
)

const apacheConfig = `
LoadModule mpm_event_module ${modules}/mod_mpm_event.so
LoadModule authz_core_module ${modules}/mod_authz_core.so
LoadModule cgi_module ${modules}/mod_cgi.so
LoadModule ssl_module ${modules}/mod_ssl.so
LoadModule http2_module ${modules}/mod_http2.so
ServerName 127.0.0.1
User nobody
Group nogroup
PidFile pid
ErrorLog errors
DocumentRoot .
Options ExecCGI
SetHandler cgi-script
SSLEngine on
SSLCertificateFile cert.pem
SSLCertificateKeyFile key.pem
SSLCACertificateFile cert.pem
SSLOptions +StdEnvVars
<Location /guarded>
	SSLVerifyClient optional
</Location>
`

// apacheScripts note each run. One that is not guarded hands its request on to one that is.
var apacheScripts = map[string]string{
	"guarded/job": `echo "$REQUEST_METHOD $SSL_CLIENT_VERIFY $(cat)" >>../runs; printf 'Content-Type: text/plain\n\nok'`,
	"open/job":    `echo open >>../runs; printf 'Location: /guarded/job\n\n'`,
}

// apache is Debian's Apache. Its own certificate also serves as the authority and as a client's.
type apache struct {
	url, dir string
	tls      job.DestinationTLS
}

func serveApache(t *testing.T, settings string) apache {
	t.Helper()
	testenv.Need(t, "curl", "openssl")
	program := testenv.NeedOneOf(t, "apache2", "/usr/sbin/apache2")
	// Started by root, Apache runs scripts as nobody, who cannot enter a test's own folder.
	dir := must(os.MkdirTemp("", "apache")) //nolint:usetesting // As said.
	t.Cleanup(func() { os.RemoveAll(dir) })
	create := func(name, text string, mode os.FileMode) {
		path := filepath.Join(dir, name)
		for _, err := range []error{
			os.MkdirAll(filepath.Dir(path), 0o755), os.Chmod(filepath.Dir(path), 0o755),
			os.WriteFile(path, []byte(text), mode), os.Chmod(path, mode),
		} {
			if err != nil {
				t.Fatal(err)
			}
		}
	}
	cert := selfSigned(t, dir, ecCert)
	create("runs", "", 0o666)
	for name, script := range apacheScripts {
		create(name, "#!/bin/sh\n"+script+"\n", 0o755)
	}
	free := must(net.Listen("tcp", "127.0.0.1:0"))
	address := free.Addr().String()
	free.Close()
	create("config", fmt.Sprintf("Define modules /usr/lib/apache2/modules\nListen %s\n%s%s\n", address, apacheConfig, settings), 0o644)

	cmd := exec.CommandContext(t.Context(), program, "-d", dir, "-f", "config", "-DFOREGROUND")
	cmd.Stderr, cmd.SysProcAttr = t.Output(), &syscall.SysProcAttr{Setpgid: true} // As it stops, it signals its whole group.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, patience
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	eventually(t, "Apache listens", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	key := string(must(os.ReadFile(filepath.Join(dir, "key.pem"))))
	return apache{"https://" + address, dir, job.DestinationTLS{CA: cert, Cert: cert, Key: key}}
}

// wantRuns checks what the scripts have noted since it was last called.
func (a apache) wantRuns(t *testing.T, want string) {
	t.Helper()
	path := filepath.Join(a.dir, "runs")
	got := must(os.ReadFile(path))
	if err := os.Truncate(path, 0); err != nil || !bytes.Equal(got, []byte(want)) {
		t.Errorf("the scripts noted %q, want %q (%v)", got, want, err)
	}
}

func TestApacheThatAsksForACertificateInOneLocation(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string]string{
		"TLS 1.3":             "",
		"TLS 1.2":             "SSLProtocol TLSv1.2",
		"HTTP/2":              "Protocols h2 http/1.1",
		"HTTP/2 over TLS 1.2": "Protocols h2 http/1.1\nSSLProtocol TLSv1.2",
	} {
		t.Run(name, func(t *testing.T) {
			a := serveApache(t, settings)
			post := job.Job{URL: a.url + "/guarded/job", Method: job.Post, Body: "data"}
			if got := curlVerdict(t, "--insecure", "--data", post.Body, post.URL); got != 200 {
				t.Errorf("curl got %d", got)
			}
			a.wantRuns(t, "POST NONE data\n")

			alone := post
			alone.SkipVerify = true
			hosts := job.Hosts{"127.0.0.1"}
			for _, c := range []struct {
				tasks    []job.Task
				verified string
			}{
				{tasksAt(time.Now(), 3, alone), "NONE"},
				{via(job.Destination{Hosts: hosts, TLS: job.DestinationTLS{CA: a.tls.CA}, Rate: 100}, 3, post), "NONE"},
				{via(job.Destination{Hosts: hosts, TLS: a.tls}, 3, post), "SUCCESS"},
			} {
				f, want := newFetcher(t, Config{}), 2
				// With no certificate, it may take a refusal to learn that the server needs the older protocols.
				if first := do(t, f, c.tasks[0]); first.Status == job.OK {
					want++
				} else if c.verified != "NONE" || name == "TLS 1.2" || first.Text != errLateCertificate.Error() {
					t.Errorf("the first run got %+v", first)
				}
				startAll(f.Prepare(c.tasks[1:])).expect(t, 2, job.OK, job.Ran)
				a.wantRuns(t, strings.Repeat("POST "+c.verified+" data\n", want))
			}
		})
	}
}

func TestARefusalAfterAScriptHasRunIsNotRepeated(t *testing.T) {
	t.Parallel()
	a := serveApache(t, "Protocols h2 http/1.1")
	j := job.Job{URL: a.url + "/open/job", SkipVerify: true}
	for _, task := range []job.Task{taskFor(j), via(job.Destination{}, 1, j)[0]} {
		f := newFetcher(t, Config{})
		wantText(t, do(t, f, task), job.FailedOther, job.Ran, errLateCertificate.Error())
		a.wantRuns(t, "open\n")
		wantResult(t, do(t, f, task), job.OK, job.Ran)
		a.wantRuns(t, "open\nGET NONE \n")
	}
}

func TestWithACertificateNoRefusalIsNeeded(t *testing.T) {
	t.Parallel()
	a := serveApache(t, `ErrorDocument 403 "No"`)
	d := job.Destination{Hosts: job.Hosts{"127.0.0.1"}, TLS: a.tls}
	wantResult(t, doVia(t, newFetcher(t, Config{}), d, job.Job{URL: a.url + "/guarded/job", Method: job.Head}), job.OK, job.Ran)
	a.wantRuns(t, "HEAD SUCCESS \n")
}

func TestACertificateThatIsNeverWantedDoesNoHarm(t *testing.T) {
	testenv.Need(t, "openssl")
	dir := t.TempDir()
	own := job.DestinationTLS{CA: testCA.pem(), Cert: selfSigned(t, dir, ecCert)}
	own.Key = string(must(os.ReadFile(filepath.Join(dir, "key.pem"))))
	for name, adjust := range map[string]func(*httptest.Server){
		"only TLS 1.3": func(s *httptest.Server) { s.TLS.MinVersion = tls.VersionTLS13 },
		"only HTTP/2":  func(s *httptest.Server) { s.TLS.NextProtos = []string{protocolHTTP2} },
	} {
		s := serveWeb(t, secureH2, func(_ http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor != 2 {
				t.Errorf("%s: spoken to in %s", name, r.Proto)
			}
		}, adjust)
		d := job.Destination{Hosts: job.Hosts{"127.0.0.1"}, TLS: own}
		wantResult(t, doVia(t, newFetcher(t, Config{}), d, job.Job{URL: s.URL}), job.OK, job.Ran)
	}
}
