package cluster

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"carillon/fsm"
	"carillon/job"
)

func TestPlacementIsEvenAndMovesOnlyOneShare(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var owners [fsm.Shards]job.NodeID
	var members []job.NodeID
	for step := range 300 {
		changed := job.NodeID(fmt.Sprint("node", step))
		if len(members) > 1 && rng.IntN(50) < len(members) {
			i := rng.IntN(len(members))
			changed = members[i]
			members = slices.Delete(members, i, i+1)
		} else {
			members = append(members, changed)
		}
		for to, shards := range place(&owners, members) {
			for _, shard := range shards {
				if to != changed && owners[shard] != changed {
					t.Fatalf("step %d: shard %d moved from %s to %s for the sake of %s", step, shard, owners[shard], to, changed)
				}
				owners[shard] = to
			}
		}
		loads := map[job.NodeID]int{}
		for _, owner := range owners {
			loads[owner]++
		}
		sizes := slices.Collect(maps.Values(loads))
		if len(loads) != len(members) || slices.Max(sizes)-slices.Min(sizes) > 1 || len(place(&owners, members)) > 0 {
			t.Fatalf("step %d: %d members have the loads %v", step, len(members), loads)
		}
	}
	if len(place(&owners, nil)) > 0 {
		t.Fatal("shards moved with nobody to take them")
	}
}

func TestVotesSettleWithoutLosingTheMajority(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 20000 {
		servers := []server{{id: "leader", voter: true, healthy: true}}
		for i := range rng.IntN(8) {
			health := rng.IntN(5)
			servers = append(servers, server{id: job.NodeID(fmt.Sprint(i)), voter: rng.IntN(2) == 0, healthy: health > 1, lost: health == 0})
		}
		voters := func() int { return count(servers, func(e server) bool { return e.voter }) }
		tolerance := func() int {
			return count(servers, func(e server) bool { return e.voter && e.healthy }) - voters()/2 - 1
		}
		if tolerance() < 0 || voters() > maxVoters+1 {
			continue
		}
		start := slices.Clone(servers)
		for steps := 0; ; steps++ {
			before := tolerance()
			promote, demote := nextVoteChange(servers, "leader")
			if promote == "" && demote == "" {
				break
			}
			for i, e := range servers {
				servers[i].voter = e.id == promote || e.voter && e.id != demote
			}
			if steps > 20 || tolerance() < before || demote == "leader" {
				t.Fatalf("from %+v, step %d led to %+v", start, steps, servers)
			}
		}
		healthy := count(servers, func(e server) bool { return e.healthy })
		if voters()%2 == 0 || voters() > maxVoters || voters() < min(maxVoters, healthy-1) {
			t.Fatalf("from %+v it ended at %+v", start, servers)
		}
	}
}

func TestOneVoterCampaignsFirst(t *testing.T) {
	three := configuration{voters: []job.NodeID{"a", "b", "c"}}
	for name, c := range map[string]struct {
		reports reports
		first   job.NodeID
	}{
		"equal logs":       {reports{"b": {}, "c": {}}, "b"},
		"a longer log":     {reports{"b": {}, "c": {LastIndex: 1}}, "c"},
		"a later term":     {reports{"b": {LastIndex: 9}, "c": {LastTerm: 1}}, "c"},
		"a full disk":      {reports{"a": {Disk: "full", LastIndex: 1}, "b": {}, "c": {}}, "b"},
		"no majority":      {reports{"b": {}}, ""},
		"only one lost it": {reports{"b": {}, "c": {Leader: "a"}}, ""},
		"one has just won": {reports{"a": {Leader: "a"}, "b": {}, "c": {}}, ""},
	} {
		for id := range c.reports {
			if rank, wins := chances(id, three, c.reports); (wins && rank == 0) != (id == c.first) {
				t.Errorf("%s: %s has rank %d, and wins is %v", name, id, rank, wins)
			}
		}
	}
}

func TestSlowRoundTripsNeverMisjudgeAClock(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 3))
	for offset, want := range map[time.Duration]clockVerdict{
		0: clockRight, 300 * time.Millisecond: clockRight, -380 * time.Millisecond: clockRight,
		450 * time.Millisecond: clockWrong, -time.Hour: clockWrong,
	} {
		var c clockReading
		for i := range 1000 {
			scale := int64(time.Millisecond) << (i % 13)
			c.measure(offset-time.Duration(rng.Int64N(scale)), offset+time.Duration(rng.Int64N(scale)))
			if c.Verdict != want && (c.Verdict != clockUnknown || i > 1) {
				t.Fatalf("an offset of %v was read as %+v", offset, c)
			}
		}
	}
}
