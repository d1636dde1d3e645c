package filejobs

import (
	"math"
	"slices"

	"carillon/job"
)

// maxLateness is how many seconds late an ordinary job may still start.
const maxLateness = 30

// agenda says which ordinary jobs are due. Time is passed in, as Unix seconds.
//
// It remembers the spans of time that it has been through. So when the clock steps back no planned
// time fires twice, and when a clock that ran far ahead is put right the jobs do not fall silent.
type agenda struct {
	entries []agendaEntry
	soonest int64
	current span
	past    []span // One for each jump of the clock.
}

type agendaEntry struct {
	script *script
	next   int64
}

// span is the time after one second, up to and including another.
type span struct{ after, through int64 }

type firing struct {
	script  *script
	planned int64
}

func newAgenda(now int64) *agenda { return &agenda{current: span{now, now}} }

// set replaces the jobs. Planned times depend on the schedule alone, so this disturbs none that stay.
func (a *agenda) set(scripts map[job.ID]*script) {
	a.entries = a.entries[:0]
	for _, s := range scripts {
		if !s.Cluster {
			a.entries = append(a.entries, agendaEntry{script: s})
		}
	}
	a.plan()
}

func (a *agenda) plan() {
	a.soonest = 0
	for i := range a.entries {
		a.entries[i].next = a.nextOf(a.entries[i].script, a.current.through)
	}
}

func (a *agenda) nextOf(s *script, after int64) int64 {
	for {
		next, ok := s.schedule.Next(after)
		if !ok {
			return math.MaxInt64
		}
		i := slices.IndexFunc(a.past, func(p span) bool { return p.after < next && next <= p.through })
		if i < 0 {
			return next
		}
		after = a.past[i].through
	}
}

// advance returns what has come due. Of several firings of one job, only the latest is kept.
func (a *agenda) advance(now int64) []firing {
	if from := min(now, max(a.current.through, now-maxLateness)); from != a.current.through {
		a.past, a.current = append(a.past, a.current), span{from, from}
		a.plan()
	}
	a.current.through = now
	if now < a.soonest {
		return nil
	}
	var due []firing
	a.soonest = math.MaxInt64
	for i := range a.entries {
		e := &a.entries[i]
		if e.next <= now {
			latest := firing{script: e.script}
			for e.next <= now {
				latest.planned, e.next = e.next, a.nextOf(e.script, e.next)
			}
			due = append(due, latest)
		}
		a.soonest = min(a.soonest, e.next)
	}
	return due
}
