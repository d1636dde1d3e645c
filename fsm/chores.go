package fsm

import (
	"maps"
	"slices"

	"carillon/job"
)

const (
	// choreStep is how many jobs one command looks at. No claim is applied meanwhile.
	choreStep = 1000
	// maxChores bounds the chores that one user can have waiting.
	maxChores = 32
)

// chore is a change to all of one user's jobs that is under way. A user's chores are done in order, a
// step for each command, and are stored so that they outlast the node that was asked.
type chore struct {
	Change ChangeUserJobs `cbor:"1,keyasint,omitzero"`
	Delete bool           `cbor:"2,keyasint,omitzero"`
	// Asked is the revision counter when it was asked for. A job that was made later is left alone.
	Asked uint64 `cbor:"3,keyasint,omitzero"`
	// After is the last job that was looked at.
	After  job.ID     `cbor:"4,keyasint,omitzero"`
	Author job.Author `cbor:"5,keyasint,omitzero"`
	// Timers is set once the jobs are done, and the timers have their turn.
	Timers bool `cbor:"6,keyasint,omitzero"`
}

// UsersWithChores lists the users for whom a Proceed is needed, by id.
func (s *State) UsersWithChores() []job.UserID { return slices.Sorted(maps.Keys(s.t.Chores)) }

func (s *State) admitChore(user job.UserID) *job.Error {
	if len(s.t.Chores[user]) >= maxChores {
		return job.Errorf(job.CodeLimit, "%d changes to all of this user's jobs are already under way", maxChores)
	}
	return nil
}

// startChore puts c in line and takes a step, which for most users is the only one.
func (st *step) startChore(user job.UserID, c chore) Reply {
	c.Asked, c.After, c.Author = st.t.Counters.Revision, FromStart, st.author
	st.t.Chores[user] = append(slices.Clip(st.t.Chores[user]), c)
	return Proceed{User: user}.apply(st)
}

// Proceed takes the next step of a user's chores, if there is one. Any node may send it at any time.
type Proceed struct {
	User job.UserID `cbor:"1,keyasint,omitzero"`
}

func (Proceed) kind() Kind { return kindProceed }

func (op Proceed) apply(st *step) Reply {
	chores := slices.Clone(st.t.Chores[op.User])
	if len(chores) == 0 {
		return Reply{}
	}
	c := &chores[0]
	defer st.actAs(c.Author)()
	entries, more := st.nextStep(op.User, c)
	for _, e := range entries {
		c.After = e.Job.ID
		switch {
		case e.Born > c.Asked:
		case c.Delete && c.Timers:
			st.dropTimer(e)
		case c.Delete:
			st.erase(e) // The user's deletion is on the trail, which keeps none of their jobs.
		default:
			c.Change.applyTo(st, e)
		}
	}
	switch {
	case more:
	case !c.Timers && c.Change.Move == nil && st.TimerCounts(op.User).All > 0: // A timer whose folder is gone is as one in none.
		c.Timers, c.After = true, FromStart
	default:
		chores = chores[1:]
	}
	setList(st.t.Chores, op.User, chores)
	if len(chores) > 0 {
		return Reply{Unfinished: op.User}
	}
	return Reply{}
}

// nextStep lists the jobs that one command may look at. Format version 1 cannot store a chore, so there it is all.
func (s *State) nextStep(user job.UserID, c *chore) (entries []*entry, more bool) {
	switch {
	case c.Timers:
		return firstOf(s.timersOf(user, c.After), choreStep)
	case s.Version() >= 2:
		return firstOf(s.entriesOf(user, c.After), choreStep)
	}
	return slices.Collect(s.entriesOf(user, c.After)), false
}
