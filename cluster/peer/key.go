package peer

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"math/big"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	minKeyLength   = 16
	maxKeyFileSize = 4096
)

// ErrWrongKey means that the other node holds no key that this one accepts.
var ErrWrongKey = errors.New("the cluster key is wrong")

// Key is the secret that a cluster's members share, as it stands in cluster.key.
type Key string

// NewKey makes a random Key.
func NewKey() Key { return Key("ck1-" + rand.Text() + rand.Text()) }

// parseKey reads a key however an editor saved it: blanks, line ends and a byte order mark do not count.
func parseKey(r io.Reader) (Key, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxKeyFileSize+1))
	key := strings.Join(strings.Fields(string(text)), "")
	switch {
	case err != nil:
		return "", err
	case len(text) > maxKeyFileSize:
		return "", fmt.Errorf("it is over %d bytes long, so it is not a cluster key", maxKeyFileSize)
	case strings.ContainsFunc(key, func(r rune) bool { return r < '!' || r > '~' }):
		return "", errors.New("a cluster key is plain ASCII text, and this is not")
	case len(key) < minKeyLength:
		return "", fmt.Errorf("a cluster key has at least %d characters, and this has %d", minKeyLength, len(key))
	}
	return Key(key), nil
}

// ReadKey reads a key file.
func ReadKey(path string) (Key, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("reading the cluster key: %w", err)
	}
	defer file.Close()
	key, err := parseKey(file)
	if err != nil {
		return "", fmt.Errorf("reading the cluster key from %s: %w", path, err)
	}
	return key, nil
}

// must is for cryptographic calls that can fail only if one of our constants is wrong.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (k Key) derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, []byte(k), nil, "carillon 1 "+purpose, 32))
}

func (k Key) gossip() []byte { return k.derive("gossip") }

func (k Key) signer() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k.derive("tls")) }

// keyring holds the keys that a node accepts. It presents the first. There are several only during
// a rotation. A keyring is replaced, never changed.
type keyring struct {
	keys   []Key
	public []ed25519.PublicKey
	tls    *tls.Config
}

// newKeyring derives TLS from the keys. A peer proves that it holds a key by signing the handshake
// with the pair derived from it. Its certificate only carries the public half, so no name, chain or
// date is checked and a wrong clock does no harm.
func newKeyring(keys ...Key) *keyring {
	ring := &keyring{keys: keys}
	for _, key := range keys {
		ring.public = append(ring.public, key.signer().Public().(ed25519.PublicKey))
	}
	template, signer := &x509.Certificate{SerialNumber: big.NewInt(1)}, keys[0].signer()
	certificate := must(x509.CreateCertificate(rand.Reader, template, template, signer.Public(), signer))
	ring.tls = &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: signer}},
		ClientAuth:             tls.RequireAnyClientCert,
		InsecureSkipVerify:     true,
		SessionTicketsDisabled: true,
		VerifyConnection:       ring.verify,
	}
	return ring
}

func (r *keyring) verify(state tls.ConnectionState) error {
	proves := func(key ed25519.PublicKey) bool { return key.Equal(state.PeerCertificates[0].PublicKey) }
	if len(state.PeerCertificates) == 0 || !slices.ContainsFunc(r.public, proves) {
		return ErrWrongKey
	}
	return nil
}
