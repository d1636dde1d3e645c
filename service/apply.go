package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"carillon/fsm"
	"carillon/job"
)

// MaxApply is how many jobs one Apply or Import takes.
const MaxApply = 200_000

// progressStep is how many jobs are stored between two reports of progress.
const progressStep = 2000

// Action is what Apply or Import does to one job.
type Action string

// The actions.
const (
	Created   Action = "create"
	Updated   Action = "update"
	Deleted   Action = "delete"
	Unchanged Action = "unchanged"
)

// Change is one job's part in an Apply or Import. Unless the key is read-only, its secrets are as stored:
// hide them before showing them.
type Change struct {
	Action Action
	// Before is nil for a new job, and After for a deleted one. In a dry run a new job has no id.
	Before, After *job.Job
}

// ItemError says which of the jobs given to Apply or Import is at fault. It wraps a *job.Error.
type ItemError struct {
	Index int
	Err   error
}

func (e *ItemError) Error() string { return fmt.Sprintf("job %d of the list: %v", e.Index+1, e.Err) }
func (e *ItemError) Unwrap() error { return e.Err }

// ApplyOptions say how far Apply goes.
type ApplyOptions struct {
	// Prune deletes all the user's jobs that are not listed.
	Prune  bool
	DryRun bool
	// Progress, if set, hears now and then how many of the changes are stored.
	Progress func(done, total int)
}

// Apply makes the caller's jobs match a list, going by job.Job.Key. The listed jobs' ids, owners, types
// and groups are ignored, and a secret given as job.Hidden keeps its stored value. All are checked before
// any is stored. A long list is stored in several commits, so if the cluster fails midway, apply it again.
// The changes are in the list's order, then the deletions.
func (s *Service) Apply(ctx context.Context, c Caller, jobs []job.Job, opts ApplyOptions) ([]Change, error) {
	action := fsm.Edit
	if opts.DryRun {
		action = fsm.View
	}
	if err := job.First(checkListed(len(jobs)), s.begin(ctx, &c, action), checkOwner(c.User)); err != nil {
		return nil, err
	}
	if c.ReadOnly() {
		c.warn("", "a read-only key cannot compare hidden values, so a change to one is not listed")
	}
	p, listed, owner := plan{}, make(map[string]bool, len(jobs)), s.ownerOf(c.User)
	for i := range jobs {
		name := jobs[i].Name
		if name == "" || listed[name] {
			return nil, &ItemError{i, job.Invalid("name", "each job needs a name of its own")}
		}
		listed[name] = true
		e := fsm.Get(s.parts.Machine, func(st *fsm.State) fsm.Entry { return entryWithKey(st, c.User, name) })
		j, err := s.listed(c.about(name), e, jobs[i], owner.group, opts.DryRun)
		if err != nil {
			return nil, &ItemError{i, err}
		}
		p.add(owner, e, j)
	}
	if opts.Prune {
		for j := range s.walk(c, 0) {
			if !listed[j.Key()] {
				p.deletes = append(p.deletes, j.ID)
				p.changes = append(p.changes, Change{Action: Deleted, Before: j.Job})
			}
		}
	}
	if err := s.arrange(c, &p); err != nil {
		return nil, err
	}
	for i, change := range p.changes {
		p.changes[i].Before, p.changes[i].After = c.visible(change.Before), c.visible(change.After)
	}
	return p.changes, s.carryOut(ctx, c, &p, opts)
}

func checkListed(n int) error {
	if n > MaxApply {
		return job.Invalid("jobs", "lists %d jobs; the limit is %d", n, MaxApply)
	}
	return nil
}

func checkOwner(user job.UserID) error {
	if user <= job.System {
		return job.Invalid("userId", "must be above 0")
	}
	return nil
}

func entryWithKey(st *fsm.State, user job.UserID, key string) fsm.Entry {
	if e := st.JobNamed(user, key); e.Exists() {
		return e
	}
	if e := st.Job(job.IDInKey(key)); e.Exists() && e.Job.User == user && e.Job.Name == "" {
		return e
	}
	return fsm.Entry{}
}

// plan is the commands that an Apply or Import comes to.
type plan struct {
	changes []Change
	puts    []fsm.Put
	// deletes come before the puts, and make room for them. lateDeletes come after.
	deletes, lateDeletes []job.ID
}

// listed returns the job to store for one in an Apply's list, over e if that exists.
func (s *Service) listed(c Caller, e fsm.Entry, want job.Job, group job.GroupID, dryRun bool) (*job.Job, error) {
	old := &job.Job{User: c.User, Group: group}
	if e.Exists() {
		old, want.Name = e.Job, e.Job.Name
	}
	want.PingID = cmp.Or(want.PingID, old.PingID) // A file need not hold it.
	if !utf8.ValidString(old.Body) && want.Body == string([]rune(old.Body)) {
		want.Body = old.Body // An export can only show such a body with replacement characters.
	}
	if old.Enabled && isOver(old) && want.Schedule.At == old.Schedule.At && want.Schedule.Cron == "" {
		want.Enabled = true // An export shows it as off, for the sake of other clusters. Here that changes nothing.
	}
	c.WarnOfFixed(old, cmp.Or(want.Group, old.Group), cmp.Or(want.Type, old.Type))
	want.Group, want.Type = old.Group, old.Type
	toBeMade := dryRun && want.Folder == job.FolderToBeMade
	if toBeMade {
		want.Folder = 0
	}
	j, err := s.edited(c, old, e.Exists(), byFile, func(j *job.Job) error {
		*j = want
		if c.ReadOnly() {
			j.AssumeUnseen(old)
			return nil
		}
		return j.RestoreSecrets(old)
	})
	if err == nil && (!e.Exists() || j.URL != old.URL) {
		err = checkTarget(j)
	}
	if err == nil && toBeMade {
		j.Folder = job.FolderToBeMade
	}
	return j, err
}

// isOver reports whether j is a one-off job whose time has passed.
func isOver(j *job.Job) bool {
	if j.Schedule.Cron != "" || j.Schedule.At == 0 {
		return false
	}
	timetable, err := j.Timetable()
	if err != nil {
		return false
	}
	_, more := timetable.Next(time.Now().Unix())
	return !more
}

func (p *plan) add(o owner, e fsm.Entry, j *job.Job) {
	made := Change{Action: Created, After: j}
	if e.Exists() {
		made.Action, made.Before = Updated, e.Job
		if j.Equal(e.Job) {
			made.Action = Unchanged
		}
	}
	p.changes = append(p.changes, made)
	if made.Action != Unchanged {
		p.puts = append(p.puts, o.put(e, j))
	}
}

// blame says which job of the plan is at fault, if the refusal is about a secret, calendar or destination that it names.
func (s *Service) blame(p *plan, refusal *job.Error) error {
	for i, change := range p.changes {
		if change.After == nil || change.Action == Unchanged {
			continue
		}
		own := fsm.Get(s.parts.Machine, func(st *fsm.State) *job.Error { return st.CheckUses(change.After) })
		if own != nil && own.Message == refusal.Message {
			return &ItemError{i, refusal}
		}
	}
	return refusal
}

func (s *Service) carryOut(ctx context.Context, c Caller, p *plan, opts ApplyOptions) error {
	admission := fsm.NewAdmission(len(p.deletes))
	for puts := range slices.Chunk(p.puts, progressStep) {
		if err := fsm.Get(s.parts.Machine, func(st *fsm.State) *job.Error { return admission.Admit(st, puts) }); err != nil {
			return s.blame(p, err)
		}
	}
	if err := s.parts.Machine.Permits(fsm.PutJobs{Puts: p.puts}); err != nil || opts.DryRun {
		return err
	}
	done := 0
	stored := func(n int) {
		done += n
		if opts.Progress != nil {
			opts.Progress(done, len(p.deletes)+len(p.puts)+len(p.lateDeletes))
		}
	}
	remove := func(all []job.ID) error {
		for ids := range slices.Chunk(all, MaxBulk) {
			if _, err := s.commit(ctx, c, fsm.DeleteJobs{User: c.User, IDs: ids}); err != nil {
				return err
			}
			stored(len(ids))
		}
		return nil
	}
	if err := remove(p.deletes); err != nil {
		return err
	}
	for puts := range slices.Chunk(p.puts, progressStep) {
		if _, err := s.commitPuts(ctx, c, puts); err != nil {
			return err
		}
		stored(len(puts))
	}
	return remove(p.lateDeletes)
}

// Import stores jobs from another scheduler under their own ids and owners, for an administrator. Of
// a job that is here already, it keeps the settings that chronos does not have. What would not be obeyed
// was not obeyed there either, so it only warns of that. It is otherwise like Apply.
func (s *Service) Import(ctx context.Context, c Caller, jobs []job.Job, dryRun bool) ([]Change, error) {
	if err := job.First(checkListed(len(jobs)), s.begin(ctx, &c, fsm.Administer)); err != nil {
		return nil, err
	}
	p, listed := plan{}, make(map[job.ID]bool, len(jobs))
	for i := range jobs {
		want := &jobs[i]
		e := fsm.Get(s.parts.Machine, func(st *fsm.State) fsm.Entry { return st.Job(want.ID) })
		old := want
		if e.Exists() {
			old = e.Job
		}
		j, err := s.edited(c.Tolerant().about(want.Key()), old, e.Exists(), byChronos, func(j *job.Job) error {
			j.TakeChronosFields(want)
			return job.First(checkID(want.ID), checkOwner(want.User))
		})
		switch {
		case err != nil:
		case listed[want.ID]:
			err = job.Invalid("jobId", "%d is listed twice", want.ID)
		case old.User != want.User:
			err = job.Clash("jobId", "job %d is here already, and is another user's", want.ID)
		}
		if err != nil {
			return nil, &ItemError{i, err}
		}
		listed[want.ID] = true
		p.add(s.ownerOf(j.User), e, j)
	}
	return p.changes, s.carryOut(ctx, c, &p, ApplyOptions{DryRun: dryRun})
}
