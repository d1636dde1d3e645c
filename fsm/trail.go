package fsm

import (
	"cmp"
	"slices"
	"time"

	"carillon/job"
)

// The trail is the record of changes. It is part of the state, so a change and its record are one commit, and
// the record is in every replica, snapshot and backup. History would not do: it may drop what does not fit.
//
// A change to a job holds the job as it was before. What it was afterwards is in the job's next change, or else
// in the catalog. So making a job, which is the commonest change, copies nothing, and the oldest changes can
// go without harm to the rest.

// The trail's bounds.
const (
	// TrailLife is how long a change is kept, unless room runs out.
	TrailLife = 400 * 24 * time.Hour
	// TrailRoom is in bytes. Past it, the fullest shelves lose their oldest changes, down to the level of the next.
	TrailRoom = 64 << 20
)

// section sorts a user's changes onto shelves, so that no flood of runs or edits pushes out a change of access.
type section uint8

const (
	sectionWork   section = iota // Jobs, folders and calendars.
	sectionAccess                // What only an owner or an administrator can change.
	sectionUse                   // Runs, tests and sessions.
	sections
)

func sectionOf(c *job.Change) section {
	switch c.Verb {
	case job.VerbRun, job.VerbReplay, job.VerbCancel, job.VerbTest, job.VerbSignIn, job.VerbSignOut, job.VerbBackUp:
		return sectionUse
	}
	switch c.Subject {
	case job.OfJob, job.OfFolder, job.OfCalendar:
		return sectionWork
	}
	return sectionAccess
}

type shelfID struct {
	Owner   job.UserID
	Section section
}

// shelf is one user's changes of one section, oldest first. It is only appended to or replaced, so whoever
// has taken a copy of the value can go on reading it without a lock.
type shelf struct {
	Changes []filed `cbor:"1,keyasint,omitzero" since:"2"`
	Bytes   int     `cbor:"2,keyasint,omitzero" since:"2"`
	// Dropped is the time of the newest change that went for room.
	Dropped int64 `cbor:"3,keyasint,omitzero" since:"2"`
	// Closed is the revision at which its user was deleted. Whoever gets the id next sees nothing up to there.
	Closed uint64 `cbor:"4,keyasint,omitzero" since:"2"`
}

// filed is a change as it is kept: encoded, but for what a search goes by.
type filed struct {
	Revision uint64     `cbor:"1,keyasint,omitzero" since:"2"`
	Time     int64      `cbor:"2,keyasint,omitzero" since:"2"`
	Author   job.UserID `cbor:"3,keyasint,omitzero" since:"2"`
	Job      job.ID     `cbor:"4,keyasint,omitzero" since:"2"`
	Change   []byte     `cbor:"5,keyasint,omitzero" since:"2"` // A job.Change.
	// Before is the job.Job that was changed or deleted, and Over its revision.
	Before []byte `cbor:"6,keyasint,omitzero" since:"2"`
	Over   uint64 `cbor:"7,keyasint,omitzero" since:"2"`
}

func (f *filed) size() int {
	const fixed = 96
	return fixed + len(f.Change) + len(f.Before)
}

// trailMarks is what is stored of the trail as a whole. Times are Unix seconds.
type trailMarks struct {
	Bytes int `cbor:"1,keyasint,omitzero" since:"2"`
	// Began is when the cluster left format version 1, which recorded no changes.
	Began int64 `cbor:"2,keyasint,omitzero" since:"2"`
	// Dropped stands in for that of shelves which lost all they had, and are forgotten.
	Dropped int64 `cbor:"3,keyasint,omitzero" since:"2"`
	Swept   int64 `cbor:"4,keyasint,omitzero" since:"2"`
}

func (st *step) shelve(id shelfID, f filed) {
	s := st.t.Trail[id]
	s.Changes, s.Bytes = append(s.Changes, f), s.Bytes+f.size()
	st.t.Trail[id] = s
	st.t.TrailMarks.Bytes += f.size()
}

// tidyTrail keeps the trail within its bounds. It walks the shelves once a day, or when a sixteenth of the room has been used.
func (st *step) tidyTrail() {
	const day = 24 * 60 * 60
	marks, now := &st.t.TrailMarks, st.second()
	if marks.Bytes > 0 && max(now-marks.Swept, marks.Swept-now) > day {
		// Going by the earlier of two sweeps, a clock that jumps ahead for less than a day erases nothing.
		oldest := min(now, marks.Swept) - int64(TrailLife.Seconds())
		st.cutShelves(func(f *filed, _ int) bool { return f.Time < oldest }, false)
		marks.Swept = now
	}
	if marks.Bytes > TrailRoom {
		level := st.levelFor(TrailRoom - TrailRoom/16)
		st.cutShelves(func(_ *filed, bytes int) bool { return bytes > level }, true)
	}
}

// levelFor is the most that each shelf may hold, if all together are to fit in room.
func (s *State) levelFor(room int) int {
	sizes := make([]int, 0, len(s.t.Trail))
	for _, shelf := range s.t.Trail {
		sizes = append(sizes, shelf.Bytes)
	}
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := room / (len(sizes) - i); size > share {
			return share
		}
		room -= size
	}
	return TrailRoom
}

// cutShelves drops each shelf's oldest change for as long as goes says so, given the bytes that the shelf still has.
// Shelves do not bear on each other, so their order does not matter.
func (st *step) cutShelves(goes func(oldest *filed, bytes int) bool, forRoom bool) {
	marks := &st.t.TrailMarks
	for id, s := range st.t.Trail {
		had := s.Bytes
		for ; len(s.Changes) > 0 && goes(&s.Changes[0], s.Bytes); s.Changes = s.Changes[1:] {
			if s.Bytes -= s.Changes[0].size(); forRoom {
				s.Dropped = max(s.Dropped, s.Changes[0].Time)
			}
		}
		marks.Bytes -= had - s.Bytes
		if len(s.Changes) == 0 {
			delete(st.t.Trail, id)
			if forRoom {
				marks.Dropped = max(marks.Dropped, s.Dropped)
			}
		} else if s.Bytes < had {
			s.Changes = slices.Clone(s.Changes) // Or the array would keep what was dropped.
			st.t.Trail[id] = s
		}
	}
}

// closeTrail is for a user who has been deleted. Administrators keep who did what, but the jobs' settings go.
func (st *step) closeTrail(user job.UserID) {
	for section := range sections {
		id := shelfID{user, section}
		s, ok := st.t.Trail[id]
		if !ok {
			continue
		}
		s.Changes, s.Closed = slices.Clone(s.Changes), st.t.Counters.Revision
		for i := range s.Changes {
			f := &s.Changes[i]
			s.Bytes -= len(f.Before)
			st.t.TrailMarks.Bytes -= len(f.Before)
			f.Before = nil
		}
		st.t.Trail[id] = s
	}
}

// before is the changes whose revisions are below the given one.
func (s shelf) before(revision uint64) []filed {
	n, _ := slices.BinarySearchFunc(s.Changes, revision, func(f filed, revision uint64) int { return cmp.Compare(f.Revision, revision) })
	return s.Changes[:n]
}

// open is the changes since the shelf was last closed.
func (s shelf) open() []filed { return s.Changes[len(s.before(s.Closed+1)):] }
