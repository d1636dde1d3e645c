// Package agenda keeps ids by the Unix second at which they are due.
//
// Ids are handed out in sequence, so neighbours share a block, and only the blocks are kept in order. An id
// then costs under five bytes, where a heap or a tree would take thirty. One with no neighbours costs 300.
package agenda

import (
	"iter"
	"math"

	"github.com/google/btree"
)

const blockSize = 64

// Last is the latest second that an Agenda can tell from later ones. It lies in the year 2106.
const Last = math.MaxUint32

// block has the times of the ids from first on. An id that is not on the agenda has 0.
type block struct {
	first   int64
	soonest uint32
	due     [blockSize]uint32
}

// Agenda is a set of ids, each with a time. Only the methods that do not change it may be called at once.
type Agenda[K ~int64] struct {
	blocks map[int64]*block
	order  *btree.BTreeG[*block]
}

// New returns an empty Agenda.
func New[K ~int64]() *Agenda[K] {
	const degree = 16
	return &Agenda[K]{map[int64]*block{}, btree.NewG(degree, func(a, b *block) bool {
		return a.soonest < b.soonest || a.soonest == b.soonest && a.first < b.first
	})}
}

func place[K ~int64](id K) (first, index int64) {
	return int64(id) &^ (blockSize - 1), int64(id) & (blockSize - 1)
}

// Put adds an id, or moves it.
func (a *Agenda[K]) Put(id K, second int64) {
	first, _ := place(id)
	if a.blocks[first] == nil {
		a.blocks[first] = &block{first: first}
	}
	a.set(id, uint32(min(max(second, 1), Last)))
}

// Remove takes an id off, if it is on.
func (a *Agenda[K]) Remove(id K) { a.set(id, 0) }

func (a *Agenda[K]) set(id K, due uint32) {
	first, i := place(id)
	b := a.blocks[first]
	if b == nil {
		return
	}
	was := b.due[i]
	if b.due[i] = due; was == b.soonest || due != 0 && due < b.soonest {
		a.reorder(b)
	}
}

// reorder follows a change that may have given b another soonest time.
func (a *Agenda[K]) reorder(b *block) {
	soonest := uint32(0)
	for _, due := range &b.due {
		soonest = min(soonest-1, due-1) + 1 // A zero wraps round, and so loses to any time.
	}
	if soonest == b.soonest {
		return
	}
	a.order.Delete(b)
	if b.soonest = soonest; soonest == 0 {
		delete(a.blocks, b.first)
	} else {
		a.order.ReplaceOrInsert(b)
	}
}

// First is the earliest time, unless the Agenda is empty.
func (a *Agenda[K]) First() (second int64, ok bool) {
	b, ok := a.order.Min()
	if !ok {
		return 0, false
	}
	return int64(b.soonest), true
}

// Empty reports whether no id is on the Agenda.
func (a *Agenda[K]) Empty() bool { return len(a.blocks) == 0 }

// Take removes up to most of the ids of the earliest second, the lowest first, if that is no later than through.
func (a *Agenda[K]) Take(through int64, most int) (second int64, ids []K) {
	second, _ = a.First()
	for len(ids) < most && second <= through {
		b, ok := a.order.Min()
		if !ok || int64(b.soonest) != second {
			break
		}
		for i, due := range &b.due {
			if due == b.soonest && len(ids) < most {
				ids, b.due[i] = append(ids, K(b.first+int64(i))), 0
			}
		}
		a.reorder(b)
	}
	return second, ids
}

// Drain takes the ids of each second in turn, up to and including through.
func (a *Agenda[K]) Drain(through int64) iter.Seq2[int64, []K] {
	return func(yield func(int64, []K) bool) {
		for {
			if second, ids := a.Take(through, math.MaxInt); len(ids) == 0 || !yield(second, ids) {
				return
			}
		}
	}
}

// Between walks the ids that are due after one second, up to and including another, with their times.
func (a *Agenda[K]) Between(after, through int64) iter.Seq2[K, int64] {
	return func(yield func(K, int64) bool) {
		a.order.Ascend(func(b *block) bool {
			if int64(b.soonest) > through {
				return false
			}
			for i, due := range &b.due {
				if second := int64(due); second > max(after, 0) && second <= through && !yield(K(b.first+int64(i)), second) {
					return false
				}
			}
			return true
		})
	}
}
