package service

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"carillon/codec"
	"carillon/fsm"
	"carillon/job"
)

// Files in the data folder.
const (
	AdminKeyFile = "admin.key"
	recoveryFile = "recovery.token"
	adminsFile   = "admins.v1"
)

func (s *Service) path(file string) string { return filepath.Join(s.parts.DataDir, file) }

// Found makes the first administrator unless the cluster has one, and leaves the key in AdminKeyFile.
// If several nodes try at once, one of them gets the file.
func (s *Service) Found(ctx context.Context) error {
	if fsm.Get(s.parts.Machine, (*fsm.State).Founded) {
		return nil
	}
	// The file comes first and is reused, so that no crash leaves a key that nobody has.
	secret, err := os.ReadFile(s.path(AdminKeyFile))
	if errors.Is(err, fs.ErrNotExist) {
		secret = []byte(newKey() + "\n")
		err = renameio.WriteFile(s.path(AdminKeyFile), secret, 0o600)
	}
	if err != nil {
		return fmt.Errorf("making the administrator's key: %w", err)
	}
	_, err = s.parts.Cluster.Propose(ctx, fsm.PutAdmin{
		Key: job.Key{Title: AdminKeyFile, Hash: hashKey(string(secret))}, Founding: true,
	})
	if job.Is(err, job.CodeConflict) {
		return os.Remove(s.path(AdminKeyFile))
	}
	if err == nil {
		_ = s.needTokenKey(ctx) // The first job that needs it tries again.
	}
	return err
}

// BeginRecovery leaves a one-time token in a node's data folder, for RecoverAdmin on that node.
// Whoever can write there could take the cluster over anyway.
func BeginRecovery(dataDir string) (token string, err error) {
	token = rand.Text()
	// Not 0600: the node may run as another user than this command. The folder itself is private.
	return token, renameio.WriteFile(filepath.Join(dataDir, recoveryFile), hashOf(token), 0o644, renameio.WithStaticPermissions(0o644))
}

func hashOf(token string) []byte {
	hash := hashKey(token)
	return hash[:]
}

// RecoverAdmin trades a token from BeginRecovery for a new key of the first administrator, which it
// also writes to AdminKeyFile.
func (s *Service) RecoverAdmin(ctx context.Context, token string, client netip.Addr) (string, error) {
	want, err := os.ReadFile(s.path(recoveryFile))
	if err != nil || !bytes.Equal(want, hashOf(token)) || os.Remove(s.path(recoveryFile)) != nil {
		if !s.failures.allow(keyOf(client)) {
			return "", job.Errorf(job.CodeLimit, "too many wrong tokens from this address; wait a moment")
		}
		return "", job.Errorf(job.CodeUnauthenticated, "the token is not in this node's data folder: give --addr of the node that owns that folder")
	}
	secret := newKey()
	if _, err := s.propose(ctx, fsm.PutAdmin{Key: job.Key{Title: "recovered", Hash: hashKey(secret)}}); err != nil {
		return "", err
	}
	s.parts.Log.Warn("a new administrator's key was made through the data folder", "client", client)
	return secret, renameio.WriteFile(s.path(AdminKeyFile), []byte(secret+"\n"), 0o600)
}

// RememberAdmins saves the hashes of the administrators' keys beside the log. A node that restarts
// without a majority cannot replay its log, and needs them to let an operator see the status.
func (s *Service) RememberAdmins() error {
	var keys []job.Key
	s.parts.Machine.Read(func(st *fsm.State) {
		for _, admin := range st.Admins() {
			keys = append(keys, st.KeysOf(admin)...)
		}
	})
	return renameio.WriteFile(s.path(adminsFile), codec.Encode(keys), 0o600)
}

func (s *Service) rememberedAdmin(proves func(job.Key) bool) (Caller, bool) {
	var keys []job.Key
	if data, err := os.ReadFile(s.path(adminsFile)); err != nil || codec.Decode(data, &keys) != nil {
		return Caller{}, false
	}
	for _, key := range keys {
		if proves(key) {
			rights := fsm.Rights{User: key.User, Admin: !key.Confined, Most: key.Most()}
			return Caller{User: key.User, Account: job.User{ID: key.User, Admin: true}, Key: key, Rights: rights}, true
		}
	}
	return Caller{}, false
}
