package fsm

import (
	"bytes"
	"math"

	"carillon/job"
)

// JobAt finds one of a user's jobs as it was at a revision, or for the revision that deleted it, as it was until
// then. It also gives the job's entry as it is now. The job is nil if the trail does not have it.
func (m *Machine) JobAt(user job.UserID, id job.ID, revision uint64) (then *job.Job, now Entry, err error) {
	var work shelf
	m.Read(func(s *State) { work, now = s.workOf(user), s.Job(id) })
	if now.Exists() && now.Job.User == user && now.Revision == revision {
		return now.Job, now, nil
	}
	// The change that was made over a revision comes later than the one that made it, and so is met first.
	for f := range work.newestFirst(work.Closed, math.MaxUint64) {
		if f.Job == id && (f.Over == revision || f.Revision == revision) && len(f.Before) > 0 {
			then, err = version{encoded: f.Before}.job()
			break
		}
	}
	return then, now, err
}

// workOf is the changes to a user's jobs, folders and calendars.
func (s *State) workOf(user job.UserID) shelf { return s.t.Trail[shelfID{user, sectionWork}] }

func (m *Machine) workOf(user job.UserID) shelf {
	return Get(m, func(s *State) shelf { return s.workOf(user) })
}

// lastChangeTo finds the newest change to one job.
func (s shelf) lastChangeTo(id job.ID) (filed, bool) {
	for f := range s.newestFirst(s.Closed, math.MaxUint64) {
		if f.Job == id {
			return f, true
		}
	}
	return filed{}, false
}

func (s shelf) knows(id job.ID) bool {
	_, known := s.lastChangeTo(id)
	return known
}

// HasHad reports whether the trail knows the id as that of one of the user's jobs.
func (m *Machine) HasHad(user job.UserID, id job.ID) bool { return m.workOf(user).knows(id) }

// DeletedJob gives a job that the user no longer has as it was when it was deleted, or nil if the trail does not have it.
func (m *Machine) DeletedJob(user job.UserID, id job.ID) (*job.Job, error) {
	f, _ := m.workOf(user).lastChangeTo(id)
	return version{encoded: f.Before}.job()
}

// NameNow is the present name of the user's job that had a name at a revision. It is that same name if the job
// has been deleted since, or has none now.
func (m *Machine) NameNow(user job.UserID, name string, revision uint64) (string, error) {
	text := []byte(name)
	// Names are unique, so the first later change that found a job under the name is one to that job.
	for f := range m.workOf(user).oldestFirst() {
		if f.Revision <= revision || !bytes.Contains(f.Before, text) {
			continue
		}
		before, err := version{encoded: f.Before}.job()
		if err != nil {
			return "", err
		}
		if before.Name != name {
			continue
		}
		if e := Get(m, func(s *State) Entry { return s.Job(f.Job) }); e.Exists() && e.Job.User == user && e.Job.Name != "" {
			return e.Job.Name, nil
		}
		break
	}
	return name, nil
}
