package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
)

const haltFile = "halted.txt"

// Halt records why the node must not run with this folder. Without the record, a service manager would
// start it again, perhaps at a moment when the evidence is out of reach.
func (f Folder) Halt(why error) error { return f.write(haltFile, []byte(why.Error()+"\n")) }

// Halted returns the reason that Halt has recorded, or nil.
func (f Folder) Halted() error {
	why, err := os.ReadFile(f.path(haltFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return fmt.Errorf("this node has halted itself, and does not start while %s exists: %s", f.path(haltFile), strings.TrimSpace(string(why)))
}
