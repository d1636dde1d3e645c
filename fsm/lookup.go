package fsm

import "carillon/job"

// Lookup finds one job or timer again and again, and unpacks it only if its record has changed since the last
// time. The zero Lookup is ready for use.
type Lookup struct {
	entry  *entry
	record string
}

// Find is [State.JobOrTimer].
func (l *Lookup) Find(s *State, id job.ID) Entry { return l.find(s, id).view() }

func (l *Lookup) find(s *State, id job.ID) *entry {
	if e := l.entry; e != nil && e.Job.ID == id && s.storeOf(e.Job).records.peek(id) == l.record {
		return e
	}
	if l.entry = s.entry(id); l.entry != nil {
		l.record = s.storeOf(l.entry.Job).records.get(id)
	}
	return l.entry
}
