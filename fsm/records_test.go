package fsm

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"carillon/job"
)

func contentOf(r *records) map[job.ID]string {
	content := map[job.ID]string{}
	for b := range r.blocksFrom(FromStart) {
		maps.Insert(content, b.all)
	}
	return content
}

func TestRecordsActAsAMapWhoseCopiesStayAsTheyWere(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	r, want := newRecords(), map[job.ID]string{}
	for round := range 200 {
		frozen, was := r.freeze(), maps.Clone(want)
		for range random.IntN(300) {
			id, size := job.ID(1+random.IntN(3*blockSize)), []int{1, 130, joinBelow - 1, joinBelow}[random.IntN(4)]
			want[id] = strings.Repeat(string(rune('a'+random.IntN(26))), size)
			if random.IntN(10) < round%11 {
				delete(want, id)
			}
			if r.put(id, want[id]); r.get(id) != want[id] {
				t.Fatalf("record %d is not as it was put", id)
			}
		}
		if !maps.Equal(contentOf(&r), want) || r.count != len(want) || !maps.Equal(contentOf(&frozen), was) {
			t.Fatalf("in round %d the records or their copy differ from a map", round)
		}
		for b := range r.blocksFrom(FromStart) {
			saved := b.joined().copyFor(0)
			restored := saved.sharedWith(frozen.block(b.First))
			if !saved.sound() || !reflect.DeepEqual(restored.joined().copyFor(0), saved) || !maps.Equal(maps.Collect(restored.all), maps.Collect(b.all)) {
				t.Fatalf("in round %d block %d does not come through a snapshot", round, b.First)
			}
			if b.outdated.len()*4 > b.InJoined.len() {
				t.Fatalf("in round %d over a quarter of block %d is waste", round, b.First)
			}
		}
		if !maps.Equal(contentOf(&frozen), was) {
			t.Fatalf("in round %d sharing has changed the copy", round)
		}
	}
}
