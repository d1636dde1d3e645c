package storage

// This file relies on how bbolt and raft-boltdb lay out the log's file.

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// logScan is what reading the whole log has found.
type logScan struct {
	// last is the newest entry's index, or 0. No entry is missing from unbrokenFrom up to it.
	last, unbrokenFrom uint64
	// opened counts the entries whose seal opened. broken is the first whose seal did not, or nil.
	opened int
	broken error
}

// scanLog reads every entry.
func (f Folder) scanLog(key Key) (scan logScan, err error) {
	err = scan.read(f.logPath(), key)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return scan, f.errInUse()
	case err != nil:
		return scan, damaged(f.logPath(), err, replaceNode)
	case scan.broken != nil && scan.opened == 0:
		return scan, f.wrongKey(f.logPath(), scan.broken)
	case scan.broken != nil:
		return scan, damaged(f.logPath(), scan.broken, replaceNode)
	}
	return scan, nil
}

// read opens the file read-only, which unlike a normal opening touches no page but the headers. bbolt maps
// the file into memory and trusts it, so damage shows as a panic or a memory fault.
func (scan *logScan) read(path string, key Key) (err error) {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty")
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("a page cannot be read (%v)", fault)
		}
	}()
	options := &bbolt.Options{ReadOnly: true, Timeout: time.Second}
	indexes, err := listEntries(path, info.Size(), options)
	if err != nil {
		return err
	}
	store, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
	if err != nil {
		return err
	}
	defer store.Close()
	for _, index := range indexes {
		var entry raft.Log
		if err := store.GetLog(index, &entry); err != nil || entry.Index != index {
			return fmt.Errorf("entry %d is garbled", index)
		}
		scan.add(&entry, key)
	}
	return nil
}

func (scan *logScan) add(entry *raft.Log, key Key) {
	if scan.last == 0 || entry.Index != scan.last+1 {
		scan.unbrokenFrom = entry.Index
	}
	scan.last = entry.Index
	switch entry.Type {
	case raft.LogConfiguration:
		raft.DecodeConfiguration(entry.Data) // It panics on one that is garbled.
	case raft.LogCommand:
		if _, err := key.open(entry.Data, nil); err == nil {
			scan.opened++
		} else if scan.broken == nil {
			scan.broken = fmt.Errorf("entry %d: %w", entry.Index, err)
		}
	}
}

// listEntries visits every page that is in use, and returns the entries' indexes in order.
func listEntries(path string, size int64, options *bbolt.Options) (indexes []uint64, err error) {
	db, err := bbolt.Open(path, 0o600, options)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.View(func(tx *bbolt.Tx) error {
		if tx.Size() > size {
			return fmt.Errorf("it is cut short, to %d bytes of %d", size, tx.Size())
		}
		entries, terms := tx.Bucket([]byte("logs")), tx.Bucket([]byte("conf"))
		if entries == nil || terms == nil {
			return errors.New("it is not a Raft log")
		}
		return errors.Join(
			eachKey(terms, func([]byte) {}),
			eachKey(entries, func(key []byte) { indexes = append(indexes, binary.BigEndian.Uint64(key)) }),
		)
	})
	return indexes, err
}

func eachKey(bucket *bbolt.Bucket, visit func(key []byte)) error {
	var previous []byte
	return bucket.ForEach(func(key, _ []byte) error {
		if bytes.Compare(key, previous) <= 0 || bucket.Get(key) == nil {
			return errors.New("its keys are out of order")
		}
		previous = key
		visit(key)
		return nil
	})
}

// boltHeader starts each of the file's first two pages. Sum covers the fields from Format to Rest.
type boltHeader struct {
	Page     [16]byte
	Format   [8]byte
	PageSize uint32
	Rest     [44]byte
	Sum      uint64
}

// verifyHeaders wants both of the file's headers whole. They are written in turn, and bbolt falls back on
// the older without a word, which would undo a write that was acknowledged.
func verifyHeaders(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var offset int64
	for range 2 {
		var header boltHeader
		raw := make([]byte, binary.Size(header))
		if _, err := file.ReadAt(raw, offset); err != nil {
			return err
		}
		must(binary.Decode(raw, binary.NativeEndian, &header))
		sum := fnv.New64a()
		sum.Write(raw[len(header.Page) : len(raw)-binary.Size(header.Sum)])
		if sum.Sum64() != header.Sum {
			return errors.New("one of its two headers is garbled")
		}
		offset = int64(header.PageSize)
	}
	return nil
}
