package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"

	"carillon/crontab"
	"carillon/job"
)

// pausedMark in front of a file's name disables its job.
const pausedMark = "--"

// scriptFolder is where an import puts .godoit files.
type scriptFolder struct {
	dir       string
	overwrite bool
}

// existing lists the scripts that are there. What it cannot read, store reports if it matters.
func (f scriptFolder) existing() (scripts []crontab.Existing) {
	files, _ := os.ReadDir(f.dir)
	for _, file := range files {
		name, isScript := strings.CutSuffix(file.Name(), crontab.ScriptExtension)
		if !isScript || !file.Type().IsRegular() {
			continue
		}
		if text, err := os.ReadFile(filepath.Join(f.dir, file.Name())); err == nil {
			name, paused := strings.CutPrefix(name, pausedMark)
			scripts = append(scripts, crontab.Existing{Name: name, Kind: job.Script, Zone: crontab.ScriptZone(text), Enabled: !paused})
		}
	}
	return scripts
}

// store leaves one file for the script, under its paused name or its live one, and returns the path.
func (f scriptFolder) store(script *crontab.Script, opts importOptions, counts *importCounts) (string, error) {
	if f.dir == "" {
		return "", errors.New("it needs a script: say where to put it with --scripts-dir")
	}
	path, other := filepath.Join(f.dir, script.FileName), filepath.Join(f.dir, pausedMark+script.FileName)
	if opts.paused {
		path, other = other, path
	}
	there, same, err := f.compare(path, script)
	otherThere, _, otherErr := f.compare(other, script)
	if err := errors.Join(err, otherErr, f.checkReach(script.Account)); err != nil {
		return "", err
	}
	if !same && !opts.dryRun {
		err = f.write(path, script)
	}
	if otherThere && !opts.dryRun && err == nil {
		err = os.Remove(other)
	}
	switch {
	case err != nil:
		return "", err
	case same && !otherThere:
		counts.Unchanged++
	case there || otherThere:
		counts.Updated++
	default:
		counts.Created++
	}
	return path, nil
}

// checkReach fails if the folder is closed to all but root, as an import of root's own crontab may have left it.
func (f scriptFolder) checkReach(account string) error {
	if folder, err := os.Stat(f.dir); err == nil && account != "" && folder.Mode()&0o011 == 0 {
		return fmt.Errorf("%s could not reach a script in %s: use chmod go+x on that folder", account, f.dir)
	}
	return nil
}

// compare fails for a file that differs from the script, unless that may be replaced.
func (f scriptFolder) compare(path string, script *crontab.Script) (there, same bool, err error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return false, false, nil
	}
	if same = string(text) == script.Content; err == nil && !same && !f.overwrite {
		err = fmt.Errorf("%s differs from what this line gives, and is kept; --overwrite replaces it", path)
	}
	return true, same, err
}

// forRoot reports whether the scripts will belong to root, so that only a node that runs as root can read them.
func (f scriptFolder) forRoot() bool {
	folder, err := os.Stat(f.dir)
	if err != nil {
		return os.Geteuid() == 0
	}
	owner, ok := folder.Sys().(*syscall.Stat_t)
	return ok && owner.Uid == 0 && os.Geteuid() == 0
}

// write makes a file that a node never sees half written. Only its owner may read it, so root gives it to the
// folder's owner, who is taken to be the node's user. A script that runs as another account stays root's, or
// that account could take its user line out, and the account's group may read it.
func (f scriptFolder) write(path string, script *crontab.Script) error {
	folderMode := fs.FileMode(0o700)
	if f.forRoot() {
		folderMode = 0o711 // Other accounts must be able to reach their scripts.
	}
	if err := os.MkdirAll(f.dir, folderMode); err != nil {
		return err
	}
	folder, err := os.Stat(f.dir)
	if err != nil {
		return err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(f.dir), renameio.WithStaticPermissions(0o700))
	if err != nil {
		return err
	}
	defer file.Cleanup() //nolint:errcheck // At worst a hidden file stays.
	if owner, ok := folder.Sys().(*syscall.Stat_t); ok && os.Geteuid() == 0 {
		if err := file.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
			return err
		}
	}
	if err := shareWith(file.File, script.Account); err != nil {
		return err
	}
	if _, err := file.WriteString(script.Content); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

// shareWith lets an account's group read and run the file, if there is such an account.
func shareWith(file *os.File, account string) error {
	found, err := user.Lookup(account)
	if _, unknown := errors.AsType[user.UnknownUserError](err); account == "" || unknown {
		return nil
	}
	if err != nil {
		return err
	}
	group, err := strconv.Atoi(found.Gid)
	if err != nil {
		return err
	}
	return errors.Join(file.Chown(0, group), file.Chmod(0o750))
}
