package fsm

import (
	"cmp"
	"hash/maphash"
	"slices"

	"carillon/job"
)

// nameIndex gives the ids that may have a name. It holds 32 bits of a hash in place of the name, and so takes
// about 12 bytes for each, where a map would take 60. The seed differs between nodes, which no result depends on.
type nameIndex struct {
	seed    maphash.Seed
	buckets map[uint16]*nameBucket
}

type nameBucket struct {
	tags []uint16
	ids  []job.ID
}

func (x nameIndex) hash(name ownedName) (bucket, tag uint16) {
	sum := maphash.Comparable(x.seed, name)
	return uint16(sum>>16) >> 2, uint16(sum) // Fewer buckets would be slow to search at ten million names.
}

// add does nothing for a job with no name.
func (x nameIndex) add(j *job.Job) {
	if j.Name != "" {
		x.put(x.hashed(j))
	}
}

type hashedName struct {
	bucket, tag uint16
	id          job.ID
}

func (x nameIndex) hashed(j *job.Job) hashedName {
	bucket, tag := x.hash(ownedName{j.User, j.Name})
	return hashedName{bucket, tag, j.ID}
}

func (x nameIndex) put(name hashedName) {
	b := cmp.Or(x.buckets[name.bucket], &nameBucket{})
	if len(b.ids) == cap(b.ids) {
		b.resize()
		x.buckets[name.bucket] = b
	}
	b.tags, b.ids = append(b.tags, name.tag), append(b.ids, name.id)
}

// load gives an add that leaves its work to another goroutine, since nearly every name misses the processor's cache.
// The index may not be used until finish has returned.
func (x nameIndex) load() (add func(*job.Job), finish func()) {
	const batchSize, batchesAhead = 4096, 8
	batches, done := make(chan []hashedName, batchesAhead), make(chan struct{})
	go func() {
		defer close(done)
		for batch := range batches {
			for _, name := range batch {
				x.put(name)
			}
		}
	}()
	var batch []hashedName
	add = func(j *job.Job) {
		if j.Name != "" {
			batch = append(batch, x.hashed(j))
		}
		if len(batch) == batchSize {
			batches <- batch
			batch = make([]hashedName, 0, batchSize)
		}
	}
	return add, func() {
		batches <- batch
		close(batches)
		<-done
	}
}

// resize leaves an eighth to spare. Buckets fill evenly, so doubling them would leave half of the index empty at times.
func (b *nameBucket) resize() {
	room := len(b.ids) + len(b.ids)/8 + 2
	b.tags, b.ids = append(make([]uint16, 0, room), b.tags...), append(make([]job.ID, 0, room), b.ids...)
}

func (x nameIndex) remove(j *job.Job) {
	if j.Name == "" {
		return
	}
	bucket, _ := x.hash(ownedName{j.User, j.Name})
	b := x.buckets[bucket]
	at, last := slices.Index(b.ids, j.ID), len(b.ids)-1
	b.tags[at], b.ids[at] = b.tags[last], b.ids[last]
	if b.tags, b.ids = b.tags[:last], b.ids[:last]; last == 0 {
		delete(x.buckets, bucket)
	} else if last < cap(b.ids)/4 {
		b.resize()
	}
}
