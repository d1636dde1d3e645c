package integration

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// writeKeyPair writes a new self-signed certificate with the serial number, and its key.
func writeKeyPair(t *testing.T, certFile, keyFile string, serial int64) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial)}
	cert := must(x509.CreateCertificate(rand.Reader, template, template, public, private))(t)
	key := must(x509.MarshalPKCS8PrivateKey(private))(t)
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func (n *node) hangUp(wantInLog string) {
	n.t.Helper()
	check(n.t, n.process.Signal(syscall.SIGHUP))
	eventually(n.t, "the log to say "+wantInLog, func() bool { return strings.Contains(n.output.String(), wantInLog) })
}

func TestSIGHUPReloadsTheCertificateUnlessTheNewOneIsBad(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	cert, key := filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")
	writeKeyPair(t, cert, key, 1)
	n := newNode(t, "a", "--tls-cert", cert, "--tls-key", key).launch()
	served := func() int64 {
		conn, err := tls.Dial("tcp", n.httpAddr, &tls.Config{InsecureSkipVerify: true})
		if err != nil {
			return 0
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.Int64()
	}
	eventually(t, "the first certificate", func() bool { return served() == 1 })

	writeKeyPair(t, cert, filepath.Join(dir, "other.key"), 2)
	n.hangUp("private key does not match")
	if serial := served(); serial != 1 {
		t.Errorf("after a bad pair it serves certificate %d", serial)
	}
	writeKeyPair(t, cert, key, 3)
	n.hangUp("reloaded the TLS certificate")
	if serial := served(); serial != 3 {
		t.Errorf("after a good pair it serves certificate %d", serial)
	}
	n.stop()
}

func TestSIGHUPEndsNeitherAPlainNodeNorGodoit(t *testing.T) {
	t.Parallel()
	n := newNode(t, "a").start()
	n.hangUp("SIGHUP")
	n.stop()

	h := newGodoitHost(t)
	h.write("apps/shop/x x x x x x before.godoit", "echo ran")
	daemon := h.start(binary(t), "godoit", "godoit.conf")
	h.await("logs/godoit.log", "[before] ran")
	check(t, daemon.Process.Signal(syscall.SIGHUP))
	h.write("apps/shop/x x x x x x after.godoit", "echo ran")
	h.await("logs/godoit.log", "[after] ran")
}
