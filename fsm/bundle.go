package fsm

import (
	"maps"
	"slices"

	"carillon/job"
)

// maxListed is how many alerts one letter lists. The rest are counted.
const maxListed = 50

// Bundle is alerts that share a letter. Its slice and map are replaced, never changed in place.
type Bundle struct {
	Alerts []job.Alert       `cbor:"1,keyasint,omitzero"`
	More   map[job.Event]int `cbor:"2,keyasint,omitzero"`
}

func (b *Bundle) size() int {
	n := len(b.Alerts)
	for _, count := range b.More {
		n += count
	}
	return n
}

// count notes an alert that is not listed.
func (b *Bundle) count(event job.Event) {
	more := map[job.Event]int{}
	maps.Copy(more, b.More)
	more[event]++
	b.More = more
}

// rank orders a letter: first alerts, then other bad news, then all-clears, then slow runs.
func rank(a *job.Alert) int {
	switch {
	case a.Event == job.EventSlow:
		return 3
	case a.Event.AllClear():
		return 2
	case a.FollowUp:
		return 1
	}
	return 0
}

// with adds an alert. Of a topic's alerts of one event a bundle keeps the first and the latest, so one job
// cannot fill it. An all-clear that is out of date is dropped. In a full bundle the last in rank makes room.
func (b Bundle) with(alert job.Alert) Bundle {
	topic := topicOf(&alert)
	for i := len(b.Alerts) - 1; i >= 0; i-- {
		switch old := &b.Alerts[i]; {
		case topicOf(old) != topic:
		case old.Event.AllClear() || old.FollowUp && old.Event == alert.Event:
			b.Alerts = slices.Concat(b.Alerts[:i], b.Alerts[i+1:])
		case old.Event == alert.Event:
			alert.FollowUp = true
		}
	}
	at := len(b.Alerts)
	for at > 0 && rank(&b.Alerts[at-1]) > rank(&alert) {
		at--
	}
	if at == maxListed {
		b.count(alert.Event)
		return b
	}
	b.Alerts = slices.Concat(b.Alerts[:at], []job.Alert{alert}, b.Alerts[at:])
	if len(b.Alerts) > maxListed {
		b.count(b.Alerts[maxListed].Event)
		b.Alerts = b.Alerts[:maxListed]
	}
	return b
}
