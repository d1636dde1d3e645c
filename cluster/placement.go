package cluster

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"carillon/fsm"
	"carillon/job"
)

// place spreads the shards over members, and returns the moves that this takes, by new owner.
//
// It is rendezvous hashing with bounded loads: a shard that needs an owner goes to the member that it
// hashes highest with, among those that have room. Loads differ by at most one, and a shard leaves an
// owner that is still a member only if that owner has more than its share.
func place(owners *[fsm.Shards]job.NodeID, members []job.NodeID) map[job.NodeID][]int {
	if len(members) == 0 {
		return nil
	}
	held := map[job.NodeID][]int{}
	var loose []int
	for shard, owner := range owners {
		if slices.Contains(members, owner) {
			held[owner] = append(held[owner], shard)
		} else {
			loose = append(loose, shard)
		}
	}
	// Where the shards do not divide evenly, the members that hold the most now get one more, so fewer move.
	members = slices.SortedFunc(slices.Values(members), func(a, b job.NodeID) int {
		return cmp.Or(cmp.Compare(len(held[b]), len(held[a])), cmp.Compare(a, b))
	})
	room := map[job.NodeID]int{}
	for i, id := range members {
		share, shards := fsm.Shards/len(members), held[id]
		if i < fsm.Shards%len(members) {
			share++
		}
		room[id] = share - len(shards)
		if room[id] < 0 {
			slices.SortFunc(shards, func(a, b int) int { return cmp.Compare(affinity(id, b), affinity(id, a)) })
			loose = append(loose, shards[share:]...)
		}
	}
	moves := map[job.NodeID][]int{}
	for _, shard := range loose {
		members = slices.DeleteFunc(members, func(id job.NodeID) bool { return room[id] <= 0 })
		best := slices.MaxFunc(members, func(a, b job.NodeID) int { return cmp.Compare(affinity(a, shard), affinity(b, shard)) })
		room[best]--
		moves[best] = append(moves[best], shard)
	}
	return moves
}

func affinity(id job.NodeID, shard int) uint64 {
	return xxhash.Sum64String(string(id) + "/" + strconv.Itoa(shard))
}
