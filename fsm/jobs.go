package fsm

import (
	"slices"

	"carillon/job"
)

// Put is one job to store.
type Put struct {
	// Job must be valid. With an ID of 0 it gets a new one.
	Job *job.Job `cbor:"1,keyasint,omitzero"`
	// Over is the revision that the change was made to, or 0 for a job that is new.
	Over uint64 `cbor:"2,keyasint,omitzero"`
}

// PutJobs stores all the jobs or none, and zeroes their fail counters. The reply has their ids.
// It answers CodeConflict with no field if one of them has changed since the sender read it.
type PutJobs struct {
	Puts []Put `cbor:"1,keyasint,omitzero"`
}

func (PutJobs) kind() Kind { return kindPutJobs }

func (op PutJobs) apply(st *step) Reply {
	if err := st.Admit(op.Puts, 0); err != nil {
		return Reply{Err: err}
	}
	ids := make([]int64, len(op.Puts))
	for i, put := range op.Puts {
		j := put.Job
		if j.ID == 0 {
			j.ID = nextFree(&st.t.Counters.Job, func(id job.ID) bool { return st.Job(id) != nil })
		}
		if old := st.Job(j.ID); old == nil {
			st.create(j)
		} else {
			e := *old
			e.Health.Failures, e.Health.Streak = 0, 0
			st.update(e, j)
		}
		ids[i] = int64(j.ID)
	}
	return Reply{IDs: ids}
}

// Admit says why PutJobs would refuse the puts, if freed of their owner's jobs were deleted first.
func (s *State) Admit(puts []Put, freed int) *job.Error {
	added, names := map[job.UserID]int{}, map[ownedName]bool{}
	for _, put := range puts {
		j, old := put.Job, s.Job(put.Job.ID)
		if old == nil && put.Over != 0 || old != nil && (old.Revision != put.Over || old.Job.User != j.User) {
			return job.Errorf(job.CodeConflict, "job %d was changed meanwhile", j.ID)
		}
		if name := (ownedName{j.User, j.Name}); j.Name != "" {
			if holder, taken := s.byName[name]; names[name] || taken && holder != j.ID {
				return job.Clash("name", "another job is named %s", j.Name)
			}
			names[name] = true
		}
		if old != nil {
			continue
		}
		added[j.User]++
		if quota := int(s.Limits(j.Group).MaxJobs); quota > 0 && s.jobCount[j.User]-freed+added[j.User] > quota {
			return job.Errorf(job.CodeLimit, "the user's group allows at most %d jobs", quota)
		}
	}
	return nil
}

// DeleteJobs deletes all the given jobs of one user, or none if one is not theirs.
type DeleteJobs struct {
	User job.UserID `cbor:"1,keyasint,omitzero"`
	IDs  []job.ID   `cbor:"2,keyasint,omitzero"`
}

func (DeleteJobs) kind() Kind { return kindDeleteJobs }

func (op DeleteJobs) apply(st *step) Reply {
	for _, id := range op.IDs {
		if e := st.Job(id); e == nil || e.Job.User != op.User {
			return Reply{Err: job.NoJob(id)}
		}
	}
	for _, id := range op.IDs {
		if e := st.Job(id); e != nil { // An id may be listed twice.
			st.remove(e)
		}
	}
	return Reply{}
}

// Move is a change of folder.
type Move struct {
	From job.FolderID `cbor:"1,keyasint,omitzero"`
	To   job.FolderID `cbor:"2,keyasint,omitzero"`
}

// ChangeUserJobs changes one or more fields on all of a user's jobs, and leaves their counters alone.
type ChangeUserJobs struct {
	User    job.UserID   `cbor:"1,keyasint,omitzero"`
	Disable bool         `cbor:"2,keyasint,omitzero"`
	Group   *job.GroupID `cbor:"3,keyasint,omitzero"`
	Move    *Move        `cbor:"4,keyasint,omitzero"`
}

func (ChangeUserJobs) kind() Kind { return kindChangeUserJobs }

func (op ChangeUserJobs) apply(st *step) Reply {
	for _, e := range slices.Collect(st.JobsOf(op.User, FromStart)) {
		j := *e.Job
		j.Enabled = j.Enabled && !op.Disable
		if op.Group != nil {
			j.Group = *op.Group
		}
		if op.Move != nil && j.Folder == op.Move.From {
			j.Folder = op.Move.To
		}
		if j.Enabled != e.Job.Enabled || j.Group != e.Job.Group || j.Folder != e.Job.Folder {
			st.update(*e, &j)
		}
	}
	return Reply{}
}
