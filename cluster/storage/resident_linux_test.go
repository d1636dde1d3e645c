package storage

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// residentKiB is how much of a mapped file counts as this process's memory.
func residentKiB(path string) (size int) {
	_, mapping, _ := strings.Cut(string(must(os.ReadFile("/proc/self/smaps"))), path)
	_, resident, _ := strings.Cut(mapping, "Rss:")
	must(fmt.Sscan(resident, &size))
	return size
}

func TestTheLogDoesNotStayInMemory(t *testing.T) {
	const entries, entryBytes, mostKiB = 3 * deleteAtOnce, 64 << 10, 12 << 10
	folder := Folder(t.TempDir())
	s := must(folder.OpenStore(StoreOptions{RaftLog: hclog.NewNullLogger()}))
	defer func() { s.Close() }()
	expectSmall := func(after string, err error) {
		t.Helper()
		if size := residentKiB(s.path); err != nil || size > mostKiB {
			t.Fatalf("after %s, %d KiB of the log are in memory; error %v", after, size, err)
		}
	}
	for index := range uint64(entries) {
		expectSmall("appending", s.StoreLogs([]*raft.Log{{Index: index + 1, Data: make([]byte, entryBytes)}}))
	}
	s.Close()
	s = must(folder.OpenStore(StoreOptions{RaftLog: hclog.NewNullLogger()}))
	expectSmall("opening", nil)
	for index := range uint64(entries) {
		expectSmall("reading", s.GetLog(index+1, new(raft.Log)))
	}
	expectSmall("cutting the start", s.DeleteRange(1, entries-10))
	expectSmall("cutting the end", s.DeleteRange(entries-2, entries))
	if first, last := must(s.FirstIndex()), must(s.LastIndex()); first != entries-9 || last != entries-3 {
		t.Errorf("the log is left with entries %d to %d", first, last)
	}
}
