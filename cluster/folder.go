package cluster

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"carillon/job"
)

// What this package keeps in the data folder.
const (
	identityFile   = "node.json"
	keyringFile    = "keyring.json"
	clusterKeyFile = "cluster.key"
	storageKeyFile = "storage.key"
	raftFolder     = "raft"

	// folderVersion is the format of the JSON files, and of the folder's layout.
	folderVersion = 1
)

// Lock makes the data folder if need be, and keeps other processes out of it until closed.
func Lock(dataDir string) (io.Closer, error) {
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	dir, err := os.Open(dataDir)
	if err != nil {
		return nil, fmt.Errorf("opening the data folder: %w", err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		dir.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, folderInUse(dataDir)
		}
		return nil, fmt.Errorf("locking the data folder %s: %w", dataDir, err)
	}
	return dir, nil
}

func folderInUse(dataDir string) error {
	return job.Errorf(job.CodeConflict,
		"the data folder %s is in use by another carillon process: stop that one, or give this one its own --data-dir", dataDir)
}

// identity is who a node is, and where it last saw the others.
type identity struct {
	Node job.NodeID `json:"node"`
	Name string     `json:"name"`
	// Cluster is empty until the node has founded or joined one.
	Cluster string                `json:"cluster"`
	Peers   map[job.NodeID]string `json:"peers,omitempty"`
}

func randomID() string { return strings.ToLower(rand.Text()[:16]) }

// folder is the path of a data folder.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

// identity reads the node's identity, or makes up a new one for a folder that has none.
func (f folder) identity() (identity, error) {
	self, err := load[identity](f, identityFile)
	if !errors.Is(err, fs.ErrNotExist) {
		return self, err
	}
	if _, err := os.Stat(f.path(raftFolder)); err == nil {
		return self, fmt.Errorf("%s holds a Raft log but no %s: put that file back, or empty the folder", f, identityFile)
	}
	return identity{Node: job.NodeID(randomID())}, nil
}

type versioned[T any] struct {
	Version int `json:"version"`
	Data    T   `json:"data"`
}

func load[T any](f folder, name string) (T, error) {
	var file versioned[T]
	text, err := os.ReadFile(f.path(name))
	if err != nil {
		return file.Data, err
	}
	err = json.Unmarshal(text, &file)
	switch {
	case file.Version > folderVersion:
		err = fmt.Errorf("%s has format version %d, but this binary knows only up to %d: install a newer carillon",
			f.path(name), file.Version, folderVersion)
	case err != nil:
		err = fmt.Errorf("%s is damaged: %w", f.path(name), err)
	case file.Version < 1:
		err = fmt.Errorf("%s is damaged: it has no version", f.path(name))
	}
	return file.Data, err
}

func save[T any](f folder, name string, data T) error {
	text, err := json.MarshalIndent(versioned[T]{folderVersion, data}, "", "  ")
	if err != nil {
		return err
	}
	return f.write(name, append(text, '\n'))
}

// write replaces a file, with mode 0600. After a crash it is whole, either old or new.
func (f folder) write(name string, content []byte) error {
	if err := renameio.WriteFile(f.path(name), content, 0o600, renameio.WithStaticPermissions(0o600), renameio.WithTempDir(string(f))); err != nil {
		return fmt.Errorf("saving %s: %w", name, err)
	}
	dir, err := os.Open(string(f))
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
