package wire

import (
	"reflect"
	"testing"

	"carillon/codec/codectest"
)

func TestGoldenSchema(t *testing.T) {
	var roots []codectest.Root
	for _, message := range []any{Announcement{}, Welcome{}, Sign{}, Heard{}, Watch{}, Work{}, Results{}, Taken{}} {
		kind := reflect.TypeOf(message)
		roots = append(roots, codectest.Root{Key: kind.Name(), Type: kind, Since: 2})
	}
	codectest.CheckSchema(t, "testdata/schema.txt", roots...)
}
