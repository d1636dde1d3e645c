package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"carillon/cluster"
)

func backupCommand() *cobra.Command {
	return Parent("backup", "Save and restore jobs, users and keys",
		remote("save FILE", "Save a backup of the running cluster; it holds every secret", saveBackup),
		onDataDir("restore FILE", "Found a new, paused cluster from a backup, in an empty data folder", func(s *session, dir string, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			return s.done(cluster.Restore(dir, file),
				"Restored. Start the node with `carillon serve --data-dir %s`; the API keys in the backup work as before.\n"+
					"The cluster starts PAUSED: no job fires and no alert is sent.\n"+
					"Make sure that the old cluster is stopped for good, then run `carillon cluster resume`.", dir)
		}),
	)
}

// saveBackup replaces the file only with a backup that is whole.
func saveBackup(s *session, args []string) error {
	path := args[0]
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	if err := s.node.Backup(s, file); err != nil {
		return err
	}
	size, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	if err := verifyBackup(path, io.NewSectionReader(file, 0, size)); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return tell(s, struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
	}{path, size}, "Saved and verified %s (%d bytes).", path, size)
}

func verifyBackup(path string, r io.Reader) error {
	if err := cluster.VerifyBackup(bufio.NewReader(r)); err != nil {
		return fmt.Errorf("the backup arrived damaged, so %s is as it was: %w", path, err)
	}
	return nil
}
