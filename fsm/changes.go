package fsm

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"

	"carillon/codec"
	"carillon/job"
)

// ChangeQuery picks changes from the trail. A zero field picks all.
type ChangeQuery struct {
	// Owner is whose changes they are, unless Everyone is set. Everyone takes in deleted users too.
	Owner    job.UserID
	Everyone bool
	// Job picks the changes to one job's settings, and leaves out what was done with it.
	Job     job.ID
	Subject job.Subject
	Name    string
	Author  job.UserID
	Within  job.Interval
	// Before is the revision at which the page before ended.
	Before uint64
	Limit  int
}

// Change is a change with, if it was to a job's settings, the job on either side. A job that was not there is nil.
type Change struct {
	job.Change
	// Previous is the revision of Before.
	Previous      uint64
	Before, After *job.Job
}

// ChangePage is some changes, newest first.
type ChangePage struct {
	Changes []Change
	// Next is the Before of the next page, or 0 if this is the last.
	Next uint64
	// Began is when the cluster began to record changes, if it is older than that. Dropped is the time of the newest change that
	// the query might have found, had it not gone for room. Both are Unix seconds, or 0.
	Began, Dropped int64
}

// match is a change that was found, with where it is.
type match struct {
	shelf shelfID
	filed
	change job.Change
}

// Changes searches the trail. It holds up commands only for a moment, however long the trail is.
func (m *Machine) Changes(q ChangeQuery) (page ChangePage, err error) {
	var shelves map[shelfID]shelf
	m.Read(func(s *State) {
		shelves, page.Began, page.Dropped = s.shelvesFor(&q), s.t.TrailMarks.Began, s.t.TrailMarks.Dropped
	})
	var matches []match
	for id, s := range shelves {
		page.Dropped = max(page.Dropped, s.Dropped)
		if matches, err = q.search(id, s, matches); err != nil {
			return page, err
		}
	}
	if len(matches) > q.Limit {
		matches, page.Next = matches[:q.Limit], matches[q.Limit-1].Revision
	}
	page.Changes, err = m.withJobs(matches)
	return page, err
}

func (s *State) shelvesFor(q *ChangeQuery) map[shelfID]shelf {
	shelves := map[shelfID]shelf{}
	take := func(id shelfID) {
		if q.reaches(id.Section) {
			shelves[id] = s.t.Trail[id]
		}
	}
	if q.Everyone {
		for id := range s.t.Trail {
			take(id)
		}
		return shelves
	}
	for section := range sections {
		take(shelfID{q.Owner, section})
	}
	return shelves
}

// reaches reports whether a section can hold what the query is after.
func (q *ChangeQuery) reaches(s section) bool {
	switch {
	case q.Job != 0:
		return s == sectionWork
	case q.Subject == "" || s == sectionUse:
		return true
	}
	return s == sectionOf(&job.Change{Subject: q.Subject})
}

// search merges one shelf's matches into the newest so far, and keeps one more than the limit.
func (q *ChangeQuery) search(id shelfID, s shelf, newest []match) ([]match, error) {
	after, name, subject := s.Closed, []byte(q.Name), []byte(q.Subject)
	if q.Everyone {
		after = 0
	}
	for f := range s.newestFirst(after, cmp.Or(q.Before, math.MaxUint64)) {
		if len(newest) > q.Limit && f.Revision < newest[q.Limit].Revision {
			break
		}
		// Decoding is the slow part, and a change that has a text holds its bytes.
		if q.Job != 0 && f.Job != q.Job || q.Author != 0 && f.Author != q.Author || f.Time < q.Within.Since || f.Time > q.Within.Last() ||
			!bytes.Contains(f.Change, name) || !bytes.Contains(f.Change, subject) {
			continue
		}
		c := job.Change{Revision: f.Revision, Time: f.Time, Owner: id.Owner, Job: f.Job}
		if err := codec.Decode(f.Change, &c); err != nil {
			return nil, fmt.Errorf("reading change %d: %w", f.Revision, err)
		}
		if cmp.Or(q.Name, c.Name) == c.Name && cmp.Or(q.Subject, c.Subject) == c.Subject {
			at, _ := slices.BinarySearchFunc(newest, f.Revision, func(m match, revision uint64) int { return cmp.Compare(revision, m.Revision) })
			newest = slices.Insert(newest, at, match{id, f, c})
			newest = newest[:min(len(newest), q.Limit+1)]
		}
	}
	return newest, nil
}

// lineage is some jobs of one shelf, which are followed back from the present as far as a revision.
type lineage struct {
	shelf  shelf
	jobs   map[job.ID]version
	oldest uint64
}

// version is a job that is either in the catalog or encoded in a change. Neither is set if it was not there.
type version struct {
	live    *job.Job
	encoded []byte
}

func (v version) job() (*job.Job, error) {
	if len(v.encoded) == 0 {
		return v.live, nil
	}
	j := new(job.Job)
	return j, codec.Decode(v.encoded, j)
}

// walkBack undoes one change after another, and fills in what each of the wanted revisions left.
func (l *lineage) walkBack(wanted map[uint64]version) {
	for f := range l.shelf.newestFirst(l.oldest-1, math.MaxUint64) {
		if left, followed := l.jobs[f.Job]; followed {
			if _, ok := wanted[f.Revision]; ok {
				wanted[f.Revision] = left
			}
			l.jobs[f.Job] = version{encoded: f.Before}
		}
	}
}

// withJobs adds the jobs' settings to the matches, which are newest first.
func (m *Machine) withJobs(matches []match) ([]Change, error) {
	ofSettings := func(found match) bool { return found.Job != 0 && found.shelf.Section == sectionWork }
	lineages, left := map[shelfID]*lineage{}, map[uint64]version{}
	m.Read(func(s *State) { // The shelves are taken again, since they must be of one moment with the catalog.
		for _, found := range matches {
			if !ofSettings(found) {
				continue
			}
			if lineages[found.shelf] == nil {
				lineages[found.shelf] = &lineage{shelf: s.t.Trail[found.shelf], jobs: map[job.ID]version{}}
			}
			var now version
			if e := s.entry(found.Job); e != nil && e.Job.User == found.shelf.Owner {
				now.live = e.Job
			}
			l := lineages[found.shelf]
			l.jobs[found.Job], l.oldest, left[found.Revision] = now, found.Revision, version{}
		}
	})
	for _, l := range lineages {
		l.walkBack(left)
	}
	changes := make([]Change, len(matches))
	for i, found := range matches {
		c := &changes[i]
		if c.Change, c.Previous = found.change, found.Over; !ofSettings(found) {
			continue
		}
		var beforeErr, afterErr error
		c.Before, beforeErr = version{encoded: found.Before}.job()
		c.After, afterErr = left[found.Revision].job()
		if err := job.First(beforeErr, afterErr); err != nil {
			return nil, fmt.Errorf("reading the job of change %d: %w", found.Revision, err)
		}
	}
	return changes, nil
}
