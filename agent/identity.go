package agent

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
)

// secretFile holds what makes this agent the one that it is.
const secretFile = "identity"

// loadSecret reads the folder's secret, or makes its first.
func loadSecret(dir string) (secret [32]byte, err error) {
	path := filepath.Join(dir, secretFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return newSecret(dir)
	} else if err != nil {
		return secret, fmt.Errorf("reading the agent's identity: %w", err)
	}
	decoded, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(decoded) != len(secret) {
		return secret, fmt.Errorf("%s is damaged: restore it, or delete it to start as a new agent", path)
	}
	return [32]byte(decoded), nil
}

// newSecret returns a secret even if it cannot be saved.
func newSecret(dir string) (secret [32]byte, err error) {
	rand.Read(secret[:])
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = renameio.WriteFile(filepath.Join(dir, secretFile), []byte(hex.EncodeToString(secret[:])+"\n"), 0o600)
	}
	if err != nil {
		err = fmt.Errorf("saving the agent's identity: %w", err)
	}
	return secret, err
}
