package storage

import (
	"testing"

	"carillon/codec/codectest"
)

func TestGoldenSchema(t *testing.T) {
	codectest.CheckSchema(t, "testdata/schema.txt", codectest.RootOf[entry]("log-entry"), codectest.RootOf[snapshotHeader]("snapshot-header"))
}
