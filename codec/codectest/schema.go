// Package codectest keeps a golden description of stored types, so that any change to one shows in
// review, and fails unless what a released version stored still reads the same.
package codectest

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"carillon/codec"
	"carillon/testenv"
)

// Released is the newest format version that has been released. Fields up to it are frozen.
const Released = 1

// Root is a type that is encoded by itself. Its key stands for it for good, whatever the type is called.
type Root struct {
	Key   string // One word.
	Type  reflect.Type
	Since int
}

// RootOf makes the Root for a type that version 1 has.
func RootOf[T any](key string) Root { return Root{key, reflect.TypeFor[T](), 1} }

// CheckSchema compares the roots, and all that they hold, with the golden file at path.
func CheckSchema(t *testing.T, path string, roots ...Root) {
	t.Helper()
	now := describe(roots)
	for name, fields := range now {
		for _, f := range fields {
			if f.since > codec.Version {
				t.Errorf("field %s (%s) of %s is newer than codec.Version", f.key, f.name, name)
			}
		}
	}
	golden, err := os.ReadFile(path)
	switch {
	case err == nil:
		for _, breach := range breaches(parse(string(golden)), now) {
			t.Error(breach)
		}
	case !errors.Is(err, fs.ErrNotExist):
		t.Fatal(err)
	}
	switch {
	case t.Failed() || now.String() == string(golden):
	case !testenv.UpdatingGolden():
		t.Errorf("%s is out of date; run `%s`, and review the difference", path, testenv.UpdateGolden)
	default:
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(now.String()), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}
