package fsm

import (
	"bytes"
	"encoding/binary"
	"iter"
	"slices"

	"carillon/job"
)

// pageBytes is the size at which a shelf begins a new page.
const pageBytes = 32 << 10

// shelf is one user's changes of one section, oldest first. They are packed into pages, which the garbage collector
// need not look into and a snapshot writes as they are. No byte is ever overwritten, so whoever has taken a copy of
// the value can go on reading it without a lock.
type shelf struct {
	full [][]byte
	last []byte

	Bytes int `cbor:"1,keyasint,omitzero" since:"2"`
	// Dropped is the time of the newest change that went for room.
	Dropped int64 `cbor:"2,keyasint,omitzero" since:"2"`
	// Closed is the revision at which its user was deleted. Whoever gets the id next sees nothing up to there.
	Closed uint64 `cbor:"3,keyasint,omitzero" since:"2"`
}

// filed is a change as it is kept: encoded, but for what a search goes by. In a page it is seven varints and then
// the two encoded values. That layout is part of the stored format.
type filed struct {
	Revision uint64
	Time     int64
	Author   job.UserID
	Job      job.ID
	Change   []byte // A job.Change.
	// Before is the job.Job that was changed or deleted, and Over its revision.
	Before []byte
	Over   uint64

	size int // In its page.
}

func (f *filed) appendTo(page []byte) []byte {
	for _, n := range [...]int64{int64(f.Revision), f.Time, int64(f.Author), int64(f.Job), int64(f.Over), int64(len(f.Change)), int64(len(f.Before))} {
		page = binary.AppendVarint(page, n)
	}
	return append(append(page, f.Change...), f.Before...)
}

// firstIn reads the change with which a page begins. The result shares the page's bytes.
func firstIn(page []byte) filed {
	at := 0
	number := func() int64 {
		n, width := binary.Varint(page[at:])
		at += width
		return n
	}
	f := filed{Revision: uint64(number()), Time: number(), Author: job.UserID(number()), Job: job.ID(number()), Over: uint64(number())}
	change, before := int(number()), int(number())
	f.size = at + change + before
	f.Change, f.Before = page[at:at+change], page[at+change:f.size]
	return f
}

func (s *shelf) add(f filed) {
	if len(s.last) >= pageBytes {
		s.full, s.last = append(s.full, bytes.Clone(s.last)), nil // The clone has no spare room.
	}
	had := len(s.last)
	s.last = f.appendTo(s.last)
	s.Bytes += len(s.last) - had
}

func (s shelf) pages() [][]byte {
	if s.Bytes == 0 {
		return nil
	}
	return append(slices.Clip(s.full), s.last)
}

func (s *shelf) setPages(pages [][]byte) {
	if s.full, s.last = nil, nil; len(pages) > 0 {
		s.full, s.last = slices.Clone(pages[:len(pages)-1]), pages[len(pages)-1]
	}
}

// dropOldest removes the changes that make up the shelf's first n bytes.
func (s *shelf) dropOldest(n int) {
	pages := s.pages()
	s.Bytes -= n
	for len(pages) > 0 && n >= len(pages[0]) {
		n, pages = n-len(pages[0]), pages[1:]
	}
	if n > 0 {
		pages[0] = bytes.Clone(pages[0][n:])
	}
	s.setPages(pages)
}

func (s shelf) oldestFirst() iter.Seq[filed] {
	return func(yield func(filed) bool) {
		for _, page := range s.pages() {
			for len(page) > 0 {
				f := firstIn(page)
				if page = page[f.size:]; !yield(f) {
					return
				}
			}
		}
	}
}

// newestFirst walks the changes whose revisions lie between the two, which are both left out.
func (s shelf) newestFirst(after, before uint64) iter.Seq[filed] {
	return func(yield func(filed) bool) {
		var changes []filed
		for _, page := range slices.Backward(s.pages()) {
			for changes = changes[:0]; len(page) > 0; {
				f := firstIn(page)
				if f.Revision >= before {
					break
				}
				changes, page = append(changes, f), page[f.size:]
			}
			for _, f := range slices.Backward(changes) {
				if f.Revision <= after || !yield(f) {
					return
				}
			}
		}
	}
}
