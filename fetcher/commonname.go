package fetcher

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"net"
	"slices"
)

// A certificate that was made with little more than `openssl req -subj /CN=host` has no alternative names. curl then
// goes by the common name in its subject, which Go no longer does.

var alternativeNames = asn1.ObjectIdentifier{2, 5, 29, 17}

func lacksNames(c *x509.Certificate) bool { return len(c.DNSNames)+len(c.IPAddresses) == 0 }

// verifyWithCommonName is Go's check of a server's certificates, except that a common name stands in for missing
// alternative names. It goes through the same check, so an authority's name constraints bind it too.
func verifyWithCommonName(sent []*x509.Certificate, host string, roots *x509.CertPool) error {
	leaf := *sent[0]
	if lacksNames(&leaf) {
		// Go applies name constraints only to a certificate that has this extension.
		leaf.Extensions = append(slices.Clone(leaf.Extensions), pkix.Extension{Id: alternativeNames})
		if ip := net.ParseIP(leaf.Subject.CommonName); ip != nil {
			leaf.IPAddresses = []net.IP{ip}
		} else {
			leaf.DNSNames = []string{leaf.Subject.CommonName}
		}
	}
	options := x509.VerifyOptions{DNSName: host, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, c := range sent[1:] {
		options.Intermediates.AddCert(c)
	}
	if _, err := leaf.Verify(options); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: sent, Err: err}
	}
	return nil
}
