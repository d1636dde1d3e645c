package fetcher

import (
	"container/heap"

	"carillon/job"
)

const (
	// A user may hold shareFactor times as many slots as are free. One user alone can thus take
	// nine tenths, a second nine tenths of the rest, and a user who holds none can take the last.
	shareFactor = 9
	// earlyLimit bounds the connections made ahead, and so the memory that waits with them.
	earlyLimit = 16_000
	// One slot in keptShare may go to kept connections, so those never make a call wait for good.
	keptShare = 4
)

// slots shares out the descriptors. A call holds one slot from its look-up to its end, and never
// has more than one socket at a time. It is guarded by Fetcher.mu.
type slots struct {
	capacity int
	open     int
	early    int // Held by calls that connected ahead and still wait for their time or for Start.
	kept     int // Held by destinations' connections, and not by a call.
	keptFor  map[job.UserID]int
	users    map[job.UserID]*share
	turns    turns        // Users with waiting calls.
	capped   fifo[*share] // Such users who were at their limit when their turn came.
	clock    uint64
}

// share is one user's part in the slots.
type share struct {
	user    job.UserID
	held    int
	waiting fifo[*call] // May hold calls that have since left the queued stage.
	// While there are waiting calls, the user is in turns or else in capped.
	inTurns, inCapped bool
	priority          int8
	since             uint64
}

// maxEarly leaves some slots to calls that are due, which must not wait for ones that are not.
func (s *slots) maxEarly() int { return min(s.capacity*shareFactor/(shareFactor+1), earlyLimit) }

func (s *slots) fits(u *share) bool { return u.held < shareFactor*(s.capacity-s.open) }

func (s *slots) hasTurn() bool { return len(s.turns) > 0 && s.open < s.capacity }

func (s *slots) shareOf(c *call) *share {
	id := c.task.Job.User
	if s.users[id] == nil {
		s.users[id] = &share{user: id}
	}
	return s.users[id]
}

// enqueue puts a due call in line.
func (s *slots) enqueue(c *call) {
	u := s.shareOf(c)
	u.waiting.push(c)
	for u.waiting.items[0].stage != queued { // Withdrawn calls must not pile up while the user is capped.
		u.waiting.pop()
	}
	s.review(u)
}

// admit gives a slot to the next call in line, if there is one for it.
func (s *slots) admit() *call {
	for s.hasTurn() {
		u := heap.Pop(&s.turns).(*share)
		u.inTurns = false
		if !s.fits(u) {
			s.review(u)
			continue
		}
		c := u.waiting.pop()
		if c.stage != queued {
			s.review(u)
			continue
		}
		s.take(c, u)
		s.review(u)
		return c
	}
	return nil
}

// admitEarly gives a slot to a call that is not due yet, if one can be spared.
func (s *slots) admitEarly(c *call) bool {
	u := s.shareOf(c)
	if s.early < s.maxEarly() && s.fits(u) {
		s.take(c, u)
		c.early = true
		s.early++
	}
	s.review(u)
	return c.early
}

func (s *slots) take(c *call, u *share) {
	c.slot = u
	u.held++
	s.open++
}

// settle stops counting the call's slot as taken early.
func (s *slots) settle(c *call) {
	if c.early {
		c.early = false
		s.early--
	}
}

func (s *slots) release(c *call) {
	s.settle(c)
	u := c.slot
	c.slot = nil
	u.held--
	s.open--
	s.review(u)
	s.reviewCapped()
}

// reviewCapped follows the freeing of a slot, which raises everyone's limit. Looking at one user each time keeps it cheap.
func (s *slots) reviewCapped() {
	if s.capped.len() > 0 {
		other := s.capped.pop()
		other.inCapped = false
		s.review(other)
	}
}

// keep takes a slot for a connection that no call holds, if one can be spared. A user may have as many of
// those as are left for others.
func (s *slots) keep(user job.UserID) bool {
	if s.open >= s.capacity || s.keptFor[user] >= s.capacity/keptShare-s.kept {
		return false
	}
	s.open++
	s.kept++
	s.keptFor[user]++
	return true
}

func (s *slots) unkeep(user job.UserID) {
	s.open--
	s.kept--
	if s.keptFor[user]--; s.keptFor[user] == 0 {
		delete(s.keptFor, user)
	}
	s.reviewCapped()
}

// review files a user where it now belongs, or forgets it.
func (s *slots) review(u *share) {
	switch {
	case u.waiting.len() == 0:
		if u.held == 0 && !u.inCapped {
			delete(s.users, u.user)
		}
	case u.inTurns:
	case u.held == 0 || s.fits(u):
		s.clock++
		u.inTurns, u.since, u.priority = true, s.clock, u.waiting.items[0].task.Limits.Priority
		heap.Push(&s.turns, u)
	case !u.inCapped:
		u.inCapped = true
		s.capped.push(u)
	}
}

// turns is a heap of users: by priority, and then round-robin.
type turns []*share

func (t turns) Len() int      { return len(t) }
func (t turns) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *turns) Push(u any)   { *t = append(*t, u.(*share)) }

func (t turns) Less(i, j int) bool {
	if t[i].priority != t[j].priority {
		return t[i].priority > t[j].priority
	}
	return t[i].since < t[j].since
}

func (t *turns) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
