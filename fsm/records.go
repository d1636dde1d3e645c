package fsm

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/google/btree"

	"carillon/job"
)

// blockSize is how many ids share a block. It is the number of bits in block.Present.
const blockSize = 64

// block has the records of neighbouring ids. Ids are handed out in sequence, so most blocks are full.
type block struct {
	First job.ID `cbor:"1,keyasint,omitzero" since:"2"`
	// Present has a bit for each id that has a record.
	Present uint64   `cbor:"2,keyasint,omitzero" since:"2"`
	Records []string `cbor:"3,keyasint,omitzero" since:"2"`

	era uint64 // That of the records when it was made or copied.
}

func blockOf(id job.ID) job.ID { return id &^ (blockSize - 1) }

// find gives the place among b's records that an id has, or would have.
func (b *block) find(id job.ID) (at int, present bool) {
	bit := uint64(1) << (id - b.First)
	return bits.OnesCount64(b.Present & (bit - 1)), b.Present&bit != 0
}

func (b *block) all(yield func(job.ID, string) bool) {
	left := b.Present
	for _, record := range b.Records {
		if !yield(b.First+job.ID(bits.TrailingZeros64(left)), record) {
			return
		}
		left &= left - 1
	}
}

// shareWith has b use the strings of another block, which may be nil, where they are equal to its own.
func (b *block) shareWith(other *block) {
	if other == nil {
		return
	}
	for id, record := range other.all {
		if at, present := b.find(id); present && b.Records[at] == record {
			b.Records[at] = record
		}
	}
}

// blockSlot keeps the key beside the pointer, so that a search touches no block but the one it finds.
type blockSlot struct {
	first job.ID
	*block
}

// records holds strings by id, at 18 bytes each. A copy shares all that neither has changed since.
type records struct {
	blocks *btree.BTreeG[blockSlot]
	count  int
	// era grows with each copy. A block from an earlier one may be shared, and is copied before it is changed.
	era uint64
}

func newRecords() records {
	return records{blocks: btree.NewG(treeDegree, func(a, b blockSlot) bool { return a.first < b.first })}
}

// freeze returns a copy that is only to be read. Its cost does not grow with the records.
func (r *records) freeze() records {
	r.era++
	return records{blocks: r.blocks.Clone(), count: r.count}
}

// block finds the block of an id, or nil.
func (r *records) block(id job.ID) *block {
	found, _ := r.blocks.Get(blockSlot{first: blockOf(id)})
	return found.block
}

// get finds a record, or gives the empty string.
func (r *records) get(id job.ID) string {
	if b := r.block(id); b != nil {
		if at, present := b.find(id); present {
			return b.Records[at]
		}
	}
	return ""
}

// ownBlock finds or makes the block of an id, for changing it.
func (r *records) ownBlock(id job.ID) *block {
	b := r.block(id)
	switch {
	case b == nil:
		b = &block{First: blockOf(id), era: r.era}
	case b.era != r.era:
		b = &block{b.First, b.Present, slices.Clone(b.Records), r.era}
	default:
		return b
	}
	r.blocks.ReplaceOrInsert(blockSlot{b.First, b})
	return b
}

func (r *records) put(id job.ID, record string) {
	b := r.ownBlock(id)
	if at, present := b.find(id); present {
		b.Records[at] = record
	} else {
		b.Records, b.Present = slices.Insert(b.Records, at, record), b.Present|1<<(id-b.First)
		r.count++
	}
}

// remove is for an id that has a record.
func (r *records) remove(id job.ID) {
	b := r.ownBlock(id)
	at, _ := b.find(id)
	b.Records, b.Present = slices.Delete(b.Records, at, at+1), b.Present&^(1<<(id-b.First))
	if r.count--; b.Present == 0 {
		r.blocks.Delete(blockSlot{first: b.First})
	} else if len(b.Records) <= cap(b.Records)/4 {
		b.Records = slices.Clone(b.Records)
	}
}

// addBlock takes over a block from a snapshot.
func (r *records) addBlock(b *block) {
	b.era = r.era
	r.blocks.ReplaceOrInsert(blockSlot{b.First, b})
	r.count += len(b.Records)
}

// blocksFrom walks the blocks in order, beginning with that of the given id.
func (r *records) blocksFrom(id job.ID) iter.Seq[*block] {
	return func(yield func(*block) bool) {
		r.blocks.AscendGreaterOrEqual(blockSlot{first: blockOf(id)}, func(found blockSlot) bool { return yield(found.block) })
	}
}
