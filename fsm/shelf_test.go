package fsm

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"carillon/codec"
	"carillon/job"
)

func TestTheLayoutOfAFiledChangeIsFixed(t *testing.T) {
	f := filed{Revision: 300, Time: 1_800_000_000, Author: 7, Job: -2, Over: 1, Change: []byte("ab"), Before: []byte("c")}
	if got := hex.EncodeToString(f.appendTo(nil)); got != "d80480c8ceb40d0e03020402616263" {
		t.Errorf("it is stored as %s", got)
	}
}

func TestAShelfIsAListOfChangesThatCopiesDoNotShare(t *testing.T) {
	same := func(a, b filed) bool { return bytes.Equal(a.appendTo(nil), b.appendTo(nil)) }
	random := rand.New(rand.NewPCG(1, 0))
	var s shelf
	var model []filed
	for revision := uint64(1); revision < 1500; revision++ {
		earlier, earlierModel := s, model
		f := filed{Revision: revision, Time: random.Int64(), Job: job.ID(random.Uint64()), Before: make([]byte, random.IntN(2000))}
		s.add(f)
		model = append(model, f)
		if random.IntN(200) == 0 {
			n, cut := random.IntN(len(model)+1), 0
			for _, f := range model[:n] {
				cut += len(f.appendTo(nil))
			}
			s.dropOldest(cut)
			model = model[n:]
		}
		if revision%20 != 0 {
			continue
		}
		after, before := random.Uint64N(revision), random.Uint64N(revision+9)
		between := without(model, func(f filed) bool { return f.Revision <= after || f.Revision >= before })
		slices.Reverse(between)
		if !slices.EqualFunc(slices.Collect(s.oldestFirst()), model, same) || !slices.EqualFunc(slices.Collect(s.newestFirst(after, before)), between, same) {
			t.Fatalf("at revision %d, the shelf differs from its model", revision)
		}
		if !slices.EqualFunc(slices.Collect(earlier.oldestFirst()), earlierModel, same) {
			t.Fatalf("revision %d changed a copy", revision)
		}
	}
}

func TestShelvesOfAnySizeTakeAFractionOfTheirBytes(t *testing.T) {
	author := job.Author{Via: job.ViaAPI, User: job.OwnIDs + 7, Name: "billing", Key: 12, KeyTitle: "deploy"}
	for _, changes := range []int{50, 500, 50_000} {
		var s shelf
		for i := range changes {
			c := job.Change{Verb: job.VerbCreate, Subject: job.OfJob, Name: fmt.Sprint("invoice-", i*7919), Author: author}
			s.add(filed{Revision: uint64(i * 20_011), Time: 1_800_000_000 + int64(i), Author: author.User, Job: job.OwnIDs + job.ID(i*20_011), Change: codec.Encode(&c)})
		}
		held := cap(s.last)
		for _, page := range s.full {
			held += cap(page.compressed)
		}
		if t.Logf("%d changes of %d bytes take %d", changes, s.Bytes, held); held > s.Bytes*6/10 {
			t.Fail()
		}
	}
}
