package fsm

import (
	"maps"
	"slices"
	"time"

	"carillon/job"
)

const (
	// downPatience is how long a member may be down before that is more than a restart.
	downPatience = 2 * time.Minute
	// droppedEvery is how often administrators hear that one node drops history.
	droppedEvery = time.Hour
)

// noticed is what administrators have been told of a node.
type noticed struct {
	Down    bool  `cbor:"1,keyasint,omitzero"`
	Dropped int64 `cbor:"2,keyasint,omitzero"` // When they last heard of dropped history, in Unix milliseconds.
}

// Notice tells every administrator of an event of a node. It does nothing unless it is News, so it may
// be sent twice, or by two leaders.
type Notice struct {
	Node  job.NodeID `cbor:"1,keyasint,omitzero"`
	Event job.Event  `cbor:"2,keyasint,omitzero"`
	Text  string     `cbor:"3,keyasint,omitzero"`
}

func (Notice) kind() Kind { return kindNotice }

// News reports whether the notice is true and has yet to be told, at a time in Unix milliseconds.
func (s *State) News(op Notice, now int64) bool {
	m, member := s.host(op.Node)
	told, known := s.t.Notices[op.Node]
	switch {
	case !member:
		return known // So that it is forgotten.
	case op.Event == job.EventMemberDown:
		return !told.Down && m.DownSince != 0 && now >= m.DownSince+downPatience.Milliseconds()
	case op.Event == job.EventMemberBack:
		return told.Down && m.DownSince == 0
	}
	return op.Event == job.EventHistoryDropped && reached(told.Dropped+droppedEvery.Milliseconds(), droppedEvery.Milliseconds(), now)
}

// MemberNews lists the notices that are due of members and agents that stay down, or are back.
func (s *State) MemberNews(now int64) []Notice {
	var notices []Notice
	hosts := s.Members()
	for _, a := range s.Agents() {
		if a.Host.DownSince != 0 {
			hosts = append(hosts, a.Host)
		}
	}
	for _, m := range hosts {
		since := time.UnixMilli(m.DownSince).UTC().Format(time.DateTime)
		notices = append(notices, Notice{Node: m.ID, Event: job.EventMemberDown, Text: "no answer since " + since + " UTC"})
	}
	for _, node := range slices.Sorted(maps.Keys(s.t.Notices)) {
		notices = append(notices, Notice{Node: node, Event: job.EventMemberBack, Text: "it answers again"})
	}
	return slices.DeleteFunc(notices, func(op Notice) bool { return !s.News(op, now) })
}

func (op Notice) apply(st *step) Reply {
	m, member := st.host(op.Node)
	if !member {
		delete(st.t.Notices, op.Node)
		st.resolve(subject{Node: op.Node})
	}
	if !st.News(op, st.stamp) {
		return Reply{}
	}
	told := st.t.Notices[op.Node]
	if op.Event == job.EventHistoryDropped {
		told.Dropped = st.stamp
	} else {
		told.Down = op.Event == job.EventMemberDown
	}
	st.t.Notices[op.Node] = told
	if op.Event == job.EventMemberBack {
		st.resolve(subject{Node: op.Node})
	}
	for _, user := range st.Admins() {
		st.raise(job.Alert{
			ID: next(&st.t.Counters.Alert), Event: op.Event, Time: st.second(), Title: m.Name,
			Run: job.Run{User: user, Node: m.ID, Planned: st.second(), Result: job.Result{Text: op.Text}},
		}, st.nodeAudience(user, op.Event))
	}
	return Reply{}
}
