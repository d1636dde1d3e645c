package service

import (
	"context"
	"maps"
	"sync"
	"time"

	"carillon/cluster"
	"carillon/fsm"
	"carillon/job"
)

// Each node remembers when it last saw a key, and a listing asks them all. So that a crash loses little, a node
// also commits what it remembers: a key's first use at once, and later ones about once an hour.

const (
	// keyUsesEvery is the least time between two commits for one key, in seconds.
	keyUsesEvery = 60 * 60
	// keyUsesBatch keeps one command well below the size of a Raft entry.
	keyUsesBatch = 10_000
	// keyUsesPatience bounds the wait of a listing for a node that is down.
	keyUsesPatience = time.Second
)

// lastUses has a Unix second for each of some keys.
type lastUses = map[job.KeyID]int64

// keyUses are the uses that this node has seen, and that may not be on record yet.
type keyUses struct {
	mu   sync.Mutex
	last lastUses
	// fresh gets a value when last gets a key.
	fresh chan struct{}
}

func newKeyUses() *keyUses { return &keyUses{last: lastUses{}, fresh: make(chan struct{}, 1)} }

func (u *keyUses) note(key job.Key) {
	if key.Session {
		return
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.last[key.ID] == 0 {
		select {
		case u.fresh <- struct{}{}:
		default:
		}
	}
	u.last[key.ID] = time.Now().Unix()
}

func (u *keyUses) all() lastUses {
	u.mu.Lock()
	defer u.mu.Unlock()
	return maps.Clone(u.last)
}

// forget drops a key, unless it has been used again since the given second.
func (u *keyUses) forget(key job.KeyID, last int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.last[key] == last {
		delete(u.last, key)
	}
}

// FreshKeyUses gets a value when there may be work for [Service.RecordKeyUses] that should not wait.
func (s *Service) FreshKeyUses() chan struct{} { return s.uses.fresh }

// RecordKeyUses commits the uses that are due, or for a node that is about to stop all of them. What it cannot
// commit is kept for the next call.
func (s *Service) RecordKeyUses(ctx context.Context, stopping bool) {
	op, now := fsm.NoteKeyUses{Last: lastUses{}}, time.Now().Unix()
	if !s.Ready() {
		return
	}
	for id, last := range s.uses.all() {
		var exists bool
		var stored fsm.KeyUse
		s.parts.Machine.Read(func(st *fsm.State) {
			_, exists = st.Key(id)
			stored, _ = st.KeyUse(id)
		})
		if !exists || last <= stored.Last {
			s.uses.forget(id, last)
		} else if (stopping || now-stored.Noted >= keyUsesEvery) && len(op.Last) < keyUsesBatch {
			op.Last[id] = last
		}
	}
	if len(op.Last) > 0 && s.parts.Machine.Permits(op) == nil {
		_, _ = s.propose(ctx, op)
	}
}

const askKeyUses cluster.Method[[]job.KeyID, lastUses] = "key-uses"

func (s *Service) localKeyUses(_ context.Context, keys []job.KeyID) (lastUses, error) {
	s.uses.mu.Lock()
	found := lastUses{}
	for _, id := range keys {
		found[id] = s.uses.last[id]
	}
	s.uses.mu.Unlock()
	// What this node has forgotten is in its state, which the asker's may not have caught up with.
	s.parts.Machine.Read(func(st *fsm.State) {
		for _, id := range keys {
			stored, _ := st.KeyUse(id)
			found[id] = max(found[id], stored.Last)
		}
	})
	return found, nil
}

// addLastUses calls a key unused only if it has been on record since it was made, and every member agrees.
func (s *Service) addLastUses(ctx context.Context, keys []Key) {
	ids := make([]job.KeyID, len(keys))
	for i, key := range keys {
		ids[i] = key.ID
	}
	ctx, cancel := context.WithTimeout(ctx, keyUsesPatience)
	defer cancel()
	members := fsm.Get(s.parts.Machine, (*fsm.State).Members)
	answers := make([]lastUses, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { answers[i], _ = askKeyUses.Call(ctx, s.parts.Cluster, m.ID, ids) })
	}
	asking.Wait()
	s.parts.Machine.Read(func(st *fsm.State) {
		for i, id := range ids {
			stored, complete := st.KeyUse(id)
			last := stored.Last
			for _, answer := range answers {
				last, complete = max(last, answer[id]), complete && answer != nil
			}
			if last != 0 || complete {
				keys[i].LastUsed = &last
			}
		}
	})
}
