package cli

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"
	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"carillon/cluster"
)

func backupCommand() *cobra.Command {
	return Parent("backup", "Save and restore jobs, users, keys and secrets", backupSaveCommand(), backupRestoreCommand())
}

func backupSaveCommand() *cobra.Command {
	var lock backupLock
	cmd := remote("save FILE", "Save a backup of the running cluster; it holds every secret, and can be encrypted", func(s *session, args []string) error {
		recipients, err := lock.recipients(s)
		if err != nil {
			return err
		}
		path, encrypted := args[0], len(recipients) > 0
		size, err := s.saveBackup(path, recipients)
		if err != nil {
			return err
		}
		if !encrypted {
			s.note("Warning: the backup is not encrypted, and holds the value of every secret; --recipient or --passphrase encrypts it.")
		}
		return tell(s, struct {
			File      string `json:"file"`
			Bytes     int64  `json:"bytes"`
			Encrypted bool   `json:"encrypted"`
		}{path, size, encrypted}, "Saved and verified %s (%d bytes%s).", path, size, choose(encrypted, ", encrypted", ""))
	})
	cmd.Example = `  carillon backup save carillon.backup.age --recipient "$(age-keygen -y key.txt)"
  carillon backup save carillon.backup.age --passphrase`
	lock.addFlags(cmd)
	return cmd
}

// saveBackup replaces the file only with a backup that is whole. That is checked in memory, so of an
// encrypted backup no plain copy reaches the disk.
func (s *session) saveBackup(path string, recipients []age.Recipient) (size int64, err error) {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return 0, err
	}
	defer func() { _ = file.Cleanup() }()
	var backup bytes.Buffer
	if err := s.node.Backup(s, &backup); err != nil {
		return 0, err
	}
	if err := cluster.VerifyBackup(bytes.NewReader(backup.Bytes())); err != nil {
		return 0, fmt.Errorf("the backup arrived damaged, so %s is as it was: %w", path, err)
	}
	if err := encrypt(file, backup.Bytes(), recipients); err != nil {
		return 0, err
	}
	if size, err = file.Seek(0, io.SeekCurrent); err != nil {
		return 0, err
	}
	return size, file.CloseAtomicallyReplace()
}

func backupRestoreCommand() *cobra.Command {
	var key backupKey
	cmd := onDataDir("restore FILE", "Found a new, paused cluster from a backup, in an empty data folder", func(s *session, dir string, args []string) error {
		file, err := os.Open(args[0])
		if err != nil {
			return err
		}
		defer file.Close()
		backup, err := key.open(s, file)
		if err != nil {
			return err
		}
		if err := cluster.Restore(dir, backup); err != nil {
			return err
		}
		return show(s, struct{}{}, func() {
			s.say("Restored. Start the node with `carillon serve --data-dir %s`; the API keys in the backup work as before.", dir)
			s.say("The cluster starts PAUSED: no job fires and no alert is sent.")
			s.say("Make sure that the old cluster is stopped for good, then run `carillon cluster resume`.")
		})
	})
	key.addFlags(cmd)
	return cmd
}
