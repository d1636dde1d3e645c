package fsm

import (
	"iter"
	"maps"
	"math"
	"slices"

	"carillon/job"
)

// Entry is what other packages see of a job in the catalog. It says nothing of how the catalog is held:
// Job may be shared, so it must not be changed, or it may be made anew for each call, so only Revision
// tells whether two entries have the same settings.
type Entry struct {
	Job *job.Job
	Ref job.Ref
	// Revision changes with every change to Job, and no two jobs have the same.
	Revision uint64
	Ledger   Ledger
	Health   job.Health
}

// Exists is false for the zero Entry, which stands for a job that was not found.
func (e *Entry) Exists() bool { return e.Job != nil }

func (e *entry) view() Entry {
	if e == nil {
		return Entry{}
	}
	return Entry{Job: e.Job, Ref: e.ref(), Revision: e.Revision, Ledger: e.Ledger, Health: e.Health}
}

func views(entries iter.Seq[*entry]) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		entries(func(e *entry) bool { return yield(e.view()) })
	}
}

// Job finds a job by its id.
func (s *State) Job(id job.ID) Entry { return s.entry(id).view() }

// JobNamed finds one of a user's jobs by its name.
func (s *State) JobNamed(user job.UserID, name string) Entry {
	if id, ok := s.byName[ownedName{user, name}]; ok {
		return s.Job(id)
	}
	return Entry{}
}

// Lives reports whether the job has not been deleted. A script, which was never born, always lives. So its
// history outlasts a deploy in which its file is gone for a moment.
func (s *State) Lives(ref job.Ref) bool { return ref.Born == 0 || s.entryOf(ref) != nil }

// JobsIn walks the jobs that one shard's owner fires.
func (s *State) JobsIn(shard int) iter.Seq[Entry] { return views(s.entriesIn(shard)) }

// FromStart as the id to start after takes in every job, scripts too.
const FromStart job.ID = math.MinInt64

// JobsOf walks a user's jobs by id, starting after the given one.
func (s *State) JobsOf(user job.UserID, after job.ID) iter.Seq[Entry] {
	return views(s.entriesOf(user, after))
}

// JobCount is the number of a user's jobs.
func (s *State) JobCount(user job.UserID) int { return s.jobCount[user] }

// JobOwners lists the users who have jobs, in no order.
func (s *State) JobOwners() []job.UserID { return slices.Collect(maps.Keys(s.jobCount)) }

// TotalJobs is the number of users' jobs, which leaves out the scripts.
func (s *State) TotalJobs() int { return s.byUser.Len() - s.jobCount[job.System] }
