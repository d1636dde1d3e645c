package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/google/btree"

	"carillon/job"
)

// State is everything that the cluster agrees on.
type State struct {
	t    tables
	jobs [Shards]*btree.BTreeG[slot]

	// The rest is derived, and so is left out of snapshots.
	byUser    *btree.BTreeG[ownedID]
	byName    map[ownedName]job.ID
	jobCount  map[job.UserID]int
	busy      map[job.ID]Activity
	keyByHash map[[32]byte]job.KeyID
}

// tables is the stored state but for the jobs, which are too many to copy for a snapshot.
// A value in one of these maps is replaced, never changed in place.
type tables struct {
	Counters counters                     `cbor:"1,keyasint,omitzero"`
	Cluster  roster                       `cbor:"2,keyasint,omitzero"`
	Sessions map[ProcessID]*session       `cbor:"3,keyasint"`
	Flights  map[job.RunID]*Flight        `cbor:"4,keyasint"`
	Holders  map[job.ID][]job.NodeID      `cbor:"5,keyasint"`
	Users    map[job.UserID]job.User      `cbor:"6,keyasint"`
	Keys     map[job.KeyID]job.Key        `cbor:"7,keyasint"`
	Groups   map[job.GroupID]job.Group    `cbor:"8,keyasint"`
	Folders  map[job.UserID][]job.Folder  `cbor:"9,keyasint"`
	Channels map[job.UserID][]job.Channel `cbor:"10,keyasint"`
	Outbox   map[Address]*Mailbox         `cbor:"11,keyasint"`
	Site     bool                         `cbor:"12,keyasint,omitzero"`
}

// counters holds the last value handed out of each series.
type counters struct {
	Revision uint64        `cbor:"1,keyasint,omitzero"`
	Record   uint64        `cbor:"2,keyasint,omitzero"`
	Command  uint64        `cbor:"3,keyasint,omitzero"`
	Run      job.RunID     `cbor:"4,keyasint,omitzero"`
	Alert    int64         `cbor:"5,keyasint,omitzero"`
	Job      job.ID        `cbor:"6,keyasint,omitzero"`
	User     job.UserID    `cbor:"7,keyasint,omitzero"`
	Group    job.GroupID   `cbor:"8,keyasint,omitzero"`
	Folder   job.FolderID  `cbor:"9,keyasint,omitzero"`
	Key      job.KeyID     `cbor:"10,keyasint,omitzero"`
	Channel  job.ChannelID `cbor:"11,keyasint,omitzero"`
	// Claimed is the latest planned time of a recent claim, in Unix seconds.
	Claimed int64 `cbor:"12,keyasint,omitzero"`
}

func next[T ~int32 | ~int64 | ~uint64](counter *T) T {
	*counter++
	return *counter
}

// nextFree is next for ids that a Thrift client may also have picked.
func nextFree[T ~int64](counter *T, taken func(T) bool) T {
	for taken(next(counter)) {
		continue
	}
	return *counter
}

const treeDegree = 32

func newState() *State {
	return stateOf(tables{
		Counters: counters{Job: job.OwnIDs, User: job.OwnIDs, Group: job.OwnIDs, Folder: job.OwnFolderIDs},
		Cluster:  newRoster(),
		Sessions: map[ProcessID]*session{},
		Flights:  map[job.RunID]*Flight{},
		Holders:  map[job.ID][]job.NodeID{},
		Users:    map[job.UserID]job.User{},
		Keys:     map[job.KeyID]job.Key{},
		Folders:  map[job.UserID][]job.Folder{},
		Channels: map[job.UserID][]job.Channel{},
		Outbox:   map[Address]*Mailbox{},
		Groups: map[job.GroupID]job.Group{
			job.ChronosGroup:  {ID: job.ChronosGroup, Title: "chronos", Limits: job.ChronosLimits()},
			job.StandardGroup: {ID: job.StandardGroup, Title: "standard", Limits: job.StandardLimits()},
		},
	})
}

// stateOf builds a State, without jobs so far, around t.
func stateOf(t tables) *State {
	s := &State{
		t:         t,
		byUser:    btree.NewG(treeDegree, ownedID.less),
		byName:    map[ownedName]job.ID{},
		jobCount:  map[job.UserID]int{},
		busy:      map[job.ID]Activity{},
		keyByHash: map[[32]byte]job.KeyID{},
	}
	spare := btree.NewFreeListG[slot](btree.DefaultFreeListSize)
	for shard := range s.jobs {
		s.jobs[shard] = btree.NewWithFreeListG(treeDegree, slot.less, spare)
	}
	for _, f := range t.Flights {
		s.countFlight(f, 1)
	}
	for _, key := range t.Keys {
		s.keyByHash[key.Hash] = key.ID
	}
	return s
}

// clone copies t deeply enough that later commands leave the copy alone.
func (t tables) clone() tables {
	t.Cluster = t.Cluster.clone()
	t.Sessions = maps.Clone(t.Sessions)
	for process, s := range t.Sessions {
		t.Sessions[process] = s.clone()
	}
	t.Flights = maps.Clone(t.Flights)
	t.Holders = maps.Clone(t.Holders)
	t.Users = maps.Clone(t.Users)
	t.Keys = maps.Clone(t.Keys)
	t.Groups = maps.Clone(t.Groups)
	t.Folders = maps.Clone(t.Folders)
	t.Channels = maps.Clone(t.Channels)
	t.Outbox = maps.Clone(t.Outbox)
	return t
}

// LastRecord is the Seq of the newest record for history.
func (s *State) LastRecord() uint64 { return s.t.Counters.Record }

// sorted lists a map's values by key. A command must never act in a map's own order, which is random.
func sorted[K cmp.Ordered, V any](m map[K]V) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// without returns a copy of list that lacks the matching items.
func without[T any](list []T, match func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), match)
}

// setList stores list under key, or removes the key if the list is empty.
func setList[K comparable, V any](m map[K][]V, key K, list []V) {
	if len(list) == 0 {
		delete(m, key)
	} else {
		m[key] = list
	}
}
