package fsm

import (
	"cmp"
	"slices"
	"time"

	"carillon/job"
)

const (
	// calmAfter is how long a topic must stay quiet after its pause for its next alert to be a first one.
	calmAfter = 5 * time.Minute
	// maxAlertURL keeps a long URL from costing its length in every alert that waits.
	maxAlertURL = 1000
)

// Topic is what a series of alerts is about. A later alert outdates an earlier one of the same topic.
type Topic struct {
	User job.UserID `cbor:"1,keyasint,omitzero"`
	Job  job.Ref    `cbor:"2,keyasint,omitzero"`
	Node job.NodeID `cbor:"3,keyasint,omitzero"`
	// Aside is zero for whether the job or node works, and else the event that has a topic to itself.
	Aside job.Event `cbor:"4,keyasint,omitzero"`
}

func (a Topic) compare(b Topic) int {
	return cmp.Or(cmp.Compare(a.Job.ID, b.Job.ID), cmp.Compare(a.Job.Born, b.Job.Born),
		cmp.Compare(a.Node, b.Node), cmp.Compare(a.User, b.User), cmp.Compare(a.Aside, b.Aside))
}

// asides are the events that say nothing of whether a job or node works.
var asides = []job.Event{job.EventCertExpiry, job.EventHistoryDropped, job.EventFilesDiffer, job.EventSlow}

func topicOf(a *job.Alert) Topic {
	topic := Topic{User: a.Run.User, Job: a.Run.Job}
	if a.Event.OfNode() {
		topic.Node = a.Run.Node
	}
	// A recovery also ends a script's missed firings, so for a script the two share a topic.
	missedRequest := a.Event == job.EventMissed && a.Run.Kind() != job.Script
	if missedRequest || slices.Contains(asides, a.Event) {
		topic.Aside = a.Event
	}
	return topic
}

// pace is the back-off of one topic. It is kept only until the topic has calmed down.
type pace struct {
	Told job.Event `cbor:"1,keyasint,omitzero"` // What was last passed on.
	// Until is when the pause ends, and Gap its length, in milliseconds.
	Until int64 `cbor:"2,keyasint,omitzero"`
	Gap   int64 `cbor:"3,keyasint,omitzero"`
	// Held is the latest alert of the pause, if there was one.
	Held *job.Alert `cbor:"4,keyasint,omitzero"`
	// Seen has a bit for each event that was passed on.
	Seen uint64 `cbor:"5,keyasint,omitzero"`
}

func (p pace) calm(now int64) bool {
	return p.Held == nil && reached(p.Until+calmAfter.Milliseconds(), p.Gap, now)
}

// lull is when the topic is not due.
func (p pace) lull() lull {
	if p.Held == nil {
		return lullBefore(p.Until+calmAfter.Milliseconds(), p.Gap)
	}
	return lullBefore(p.Until, p.Gap)
}

// pace posts an alert, or holds it until its topic's pause is over. Only repeats and all-clears are
// held: bad news that the user does not have yet never is.
func (st *step) pace(alert job.Alert, audience []Address) {
	topic := topicOf(&alert)
	p := st.t.Paces[topic]
	if p.calm(st.stamp) {
		p = pace{}
	}
	alert.FollowUp = alert.Event.AllClear() || p.Seen&(1<<alert.Event) != 0
	alert.Run.URL = job.Clip(alert.Run.URL, maxAlertURL)
	if news := !alert.Event.AllClear() && alert.Event != p.Told; news || reached(p.Until, p.Gap, st.stamp) {
		st.pass(topic, p, alert, audience)
		return
	}
	p.Held = &alert
	st.putPace(topic, p)
}

// pass posts an alert, and begins a longer pause.
func (st *step) pass(topic Topic, last pace, alert job.Alert, audience []Address) {
	gap := longer(last.Gap, maxGap)
	st.putPace(topic, pace{Told: alert.Event, Until: st.stamp + gap, Gap: gap, Seen: last.Seen | 1<<alert.Event})
	for _, to := range audience {
		if !st.isPager(to) { // It has had its trigger, with no pause.
			st.post(to, alert)
		}
	}
}

// due reports whether a topic has an alert to pass on, or can be forgotten.
func (s *State) due(p pace, now int64) bool {
	if p.Held == nil {
		return p.calm(now)
	}
	if !reached(p.Until, p.Gap, now) {
		return false
	}
	// The job may be failing again, and not yet often enough for an alert. Then it does not "work again".
	e := s.entryOf(p.Held.Run.Job)
	return p.Held.Event != job.EventRecovery || e == nil || e.Health.LastStatus == job.OK
}

// DueTopics lists the topics that a Seal should name at the given time, in Unix milliseconds.
func (s *State) DueTopics(now int64) (topics []Topic) {
	for topic := range s.outbox.topics.awake(now) {
		if s.due(s.t.Paces[topic], now) {
			topics = append(topics, topic)
		}
	}
	slices.SortFunc(topics, Topic.compare)
	return topics
}

func (st *step) endPause(topic Topic) {
	p, known := st.t.Paces[topic]
	if !known || !st.due(p, st.stamp) {
		return
	}
	switch e := st.entryOf(topic.Job); {
	case p.Held != nil && topic.Node != "" && st.t.Users[topic.User].Admin:
		st.pass(topic, p, *p.Held, st.nodeAudience(topic.User, p.Held.Event))
	case p.Held != nil && e != nil:
		st.pass(topic, p, *p.Held, st.audience(e, p.Held.Event))
	default:
		st.dropPace(topic)
	}
}
