package fetcher

import (
	"bufio"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"io"
	"math/big"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"carillon/job"
	"carillon/testenv"
)

// selfSigned has openssl make cert.pem and key.pem in dir, and returns the certificate.
func selfSigned(t *testing.T, dir, options string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields("req -x509 -nodes -out cert.pem -keyout key.pem "+options)...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return string(must(os.ReadFile(filepath.Join(dir, "cert.pem"))))
}

// serveOpenSSL runs openssl's own server with the files in dir, and returns its URL.
func serveOpenSSL(t *testing.T, dir, options string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "openssl", strings.Fields("s_server -www -accept 127.0.0.1:0 -cert cert.pem -key key.pem "+options)...)
	cmd.Dir = dir
	lines := bufio.NewScanner(must(cmd.StdoutPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for lines.Scan() {
		if address, ok := strings.CutPrefix(lines.Text(), "ACCEPT "); ok {
			return "https://" + address
		}
	}
	t.Fatal("openssl did not start")
	return ""
}

const (
	forLoopback = " -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
	ecKey       = "-newkey ec -pkeyopt ec_paramgen_curve:"
	ecCert      = ecKey + "P-256" + forLoopback
	rsaCert     = "-newkey rsa:2048" + forLoopback
	onlySuite   = "-tls1_2 -cipher "
)

// The rows that are beyond Go are listed in docs/connections.md.
func TestServersThatCurlReaches(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl", "openssl")
	for name, c := range map[string]struct {
		cert, server string
		beyondGo     bool
	}{
		"RSA key exchange":       {cert: rsaCert, server: onlySuite + "AES128-GCM-SHA256"},
		"CBC-SHA256":             {cert: rsaCert, server: onlySuite + "AES128-SHA256"},
		"CBC-SHA256 with ECDHE":  {cert: rsaCert, server: onlySuite + "ECDHE-RSA-AES128-SHA256"},
		"CBC-SHA256 with ECDSA":  {cert: ecCert, server: onlySuite + "ECDHE-ECDSA-AES128-SHA256"},
		"CBC-SHA1":               {cert: ecCert, server: onlySuite + "ECDHE-ECDSA-AES256-SHA"},
		"ChaCha20":               {cert: ecCert, server: "-tls1_3 -ciphersuites TLS_CHACHA20_POLY1305_SHA256"},
		"P-521":                  {cert: ecKey + "P-521" + forLoopback, server: "-groups P-521"},
		"Ed25519":                {cert: "-newkey ed25519" + forLoopback},
		"Ed25519 in TLS 1.2":     {cert: "-newkey ed25519" + forLoopback, server: "-tls1_2"},
		"RSA of an odd size":     {cert: "-newkey rsa:2056" + forLoopback},
		"signed with PSS":        {cert: rsaCert + " -sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest"},
		"negative serial number": {cert: ecCert + " -set_serial -5"},
		"serial number 0":        {cert: ecCert + " -set_serial 0"},
		"only a common name":     {cert: ecKey + "P-256 -subj /CN=127.0.0.1"},
		"optional certificate":   {cert: ecCert, server: "-verify 1"},
		"no session tickets":     {cert: ecCert, server: "-tls1_2 -no_ticket"},

		"AES-256 CBC-SHA256": {cert: rsaCert, server: onlySuite + "AES256-SHA256", beyondGo: true},
		"CBC-SHA384":         {cert: ecCert, server: onlySuite + "ECDHE-ECDSA-AES256-SHA384", beyondGo: true},
		"key only for PSS":   {cert: "-newkey rsa-pss" + forLoopback, beyondGo: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir, roots := t.TempDir(), x509.NewCertPool()
			roots.AppendCertsFromPEM([]byte(selfSigned(t, dir, c.cert)))
			url := serveOpenSSL(t, dir, c.server)
			if got := curlVerdict(t, "--cacert", filepath.Join(dir, "cert.pem"), url); got != 200 {
				t.Errorf("curl got %d", got)
			}
			f := newFetcher(t, Config{RootCAs: roots})
			for range 2 { // The second run uses what the first has learnt, and its session.
				task := taskFor(job.Job{URL: url})
				task.Limits.Truncate = true
				if result := do(t, f, task); c.beyondGo {
					wantText(t, result, job.FailedOther, job.Ran, "TLS handshake: ")
				} else {
					wantResult(t, result, job.OK, job.Ran)
				}
			}
		})
	}
}

func (a authority) sign(template *x509.Certificate) tls.Certificate {
	template.NotAfter = time.Now().AddDate(0, 0, 1)
	der := must(x509.CreateCertificate(rand.Reader, template, a.cert, a.key.Public(), a.key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: a.key}
}

func TestOddHandshakes(t *testing.T) {
	ca := newAuthority()
	good := ca.sign(&x509.Certificate{DNSNames: []string{"a.test"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
	wantName := func(name string) func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if hello.ServerName != name {
				t.Errorf("the server name is %q, want %q", hello.ServerName, name)
			}
			return nil, nil //nolint:nilnil // That keeps the configuration.
		}
	}
	// Making a real key of this size takes minutes, and Go checks the size of every key that is sent.
	hugeKey := &rsa.PublicKey{N: new(big.Int).SetBit(big.NewInt(1), 16383, 1), E: 65537}
	withHugeKey := good
	withHugeKey.Certificate = [][]byte{good.Certificate[0], must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, ca.cert, hugeKey, ca.key))}

	f := newFetcher(t, Config{RootCAs: ca.roots(), DNSServer: serveNames(t, map[string][]string{"a.test.": {"127.0.0.1"}})})
	for name, c := range map[string]struct {
		host   string
		config *tls.Config
	}{
		"trailing dot":         {"a.test.", &tls.Config{GetConfigForClient: wantName("a.test")}},
		"address":              {"127.0.0.1", &tls.Config{GetConfigForClient: wantName("")}},
		"no ALPN":              {"a.test", &tls.Config{}},
		"only post-quantum":    {"a.test", &tls.Config{CurvePreferences: []tls.CurveID{tls.X25519MLKEM768}}},
		"RSA with 16,384 bits": {"a.test", &tls.Config{Certificates: []tls.Certificate{withHugeKey}}},
	} {
		t.Run(name, func(t *testing.T) {
			c.config.Certificates = append(c.config.Certificates, good)
			s := serveTLS(t, c.config, reply(okAnswer))
			task := taskFor(job.Job{URL: strings.Replace(s.url, "127.0.0.1", c.host, 1)})
			wantResult(t, do(t, f, task), job.OK, job.Ran)
			first := s.accepted.Load()
			wantResult(t, do(t, f, task), job.OK, job.Ran)
			if s.accepted.Load() != first+1 || s.requests.Load() != 2 {
				t.Errorf("%d connections, then %d, with %d requests", first, s.accepted.Load(), s.requests.Load())
			}
		})
	}
}

func TestAServerThatAgreesToNothingIsGivenUp(t *testing.T) {
	cert := testCA.issue("127.0.0.1", time.Now().AddDate(0, 0, 1))
	s := serveTLS(t, &tls.Config{Certificates: []tls.Certificate{cert}, NextProtos: []string{"imap"}}, reply(okAnswer))
	result := do(t, newFetcher(t, Config{RootCAs: testCA.roots()}), taskFor(job.Job{URL: s.url}))
	wantText(t, result, job.FailedOther, job.Ran, "no application protocol")
	if s.accepted.Load() > 3 {
		t.Errorf("%d connections", s.accepted.Load())
	}
}

func TestHangingUpWithoutCloseNotify(t *testing.T) {
	config := &tls.Config{Certificates: []tls.Certificate{testCA.issue("127.0.0.1", time.Now().AddDate(0, 0, 1))}}
	f := newFetcher(t, Config{RootCAs: testCA.roots()})
	for _, c := range []struct {
		text, raw string
		want      int
	}{
		{text: okAnswer, want: 200},
		{text: statusOK + "\r\nto the end", want: 200},
		{text: statusOK + "\r\nhalf a record follows", raw: "\x17\x03\x03\x00\x40abc"},
		{text: withLength("3")},
	} {
		s := serveTLS(t, config, func(s *server, conn net.Conn) {
			reply(c.text)(s, conn)
			tcp := conn.(*tls.Conn).NetConn()
			_, _ = io.WriteString(tcp, c.raw)
			tcp.Close()
		})
		if result := do(t, f, taskFor(job.Job{URL: s.url})); verdictOf(result) != c.want {
			t.Errorf("%q: got %+v", c.text, result)
		}
	}
}

func TestACommonNameIsVerifiedLikeAnyName(t *testing.T) {
	ca := newAuthority()
	named := func(name string) *x509.Certificate { return &x509.Certificate{Subject: pkix.Name{CommonName: name}} }
	constrained := func(domain string) tls.Certificate {
		issuer := ca.sign(&x509.Certificate{
			Subject: pkix.Name{CommonName: "issuer"}, IsCA: true, BasicConstraintsValid: true, PermittedDNSDomains: []string{domain},
		}).Certificate[0]
		cert := authority{must(x509.ParseCertificate(issuer)), ca.key}.sign(named("www.a.test"))
		cert.Certificate = append(cert.Certificate, issuer)
		return cert
	}
	overruled := named("www.a.test")
	overruled.DNSNames = []string{"b.test"}
	f := newFetcher(t, Config{RootCAs: ca.roots(), DNSServer: serveNames(t, map[string][]string{"www.a.test.": {"127.0.0.1"}})})
	for name, c := range map[string]struct {
		cert tls.Certificate
		text string
	}{
		"right":               {ca.sign(named("www.a.test")), "OK"},
		"wildcard":            {ca.sign(named("*.a.test")), "OK"},
		"within constraints":  {constrained("a.test"), "OK"},
		"outside constraints": {constrained("b.test"), "not authorized to sign for this name"},
		"wrong":               {ca.sign(named("b.test")), "valid for b.test, not www.a.test"},
		"beside other names":  {ca.sign(overruled), "valid for b.test, not www.a.test"},
		"unknown authority":   {newAuthority().sign(named("www.a.test")), "unknown authority"},
	} {
		s := serveTLS(t, &tls.Config{Certificates: []tls.Certificate{c.cert}}, reply(okAnswer))
		result := do(t, f, taskFor(job.Job{URL: strings.Replace(s.url, "127.0.0.1", "www.a.test", 1)}))
		if !strings.Contains(result.Text, c.text) || (s.requests.Load() == 1) != (c.text == "OK") {
			t.Errorf("%s: got %q after %d requests", name, result.Text, s.requests.Load())
		}
	}
}
