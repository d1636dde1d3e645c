package fsm

import (
	"iter"

	"github.com/google/btree"

	"carillon/job"
)

// blockSlot keeps the key beside the pointer, so that a search touches no block but the one it finds.
type blockSlot struct {
	first job.ID
	*block
}

// records holds strings by id. A copy shares all that neither has changed since.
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
		return b.get(id)
	}
	return ""
}

// peek is get for a result that is not kept.
func (r *records) peek(id job.ID) string {
	if b := r.block(id); b != nil {
		return b.peek(id)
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
		b = b.copyFor(r.era)
	default:
		return b
	}
	r.blocks.ReplaceOrInsert(blockSlot{b.First, b})
	return b
}

// put stores a record, or removes it if it is empty.
func (r *records) put(id job.ID, record string) {
	b := r.ownBlock(id)
	r.count -= b.present().len()
	b.put(id, record)
	if r.count += b.present().len(); b.present() == 0 {
		r.blocks.Delete(blockSlot{first: b.First})
	}
}

// addBlock takes over a block from a snapshot.
func (r *records) addBlock(b *block) {
	b.era = r.era
	r.blocks.ReplaceOrInsert(blockSlot{b.First, b})
	r.count += b.present().len()
}

// blocksFrom walks the blocks in order, beginning with that of the given id.
func (r *records) blocksFrom(id job.ID) iter.Seq[*block] {
	return func(yield func(*block) bool) {
		r.blocks.AscendGreaterOrEqual(blockSlot{first: blockOf(id)}, func(found blockSlot) bool { return yield(found.block) })
	}
}
