package cluster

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
	"io/fs"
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

var errWrongKey = errors.New("the cluster key is wrong")

// clusterKey is the shared secret, as it stands in cluster.key.
type clusterKey string

func newClusterKey() clusterKey { return clusterKey("ck1-" + rand.Text() + rand.Text()) }

// parseKey reads a key however an editor saved it: blanks, line ends and a byte order mark do not count.
func parseKey(r io.Reader) (clusterKey, error) {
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
	return clusterKey(key), nil
}

func readKey(path string) (clusterKey, error) {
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

// must is for cryptographic calls that fail only on a wrong constant.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (k clusterKey) derive(purpose string) []byte {
	return must(hkdf.Key(sha256.New, []byte(k), nil, "carillon 1 "+purpose, 32))
}

func (k clusterKey) gossip() []byte { return k.derive("gossip") }

func (k clusterKey) signer() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(k.derive("tls")) }

// keyring holds the keys that a node accepts, and it uses the first. There are several only during
// a rotation. A keyring is replaced, never changed.
type keyring struct {
	keys   []clusterKey
	public []ed25519.PublicKey
	tls    *tls.Config
}

// newKeyring derives TLS from the keys. A peer proves that it holds a key by signing the handshake
// with the pair derived from it. Its certificate only carries the public half, so no name, chain or
// date is checked and a wrong clock does no harm.
func newKeyring(keys ...clusterKey) *keyring {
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
		return errWrongKey
	}
	return nil
}

// saveKeys writes the keyring, and the key in use where operators look for it.
func (f folder) saveKeys(keys []clusterKey) error {
	if err := save(f, keyringFile, keys); err != nil {
		return err
	}
	return f.write(clusterKeyFile, []byte(keys[0]+"\n"))
}

// startingKeys finds the keys to start with. A member goes by its saved keyring, since the file on
// its command line is out of date after a rotation.
func (n *Node) startingKeys(member bool) ([]clusterKey, error) {
	if member {
		keys, err := load[[]clusterKey](n.folder, keyringFile)
		if err == nil && len(keys) > 0 {
			if given, err := readKey(n.config.KeyFile); err == nil && given != keys[0] {
				n.log.Warn("the cluster key file is out of date; using the key saved in the data folder", "file", n.config.KeyFile)
			}
			return keys, nil
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	key, err := readKey(n.givenKeyPath())
	if n.config.KeyFile == "" && errors.Is(err, fs.ErrNotExist) {
		if !member && len(n.config.Join) > 0 {
			return nil, errors.New("--join needs the cluster key: copy cluster.key from a member's data folder, and name it with --cluster-key-file")
		}
		key, err = newClusterKey(), nil
	}
	if err == nil && member { // A restored folder gets its key at its first start.
		err = n.folder.saveKeys([]clusterKey{key})
	}
	return []clusterKey{key}, err
}

func (n *Node) givenKeyPath() string {
	if n.config.KeyFile != "" {
		return n.config.KeyFile
	}
	return n.KeyPath()
}
