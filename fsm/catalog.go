package fsm

import (
	"iter"
	"maps"
	"math"
	"slices"

	"carillon/job"
)

// Entry is a job with what the cluster knows about it. It is replaced, never changed in place.
type Entry struct {
	Job  *job.Job `cbor:"1,keyasint,omitzero"`
	Born uint64   `cbor:"2,keyasint,omitzero"` // The revision that made it; 0 for a script.
	// Revision changes with every change to Job, and Retimed with those that move its planned times.
	Revision uint64     `cbor:"3,keyasint,omitzero"`
	Retimed  uint64     `cbor:"4,keyasint,omitzero"`
	Ledger   Ledger     `cbor:"5,keyasint,omitzero"`
	Health   job.Health `cbor:"6,keyasint,omitzero"`
	Counted  job.RunID  `cbor:"7,keyasint,omitzero"` // The newest run in Health's counters.
	CertTold int64      `cbor:"8,keyasint,omitzero"` // The certificate expiry last warned of.
	Alarmed  bool       `cbor:"9,keyasint,omitzero"` // A failure was told of, and no run has succeeded since.
}

// Ref names the entry's job for good.
func (e *Entry) Ref() job.Ref { return job.Ref{ID: e.Job.ID, Born: e.Born} }

// slot keeps the id beside the pointer, so that a search touches no entry but the one it finds.
type slot struct {
	id    job.ID
	entry *Entry
}

func (a slot) less(b slot) bool { return a.id < b.id }

type ownedID struct {
	user job.UserID
	id   job.ID
}

func (a ownedID) less(b ownedID) bool { return a.user < b.user || a.user == b.user && a.id < b.id }

type ownedName struct {
	user job.UserID
	name string
}

// Job finds a job's entry, or nil.
func (s *State) Job(id job.ID) *Entry {
	found, _ := s.jobs[ShardOf(id)].Get(slot{id: id})
	return found.entry
}

// Lives reports whether the job has not been deleted. A script always lives, so that its history
// outlasts a deploy in which its file is gone for a moment.
func (s *State) Lives(ref job.Ref) bool { return ref.ID.IsScript() || s.entryOf(ref) != nil }

func (s *State) entryOf(ref job.Ref) *Entry {
	if e := s.Job(ref.ID); e != nil && e.Born == ref.Born {
		return e
	}
	return nil
}

// JobNamed finds one of a user's jobs by its name, or nil.
func (s *State) JobNamed(user job.UserID, name string) *Entry {
	if id, ok := s.byName[ownedName{user, name}]; ok {
		return s.Job(id)
	}
	return nil
}

// JobsIn walks one shard's jobs by id.
func (s *State) JobsIn(shard int) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		s.jobs[shard].Ascend(func(found slot) bool { return yield(found.entry) })
	}
}

// FromStart as the id to start after takes in every job, scripts too.
const FromStart job.ID = math.MinInt64

// JobsOf walks a user's jobs by id, starting after the given one.
func (s *State) JobsOf(user job.UserID, after job.ID) iter.Seq[*Entry] {
	return func(yield func(*Entry) bool) {
		s.byUser.AscendGreaterOrEqual(ownedID{user, after}, func(o ownedID) bool {
			return o.user == user && (o.id == after || yield(s.Job(o.id)))
		})
	}
}

// JobCount is the number of a user's jobs.
func (s *State) JobCount(user job.UserID) int { return s.jobCount[user] }

// JobOwners lists the users who have jobs, in no order.
func (s *State) JobOwners() []job.UserID { return slices.Collect(maps.Keys(s.jobCount)) }

// TotalJobs is the number of HTTP jobs.
func (s *State) TotalJobs() int { return s.byUser.Len() - s.jobCount[job.System] }

// store replaces an entry whose Job keeps its owner and name.
func (s *State) store(e *Entry) { s.jobs[ShardOf(e.Job.ID)].ReplaceOrInsert(slot{e.Job.ID, e}) }

func (s *State) insert(e *Entry) {
	j := e.Job
	s.store(e)
	s.byUser.ReplaceOrInsert(ownedID{j.User, j.ID})
	s.jobCount[j.User]++
	if j.Name != "" {
		s.byName[ownedName{j.User, j.Name}] = j.ID
	}
}

func (st *step) remove(e *Entry) {
	j := e.Job
	st.jobs[ShardOf(j.ID)].Delete(slot{id: j.ID})
	st.byUser.Delete(ownedID{j.User, j.ID})
	delete(st.byName, ownedName{j.User, j.Name})
	if st.jobCount[j.User]--; st.jobCount[j.User] == 0 {
		delete(st.jobCount, j.User)
	}
	st.effects.SwitchedOff = true
	st.effects.Jobs = append(st.effects.Jobs, j.ID)
}

// start is the Unix second after which a new schedule counts. A claim may already have reached
// the coming second, for a job that was then deleted and is now made again.
func (st *step) start() int64 {
	if st.t.Counters.Claimed == st.second()+1 {
		return st.t.Counters.Claimed
	}
	return st.second()
}

func (st *step) create(j *job.Job) {
	revision := next(&st.t.Counters.Revision)
	e := &Entry{Job: j, Revision: revision, Retimed: revision, Ledger: Ledger{Through: st.start()}}
	if !j.ID.IsScript() {
		e.Born = revision
	}
	st.insert(e)
	st.effects.Jobs = append(st.effects.Jobs, j.ID)
}

// update stores e with a changed job.
func (st *step) update(e Entry, j *job.Job) {
	old := e.Job
	e.Revision = next(&st.t.Counters.Revision)
	if old.Enabled != j.Enabled || old.Schedule != j.Schedule || old.Spread != j.Spread {
		st.lapse(&e, st.second(), job.Missed, "the job was changed before this firing could start")
		e.Retimed = e.Revision
		e.Ledger.Through = max(e.Ledger.Cursor(st.second()), st.second())
	}
	if old.Name != j.Name {
		delete(st.byName, ownedName{old.User, old.Name})
		if j.Name != "" {
			st.byName[ownedName{j.User, j.Name}] = j.ID
		}
	}
	e.Job = j
	st.effects.SwitchedOff = st.effects.SwitchedOff || !j.Enabled
	st.store(&e)
	st.effects.Jobs = append(st.effects.Jobs, j.ID)
}

// lapse puts on record any firings of e, up to the given second, that were never claimed.
func (st *step) lapse(e *Entry, through int64, outcome job.Outcome, why string) {
	if !e.Job.Enabled || e.Job.Local || e.Ledger.Through >= through {
		return
	}
	entry := st.newRun(e, outcome, why)
	record := &st.effects.Record
	record.Lapses = append(record.Lapses, job.Lapse{Job: e.Job, After: e.Ledger.Through, Through: through, Entry: entry})
}
