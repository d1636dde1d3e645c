package fsm

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"carillon/codec"
	"carillon/codec/codectest"
	"carillon/job"
)

func TestGoldenSchema(t *testing.T) {
	roots := []codectest.Root{
		codectest.RootOf[Command]("command"), codectest.RootOf[snapshotHeader]("snapshot-header"),
		codectest.RootOf[tables]("snapshot-tables"), codectest.RootOf[entry]("snapshot-job"),
		{Key: "snapshot-shelf", Type: reflect.TypeFor[shelfHeader](), Since: 2},
		{Key: "snapshot-block", Type: reflect.TypeFor[block](), Since: 2},
		{Key: "trail-change", Type: reflect.TypeFor[job.Change](), Since: 2},
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		op, _ := kinds[kind].decode(codec.Encode(struct{}{}))
		roots = append(roots, codectest.Root{Key: fmt.Sprint("command-", kind), Type: reflect.TypeOf(op), Since: kinds[kind].since})
	}
	codectest.CheckSchema(t, "testdata/schema.txt", roots...)
}
