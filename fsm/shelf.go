package fsm

import (
	"encoding/binary"
	"iter"
	"slices"

	"carillon/job"
)

// A shelf compresses its last page when that is an eighth of all that it holds, within these bounds. So a shelf with few
// changes, of which there may be tens of thousands, is mostly compressed too.
const leastPageBytes, pageBytes = 512, 32 << 10

// shelf is one user's changes of one section, oldest first. They are packed into pages, which the garbage collector
// need not look into. No byte is ever overwritten, so whoever has taken a copy of the value can go on reading it
// without a lock.
type shelf struct {
	full []fullPage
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
	if len(s.last) >= min(max(s.Bytes/8, leastPageBytes), pageBytes) {
		s.compressLast()
	}
	had := len(s.last)
	s.last = f.appendTo(s.last)
	s.Bytes += len(s.last) - had
}

// compressLast joins the last page to the one before if both fit in one, since more of them then compresses away.
func (s *shelf) compressLast() {
	page := s.last
	if n := len(s.full); n > 0 && int(s.full[n-1].size)+len(page) <= pageBytes {
		page, s.full = append(s.full[n-1].read(len(page)), page...), slices.Clip(s.full[:n-1])
	}
	s.full, s.last = append(s.full, compressPage(page)), nil
}

func (s shelf) pageCount() int {
	if s.Bytes == 0 {
		return 0
	}
	return len(s.full) + 1
}

// page reads one page, counting from the oldest.
func (s shelf) page(n int) []byte {
	if n == len(s.full) {
		return s.last
	}
	return s.full[n].read(0)
}

// restorePage takes a snapshot's next page.
func (s *shelf) restorePage(page []byte) {
	if s.last != nil {
		s.full = append(s.full, compressPage(s.last))
	}
	s.last = page
}

// dropOldest removes the changes that make up the shelf's first n bytes.
func (s *shelf) dropOldest(n int) {
	s.Bytes -= n
	full := s.full
	for len(full) > 0 && n >= int(full[0].size) {
		n, full = n-int(full[0].size), full[1:]
	}
	if s.full = append([]fullPage(nil), full...); len(full) == 0 {
		s.last = append([]byte(nil), s.last[n:]...)
	} else {
		s.full[0].dropped, s.full[0].size = full[0].dropped+int32(n), full[0].size-int32(n)
	}
}

func (s shelf) oldestFirst() iter.Seq[filed] {
	return func(yield func(filed) bool) {
		for n := range s.pageCount() {
			for page := s.page(n); len(page) > 0; {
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
		for n := s.pageCount() - 1; n >= 0; n-- {
			page := s.page(n)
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
