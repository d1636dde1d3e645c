package storage

// bbolt reads the log through a mapping of its file, and each page that it has touched counts as this process's
// memory from then on. Left alone, that comes to the whole log. This file gives the pages back as it goes.

import (
	"reflect"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	"golang.org/x/sys/unix"
)

const (
	// releaseAfter is how much of the log is read or written between two releases.
	releaseAfter = 1 << 20
	// deleteAtOnce bounds what one deletion touches, and how long an append can have to wait for it.
	deleteAtOnce = 128
)

// databaseOf reaches for a field that the library does not export.
func databaseOf(store *raftboltdb.BoltStore) *bbolt.DB {
	conn := reflect.ValueOf(store).Elem().FieldByName("conn")
	return reflect.NewAt(conn.Type().Elem(), conn.UnsafePointer()).Interface().(*bbolt.DB)
}

// release unmaps the log's pages. They stay in the system's cache, from where the next read takes them.
func (s *Store) release() {
	s.touched.Store(0)
	// The mapping cannot move during a transaction. If this fails, the pages only stay.
	_ = s.db.View(func(tx *bbolt.Tx) error {
		_, _, _ = unix.Syscall(unix.SYS_MADVISE, s.db.Info().Data, uintptr(tx.Size()), unix.MADV_DONTNEED)
		return nil
	})
}

func (s *Store) touch(entry *raft.Log) {
	if s.touched.Add(int64(len(entry.Data))+entryWeight) >= releaseAfter {
		s.release()
	}
}

// GetLog reads an entry.
func (s *Store) GetLog(index uint64, entry *raft.Log) error {
	defer s.touch(entry)
	return s.BoltStore.GetLog(index, entry)
}

// DeleteRange removes the entries from first to last. The log's start goes in steps, but its end goes at once,
// since a crash between two steps would leave a gap before it.
func (s *Store) DeleteRange(first, last uint64) error {
	newest, err := s.LastIndex()
	if err != nil {
		return err
	}
	defer s.release()
	for last < newest {
		oldest, err := s.FirstIndex() // Being sent a snapshot leaves a gap of any length.
		if err != nil {
			return err
		}
		if oldest < first || oldest+deleteAtOnce > last {
			break
		}
		if err := s.BoltStore.DeleteRange(oldest, oldest+deleteAtOnce-1); err != nil {
			return err
		}
		s.release()
	}
	return s.BoltStore.DeleteRange(first, last)
}
