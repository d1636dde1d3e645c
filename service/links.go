package service

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
)

// This file walks chains. Scripts come unchecked from their files and may form a cycle, so each walk
// remembers where it has been.

// finder finds the job that a step means by a name, or nil.
type finder func(step *job.Job, name string) *job.Job

func storedIn(st *fsm.State) finder {
	return func(step *job.Job, name string) *job.Job { return st.JobBefore(step, name).Job }
}

// stored is storedIn for a walk that does not hold the state.
func (s *Service) stored(step *job.Job, name string) *job.Job {
	return fsm.Get(s.parts.Machine, func(st *fsm.State) *job.Job { return storedIn(st)(step, name) })
}

// before lists the jobs that j names, but for those that are gone.
func (find finder) before(j *job.Job) (jobs []*job.Job) {
	for _, name := range j.After {
		if found := find(j, name); found != nil {
			jobs = append(jobs, found)
		}
	}
	return jobs
}

// chainName is the name by which steps wait for j.
func chainName(j *job.Job) string {
	if j.Kind() == job.Script {
		return j.Title
	}
	return j.Key()
}

// reach lists start, and then each job to which next leads, up to the size of a chain.
func reach(start *job.Job, next func(*job.Job) []*job.Job) []*job.Job {
	// A job in a jobs file may have no id yet.
	type identity struct {
		id   job.ID
		name string
	}
	found, seen := []*job.Job{start}, map[identity]bool{{start.ID, start.Name}: true}
	for i := 0; i < len(found); i++ {
		for _, j := range next(found[i]) {
			if key := (identity{j.ID, j.Name}); !seen[key] && len(found) < job.MaxChain {
				seen[key], found = true, append(found, j)
			}
		}
	}
	return found
}

func stepsIn(st *fsm.State) func(*job.Job) []*job.Job {
	return func(j *job.Job) (steps []*job.Job) {
		for _, id := range st.StepsAfter(j) {
			steps = append(steps, st.Job(id).Job)
		}
		return steps
	}
}

// firstJobs lists the jobs from whose schedules j has its planned times. Unless it is a step, that is j itself.
func (find finder) firstJobs(j *job.Job) []*job.Job {
	return slices.DeleteFunc(reach(j, find.before), (*job.Job).IsStep)
}

// depths gives each step the length of the longest way up to a first job.
type depths struct {
	find  finder
	known map[string]int
}

func (find finder) depths() depths { return depths{find, map[string]int{}} }

func (d depths) of(j *job.Job) int {
	depth, known := d.known[chainName(j)]
	if known || !j.IsStep() {
		return depth
	}
	d.known[chainName(j)], depth = 0, 1
	for _, before := range d.find.before(j) {
		depth = max(depth, d.of(before)+1)
	}
	d.known[chainName(j)] = depth
	return depth
}

// mismatch points out a step that waits for jobs whose planned times differ. It is nil if they do not.
func (find finder) mismatch(step *job.Job) *job.Unheeded {
	if len(step.After) < 2 {
		return nil
	}
	const compared = 100
	now, first := time.Now().Unix(), find.firstJobs(step)
	var usual []int64
	for i, j := range first {
		timetable, err := j.Timetable()
		if err != nil {
			return nil
		}
		var times []int64
		for at, ok := timetable.Next(now); ok && len(times) < compared; at, ok = timetable.Next(at) {
			times = append(times, at)
		}
		// A job's spread depends on its id, which a new one does not have yet.
		if i > 0 && (j.Spread > 1 || first[0].Spread > 1 || !slices.Equal(times, usual)) {
			return &job.Unheeded{Field: "after", Plausible: true, Message: fmt.Sprintf(
				"%s and %s differ in their schedules or have a spread, and a step after both is complete only for a planned time that they share",
				chainName(first[0]), chainName(j))}
		}
		usual = times
	}
	return nil
}

// warnOfMismatch is for a job that has just been saved: it may be such a step, or have made one of a later step.
func (s *Service) warnOfMismatch(c Caller, id job.ID) {
	steps := fsm.Get(s.parts.Machine, func(st *fsm.State) []*job.Job {
		if e := st.Job(id); e.Exists() {
			return reach(e.Job, stepsIn(st))
		}
		return nil
	})
	for _, step := range steps {
		if u := finder(s.stored).mismatch(step); u != nil {
			if step.ID != id {
				c = c.about(chainName(step))
			}
			c.warn(u.Field, "%s", u.Message)
			return
		}
	}
}

// arrange checks the chains that a plan would leave, and orders its commands so that each leaves them whole: a job
// is stored before its steps, and deleted after them.
func (s *Service) arrange(c Caller, p *plan) error {
	listed, awaited, chained := map[string]*job.Job{}, map[string]bool{}, false
	for _, change := range p.changes {
		chained = chained || change.Before != nil && change.Before.IsStep()
		if j := change.After; j != nil {
			listed[j.Name] = j
			for _, name := range j.After {
				awaited[name] = true
			}
		}
	}
	// Only the jobs that are part of a chain are checked, so that a long list holds up no claim.
	var stored, deleted []*job.Job
	for _, change := range p.changes {
		switch old, j := change.Before, change.After; {
		case change.Action == Deleted && (old.IsStep() || awaited[old.Name] || s.hasSteps(old)):
			deleted = append(deleted, old)
		case j != nil && change.Action != Unchanged && (j.IsStep() || awaited[j.Name] || old != nil && old.IsStep()):
			stored = append(stored, j)
		}
	}
	if err := s.checkChains(p, stored, deleted); err != nil {
		return err
	}
	planned := finder(func(step *job.Job, name string) *job.Job { return cmp.Or(listed[name], s.stored(step, name)) })
	for _, change := range p.changes {
		if change.After == nil {
			continue
		}
		if u := planned.mismatch(change.After); u != nil {
			c.about(change.After.Key()).warn(u.Field, "%s", u.Message)
		}
	}
	if len(awaited) > 0 || chained {
		depth := planned.depths()
		slices.SortStableFunc(p.puts, func(a, b fsm.Put) int { return cmp.Compare(depth.of(a.Job), depth.of(b.Job)) })
	}
	s.arrangeDeletes(p, deleted)
	return nil
}

func (s *Service) hasSteps(j *job.Job) bool {
	return fsm.Get(s.parts.Machine, func(st *fsm.State) bool { return len(st.StepsAfter(j)) > 0 })
}

func idsOf(jobs []*job.Job) (ids []job.ID) {
	for _, j := range jobs {
		ids = append(ids, j.ID)
	}
	return ids
}

func (s *Service) checkChains(p *plan, stored, deleted []*job.Job) error {
	var culprit *job.Job
	var fault *job.Error
	s.parts.Machine.Read(func(st *fsm.State) { culprit, fault = st.FaultInChains(stored, idsOf(deleted)) })
	if fault == nil {
		return nil
	}
	if at := slices.IndexFunc(p.changes, func(change Change) bool { return change.After == culprit }); at >= 0 {
		return &ItemError{at, fault}
	}
	return fault
}

// arrangeDeletes puts steps before the jobs that they wait for. It leaves until after the puts those jobs for
// which a step that stays is still waiting.
func (s *Service) arrangeDeletes(p *plan, linked []*job.Job) {
	depth := finder(s.stored).depths()
	slices.SortStableFunc(linked, func(a, b *job.Job) int { return cmp.Compare(depth.of(b), depth.of(a)) })
	isLinked, goneFirst := map[job.ID]bool{}, map[job.ID]bool{}
	for _, j := range linked {
		isLinked[j.ID] = true
	}
	p.deletes = slices.DeleteFunc(p.deletes, func(id job.ID) bool { return isLinked[id] })
	for _, j := range linked {
		steps := fsm.Get(s.parts.Machine, func(st *fsm.State) []job.ID { return slices.Clone(st.StepsAfter(j)) })
		if slices.ContainsFunc(steps, func(id job.ID) bool { return !goneFirst[id] }) {
			p.lateDeletes = append(p.lateDeletes, j.ID)
		} else {
			p.deletes, goneFirst[j.ID] = append(p.deletes, j.ID), true
		}
	}
}
