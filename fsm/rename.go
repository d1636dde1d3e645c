package fsm

import (
	"slices"

	"carillon/job"
)

// Rename gives one job another name.
type Rename struct {
	From string `cbor:"1,keyasint,omitzero" since:"2"`
	To   string `cbor:"2,keyasint,omitzero" since:"2"`
	// Set is the one that the sender found the job in.
	Set string `cbor:"3,keyasint,omitzero" since:"2"`
}

// RenameJobs renames all the given jobs of one user, or none, and has the steps after each wait for its new name.
// Their chains stay the same, so a pass that is under way goes on, whereas PutJobs would end it.
// No name may be listed twice.
type RenameJobs struct {
	User    job.UserID `cbor:"1,keyasint,omitzero" since:"2"`
	Renames []Rename   `cbor:"2,keyasint,omitzero" since:"2"`
}

func (RenameJobs) kind() Kind { return kindRenameJobs }

func (op RenameJobs) apply(st *step) Reply {
	for _, r := range op.Renames {
		if err := st.CheckRename(op.User, r); err != nil {
			return Reply{Err: err}
		}
	}
	for _, r := range op.Renames {
		st.rename(op.User, r)
	}
	return Reply{}
}

// CheckRename says why RenameJobs would refuse r.
func (s *State) CheckRename(user job.UserID, r Rename) *job.Error {
	e, to := s.JobNamed(user, r.From), ownedName{user, r.To}
	switch {
	case !e.Exists() || e.Job.Set != r.Set:
		return job.Errorf(job.CodeConflict, "the job %s was changed meanwhile", r.From)
	case r.To == "" || s.named(to) != nil || len(s.links.steps[to]) > 0:
		return job.Clash("name", "a job, a script or a step already uses the name %s", r.To)
	}
	seen := map[job.ID]bool{}
	for _, id := range s.StepsAfter(e.Job) {
		step := s.entry(id).Job
		if step.Kind() == job.Script {
			return job.Clash("name", "%s cannot be renamed while the script %s waits for it", r.From, step.Title)
		}
		if j := s.replayedBefore(step, seen); j != nil { // A range keeps the names of the jobs that it does not run again.
			return job.Clash("name", "%s cannot be renamed until the replay of %s has ended", r.From, labelOf(j))
		}
	}
	return nil
}

// replayedBefore finds a job further up from step whose range is not over, or nil. seen has those that were tried.
func (s *State) replayedBefore(step *job.Job, seen map[job.ID]bool) *job.Job {
	for _, name := range step.After {
		e := s.named(nameFor(step, name))
		if e == nil || seen[e.Job.ID] {
			continue
		}
		seen[e.Job.ID] = true
		if r, has := s.t.Ranges[e.Job.ID]; has && !r.Over() {
			return e.Job
		}
		if j := s.replayedBefore(e.Job, seen); j != nil {
			return j
		}
	}
	return nil
}

func (st *step) rename(user job.UserID, r Rename) {
	renamed := func(names []string) []string {
		names = slices.Clone(names)
		if i := slices.Index(names, r.From); i >= 0 {
			names[i] = r.To
		}
		return names
	}
	e := *st.jobs.named(ownedName{user, r.From})
	steps, j := st.StepsAfter(e.Job), *e.Job
	linked := make([]relinking, len(steps))
	for i, id := range steps {
		linked[i] = st.entry(id).Relinked
	}
	j.Name = r.To
	st.update(e, &j)
	for i, id := range steps {
		step := *st.entry(id).Job
		step.After = renamed(step.After)
		st.update(*st.entry(id), &step)
		// It waits for the same jobs as before.
		stored := *st.entry(id)
		stored.Relinked = linked[i]
		st.store(&stored)
		for _, old := range st.FlightsOf(id) {
			if old.Join != nil {
				f, join := *old, *old.Join
				join.Needs, f.Join = renamed(join.Needs), &join
				st.putFlight(&f)
			}
		}
	}
}
