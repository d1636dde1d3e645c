package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"carillon/cluster/clustertest"
	"carillon/testenv"
)

// daemon is one of Debian's servers, run in the foreground on a loopback address of its own.
type daemon struct {
	addr, dir string
	output    syncBuffer
}

func newDaemon(t *testing.T) *daemon { return &daemon{addr: clustertest.FreeAddr(t), dir: t.TempDir()} }

func (d *daemon) file(name string) string { return filepath.Join(d.dir, name) }

func (d *daemon) write(t *testing.T, name, content string) string {
	check(t, os.WriteFile(d.file(name), []byte(content), 0o600))
	return d.file(name)
}

func (d *daemon) start(t *testing.T, program string, args ...string) {
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = &d.output, &d.output
	check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended by itself.
		_ = cmd.Wait()
		if t.Failed() {
			out := d.output.String()
			t.Logf("the end of %s's output:\n%s", program, out[max(len(out)-3000, 0):])
		}
	})
	eventually(t, program+" to listen", func() bool {
		conn, err := net.Dial("tcp", d.addr)
		if err == nil {
			conn.Close()
		}
		return err == nil
	})
}

// nginxConfig takes the address and any further lines for the server. Its paths start from the daemon's folder.
const nginxConfig = `
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	log_format visits '$uri $status $server_protocol $connection $ssl_client_s_dn';
	access_log access.log visits;
	server {
		listen %s ssl http2;
		ssl_protocols TLSv1.2 TLSv1.3;
		ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_client_certificate ca.pem;
		location / { return 200 hello; }
		location /moved { return 302 /arrived; }
		%s
	}
}`

// startNginx serves TLS with a private authority. That is in the daemon's file ca.pem, and a client
// certificate with its key is in client.pem.
func startNginx(t *testing.T, lines string) *daemon {
	program, d := testenv.NeedOneOf(t, "nginx", "/usr/sbin/nginx"), newDaemon(t)
	key, expiry := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t), time.Now().AddDate(1, 0, 0)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))(t)})
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ca"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: expiry,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	sign := func(c *x509.Certificate) string {
		der := must(x509.CreateCertificate(rand.Reader, c, ca, key.Public(), key))(t)
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	d.write(t, "ca.pem", sign(ca))
	for _, name := range []string{"server", "client"} {
		d.write(t, name+".pem", sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: ca.NotBefore, NotAfter: expiry,
			IPAddresses: []net.IP{net.ParseIP(hostOf(d.addr))},
		})+string(keyPEM))
	}
	d.start(t, program, "-e", "stderr", "-p", d.dir, "-c", d.write(t, "nginx.conf", fmt.Sprintf(nginxConfig, d.addr, lines)))
	return d
}

// nginxVisit is a line of nginx's log.
type nginxVisit struct{ path, status, protocol, connection, client string }

// awaitVisits returns nginx's log once it has n lines. A line is written after its answer.
func (d *daemon) awaitVisits(t *testing.T, n int) (visits []nginxVisit) {
	t.Helper()
	var log string
	eventually(t, "nginx to log its requests", func() bool {
		log = string(must(os.ReadFile(d.file("access.log")))(t))
		return strings.Count(log, "\n") >= n
	})
	for line := range strings.Lines(log) {
		var v nginxVisit
		must(fmt.Sscan(line, &v.path, &v.status, &v.protocol, &v.connection, &v.client))(t)
		visits = append(visits, v)
	}
	return visits
}

const proxyPassword = "pr0xy-passw0rd"

// startTinyproxy wants a login, which proxyURL has. It adds a Via header with the given name to what it forwards.
func startTinyproxy(t *testing.T, name string) *daemon {
	program, d := testenv.NeedOneOf(t, "tinyproxy"), newDaemon(t)
	host, port, _ := net.SplitHostPort(d.addr)
	config := fmt.Sprintf("Listen %s\nPort %s\nMaxClients 200\nLogLevel Connect\nViaProxyName %q\nBasicAuth cron %s\n",
		host, port, name, proxyPassword)
	d.start(t, program, "-d", "-c", d.write(t, "tinyproxy.conf", config))
	return d
}

func (d *daemon) proxyURL() string { return "http://cron:" + proxyPassword + "@" + d.addr }

// awaitTunnel waits until tinyproxy has logged a CONNECT to the address.
func (d *daemon) awaitTunnel(t *testing.T, addr string) {
	t.Helper()
	eventually(t, "a tunnel to "+addr, func() bool { return strings.Contains(d.output.String(), "CONNECT "+addr+" ") })
}
