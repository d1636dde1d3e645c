package filejobs

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A file with "#:godoit user ACCOUNT" gets that account's rights. So nobody but root and the account may be able to
// decide what is at its path: not through the file, nor through a directory or a symbolic link on the way.
// That is checked at each scan and again at each start. Whoever swaps the file after that is one of the two.

// account is another account than Carillon's own. The nil account stands for Carillon's own.
type account struct {
	syscall.Credential
	name, home string
}

// findAccount looks up the account that a file names, if Carillon can run a script as it.
func findAccount(name string) (*account, error) {
	found, err := user.Lookup(name)
	if _, unknown := errors.AsType[user.UnknownUserError](err); unknown {
		return nil, errors.New("this machine has no such account")
	}
	if err != nil {
		return nil, err
	}
	groups, err := found.GroupIds()
	if err != nil {
		return nil, fmt.Errorf("listing its groups: %w", err)
	}
	ids := make([]uint32, 0, len(groups)+2)
	for _, text := range append([]string{found.Uid, found.Gid}, groups...) {
		id, err := strconv.ParseUint(text, 10, 32)
		if err != nil {
			return nil, err
		}
		ids = append(ids, uint32(id))
	}
	switch self := os.Geteuid(); {
	case self == int(ids[0]):
		return nil, nil
	case self != 0:
		return nil, errors.New("Carillon does not run as root") //nolint:staticcheck // It begins with a name.
	}
	return &account{syscall.Credential{Uid: ids[0], Gid: ids[1], Groups: ids[2:]}, found.Username, found.HomeDir}, nil
}

// accounts remembers, for one scan, what findAccount said.
type accounts map[string]lookedUp

type lookedUp struct {
	account *account
	err     error
}

func (a accounts) find(name string) (*account, error) {
	found, known := a[name]
	if !known {
		found.account, found.err = findAccount(name)
		a[name] = found
	}
	return found.account, found.err
}

// admit finds the named account, provided that the file at the given place may run as it.
func (a accounts) admit(name string, at *place) (*account, error) {
	as, err := a.find(name)
	if err != nil {
		return nil, err
	}
	uid := uint32(os.Geteuid()) //nolint:gosec // An id is never negative.
	if as != nil {
		uid = as.Uid
	}
	for p := at; p != nil; p = p.via {
		// In a sticky directory others can add an entry, which then belongs to them, but cannot replace one.
		sticky := p.is(unix.S_IFDIR) && p.stat.Mode&unix.S_ISVTX != 0
		switch {
		case p.stat.Uid != 0 && p.stat.Uid != uid:
			return nil, fmt.Errorf("%s belongs to user %d, and must belong to root or to that account", p.real, p.stat.Uid)
		case p.stat.Mode&(unix.S_IWGRP|unix.S_IWOTH) != 0 && !sticky && !p.is(unix.S_IFLNK): // An ACL shows in the group's bits.
			return nil, fmt.Errorf("others than its owner can write to %s (use chmod go-w)", p.real)
		}
	}
	return as, nil
}

// The rights that a file's mode gives, as bits for others.
const mayRead, mayExecute = 4, 1

// reach says why the account cannot get at the given place with the given rights, if that is certain.
func (a *account) reach(at *place, rights uint32) error {
	for p := at; p != nil && a != nil; p, rights = p.via, mayExecute {
		mode := uint32(p.stat.Mode) //nolint:unconvert // Mode is narrower on macOS.
		switch {
		case p.stat.Uid == a.Uid:
			mode >>= 6
		case p.stat.Gid == a.Gid || slices.Contains(a.Groups, p.stat.Gid):
			mode >>= 3
		}
		if mode&rights != rights && !p.is(unix.S_IFLNK) && !hasACL(p.real) {
			return fmt.Errorf("the mode of %s keeps that account out", p.real)
		}
	}
	return nil
}

func hasACL(path string) bool {
	_, err := unix.Getxattr(path, "system.posix_acl_access", nil)
	return err == nil
}

// checkAccount disables a file that cannot run as the account that it names.
func (s *scanner) checkAccount(f *File, at *place, next *survey) {
	if f.Account == "" || !f.Enabled {
		return
	}
	as, err := next.accounts.admit(f.Account, at)
	if err == nil {
		err = s.checkReach(as, at, next.walker)
	}
	if err != nil {
		f.fail("Cannot run as user '%s': %v", f.Account, err)
	}
}

func (s *scanner) checkReach(as *account, file *place, w *walker) error {
	if s.cfg.Executor == "" {
		return as.reach(file, mayRead|mayExecute)
	}
	// An executor that cannot be found at all is the whole report's error.
	if path, err := exec.LookPath(s.cfg.Executor); err == nil {
		if executor, err := w.find(path); err == nil {
			if err := as.reach(&executor, mayExecute); err != nil {
				return err
			}
		}
	}
	return as.reach(file, mayRead)
}

// accountNow is whom the script is to run as, judged by the file as it is now, since the last scan may be out of date.
func (s *script) accountNow() (*account, error) {
	at, err := newWalker().find(s.path)
	named := ""
	if err == nil {
		named, err = accountIn(&at)
	}
	var as *account
	switch {
	case err != nil && s.account == "": // Starting it will say what is wrong.
		return nil, nil
	case err != nil:
		err = cause(err)
	case named != s.account:
		return nil, errors.New("its user parameter has changed since the last scan")
	case named != "":
		as, err = accounts{}.admit(named, &at)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot run as user '%s': %w", s.account, err)
	}
	return as, nil
}

// accountIn reads the user parameter of the file at the given place.
func accountIn(at *place) (name string, err error) {
	file, err := at.open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	header, err := readHeader(file)
	for _, p := range header {
		if p.name == "user" && !p.mismarked && p.counts() {
			name = p.value
		}
	}
	return name, err
}

// find follows a path to its end.
func (w *walker) find(path string) (place, error) {
	dir, err := w.directory(filepath.Dir(path))
	if err != nil {
		return dir, err
	}
	return w.follow(dir, filepath.Base(path), new(int))
}

// environment is what a script inherits. Root's variables may hold its secrets, so another account gets only a few.
func (a *account) environment() []string {
	if a == nil {
		return scriptEnvironment()
	}
	kept := slices.DeleteFunc(os.Environ(), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name != "PATH" && name != "TZ" && name != "LANG" && !strings.HasPrefix(name, "LC_")
	})
	return append(kept, "HOME="+a.home, "USER="+a.name, "LOGNAME="+a.name)
}
