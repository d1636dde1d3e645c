package fsm

import (
	"bytes"
	"slices"

	"carillon/job"
)

// JobAt finds one of a user's jobs as it was at a revision, or for the revision that deleted it, as it was until
// then. It also gives the job's entry as it is now. The job is nil if the trail does not have it.
func (m *Machine) JobAt(user job.UserID, id job.ID, revision uint64) (then *job.Job, now Entry, err error) {
	var changes []filed
	m.Read(func(s *State) { changes, now = s.workOf(user), s.Job(id) })
	if now.Exists() && now.Job.User == user && now.Revision == revision {
		return now.Job, now, nil
	}
	// The change that was made over a revision comes later than the one that made it, and so is met first.
	for i := range slices.Backward(changes) {
		if f := &changes[i]; f.Job == id && (f.Over == revision || f.Revision == revision) && f.Before != nil {
			then, err = version{encoded: f.Before}.job()
			break
		}
	}
	return then, now, err
}

// workOf is the changes to a user's jobs, folders and calendars, oldest first. They can be read without the lock.
func (s *State) workOf(user job.UserID) []filed { return s.t.Trail[shelfID{user, sectionWork}].open() }

func (m *Machine) workOf(user job.UserID) []filed {
	return Get(m, func(s *State) []filed { return s.workOf(user) })
}

// lastChangeTo finds the newest of the changes that is to one job, or nil.
func lastChangeTo(id job.ID, changes []filed) *filed {
	for i := range slices.Backward(changes) {
		if changes[i].Job == id {
			return &changes[i]
		}
	}
	return nil
}

// HasHad reports whether the trail knows the id as that of one of the user's jobs.
func (m *Machine) HasHad(user job.UserID, id job.ID) bool {
	return lastChangeTo(id, m.workOf(user)) != nil
}

// DeletedJob gives a job that the user no longer has as it was when it was deleted, or nil if the trail does not have it.
func (m *Machine) DeletedJob(user job.UserID, id job.ID) (*job.Job, error) {
	if f := lastChangeTo(id, m.workOf(user)); f != nil {
		return version{encoded: f.Before}.job()
	}
	return nil, nil
}

// NameNow is the present name of the user's job that had a name at a revision. It is that same name if the job
// has been deleted since, or has none now.
func (m *Machine) NameNow(user job.UserID, name string, revision uint64) (string, error) {
	changes, text := m.workOf(user), []byte(name)
	// Names are unique, so the first later change that found a job under the name is one to that job.
	for i := range changes {
		f := &changes[i]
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
