package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/netip"
	"os"
	"time"
)

// serverTLS makes a throwaway authority, which it writes to caFile for the senders to trust, and a
// certificate for each target address, so that each is a site of its own.
func serverTLS(caFile string, hosts int) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := func(name string) *x509.Certificate {
		return &x509.Certificate{
			Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(0, 3, 0),
		}
	}
	ca := template("bench")
	ca.IsCA, ca.BasicConstraintsValid, ca.KeyUsage = true, true, x509.KeyUsageCertSign
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644); err != nil {
		return nil, err
	}
	certificates := make(map[netip.Addr]*tls.Certificate, hosts)
	for n := range hosts {
		addr := hostAddr(n)
		leaf := template(addr.String())
		leaf.IPAddresses = []net.IP{addr.AsSlice()}
		if der, err = x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), key); err != nil {
			return nil, err
		}
		certificates[addr] = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
	}
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		return certificates[hello.Conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()], nil
	}}, nil
}
