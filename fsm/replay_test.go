package fsm

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"carillon/codec"
)

var keepLogs = flag.Bool("keep-logs", false, "record logs of this format version in testdata; do so once, as it is released")

// keptStep is a step of a log, with a digest of what it led to in the release that recorded it.
type keptStep struct {
	Event  event   `cbor:"1,keyasint"`
	Digest [4]byte `cbor:"2,keyasint"`
}

// follow applies the event, and sums up the answer, the record for history and the whole state.
func (r *replica) follow(e event) [4]byte {
	sum := sha256.New()
	if e.Detach {
		r.Detach("a")
	} else {
		sum.Write(codec.Encode(r.apply(e.Command)))
		sum.Write(codec.Encode(r.effects.Record))
	}
	sum.Write(encode(r.t, r.Snapshot()))
	return [4]byte(sum.Sum(nil))
}

// During an upgrade, released binaries apply the same log as this one. So what a command does under a
// released version must never change, down to the bytes of the snapshot.
func TestReleasedLogsStillLeadToTheSameState(t *testing.T) {
	if *keepLogs {
		recordLogs(t, fmt.Sprintf("testdata/logs-v%d.gz", Version), 0)
	}
	paths, _ := filepath.Glob("testdata/logs-v*.gz") // The pattern is well formed.
	if len(paths) == 0 {
		t.Fatal("there are no kept logs")
	}
	for _, path := range paths {
		for n, log := range readLogs(t, path) {
			r := newReplica(t)
			for i, step := range log {
				if r.follow(step.Event) != step.Digest {
					op, _ := step.Event.Command.op()
					t.Fatalf("%s, log %d, step %d: %T%+[4]v does something else now; gate the change on the cluster's version", path, n, i, op)
				}
			}
		}
	}
}

func readLogs(t *testing.T, path string) (logs [][]keptStep) {
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(unzipped)
	}
	if err == nil {
		err = codec.Decode(data, &logs)
	}
	if err != nil {
		t.Fatal(err)
	}
	return logs
}

func recordLogs(t *testing.T, path string, upgradeAt int) {
	logs := make([][]keptStep, 6)
	for seed := range logs {
		r := newReplica(t)
		r.play(uint64(seed), 800, upgradeAt, func(e event) { logs[seed] = append(logs[seed], keptStep{e, r.follow(e)}) })
	}
	writeLogs(t, path, logs)
}

func writeLogs(t *testing.T, path string, logs [][]keptStep) {
	var zipped bytes.Buffer
	zip := gzip.NewWriter(&zipped)
	if _, err := zip.Write(codec.Encode(logs)); err != nil || zip.Close() != nil {
		t.Fatal("zipping failed", err)
	}
	if err := os.WriteFile(path, zipped.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
}
