package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"carillon/job"
)

const (
	// maxListed is how many alerts one letter lists. The rest are counted.
	maxListed = 50
	// gather lets the failures of one burst share a letter.
	gather = 2 * time.Second
	// The pause after a letter starts at minGap, and doubles up to maxGap while alerts keep coming or
	// the channel keeps failing. So a long outage makes a few letters an hour.
	minGap, maxGap = 5 * time.Second, 15 * time.Minute
	// giveUpAfter ends the attempts at one letter.
	giveUpAfter = 3 * 24 * time.Hour
)

// Address names a mailbox.
type Address struct {
	User    job.UserID
	Channel job.ChannelID
}

// Bundle is alerts that share a letter.
type Bundle struct {
	Alerts []job.Alert       `cbor:"1,keyasint,omitzero"`
	More   map[job.Event]int `cbor:"2,keyasint,omitzero"`
}

// Mailbox is what waits to go to one channel. It is replaced, never changed in place.
type Mailbox struct {
	// Open gathers new alerts. Sealed is the letter being sent: it no longer changes, so that a new
	// leader sends the same one under the same id.
	Open   Bundle `cbor:"1,keyasint,omitzero"`
	Sealed Bundle `cbor:"2,keyasint,omitzero"`
	// Due is when to seal or send next, and Gap the last pause, in milliseconds.
	Due int64 `cbor:"3,keyasint,omitzero"`
	Gap int64 `cbor:"4,keyasint,omitzero"`
	// Problem is why the last attempt failed, if it did.
	Problem string `cbor:"5,keyasint,omitzero"`
}

// Pending is the number of alerts that have yet to leave.
func (m *Mailbox) Pending() int {
	n := len(m.Open.Alerts) + len(m.Sealed.Alerts)
	for _, more := range []map[job.Event]int{m.Open.More, m.Sealed.More} {
		for _, count := range more {
			n += count
		}
	}
	return n
}

// Ready reports whether it is time to seal or send. A due time that is too far off was set by a
// clock that has since come back.
func (m *Mailbox) Ready(now int64) bool {
	return m.Pending() > 0 && (now >= m.Due || m.Due > now+2*maxGap.Milliseconds())
}

// Mailboxes walks the outbox, in no order.
func (s *State) Mailboxes() iter.Seq2[Address, *Mailbox] { return maps.All(s.t.Outbox) }

// Mailbox finds one mailbox, or nil.
func (s *State) Mailbox(to Address) *Mailbox { return s.t.Outbox[to] }

// Letter is a mailbox's sealed letter, if it has one.
func (s *State) Letter(to Address) (job.Letter, bool) {
	box := s.t.Outbox[to]
	if box == nil || len(box.Sealed.Alerts) == 0 {
		return job.Letter{}, false
	}
	channel := job.Channel{ID: job.SiteChannel, User: to.User, Kind: job.Mail}
	if own, ok := s.t.Channels.find(to.User, to.Channel); ok {
		channel = *own
	}
	first := box.Sealed.Alerts[0]
	id := fmt.Sprintf("%d-%d-%d", first.Time, first.ID, to.Channel)
	return job.Letter{ID: id, Channel: channel, Alerts: box.Sealed.Alerts, More: box.Sealed.More}, true
}

// Site reports whether alerts also go to the addresses that a cron-job.org master holds.
func (s *State) Site() bool { return s.t.Site }

// alert tells a job's owner, or for a script every administrator.
func (st *step) alert(e *entry, event job.Event, run *job.Run) {
	alert := job.Alert{
		ID: next(&st.t.Counters.Alert), Event: event, Time: st.second(),
		Title: cmp.Or(e.Job.Title, e.Job.Name), Streak: e.Health.Streak, Run: *run,
	}
	st.effects.Record.Alerts = append(st.effects.Record.Alerts, alert)
	owner := e.Job.User
	if owner != job.System {
		st.postAll(owner, alert)
		if st.Site() && e.origin() == fromChronos && event != job.EventMissed {
			st.post(Address{User: owner, Channel: job.SiteChannel}, alert)
		}
		return
	}
	for user := range st.t.Channels { // Each mailbox is its own, so the order does not matter.
		if st.t.Users[user].Admin {
			st.postAll(user, alert)
		}
	}
}

func (st *step) postAll(user job.UserID, alert job.Alert) {
	for _, channel := range st.t.Channels[user] {
		st.post(Address{User: user, Channel: channel.ID}, alert)
	}
}

func (st *step) post(to Address, alert job.Alert) {
	var box Mailbox
	if old := st.t.Outbox[to]; old != nil {
		box = *old
	}
	if box.Pending() == 0 {
		if st.stamp > box.Due+box.Gap {
			box.Gap = 0
		}
		box.Due = max(box.Due, st.stamp+gather.Milliseconds())
	}
	if len(box.Open.Alerts) < maxListed {
		box.Open.Alerts = append(slices.Clip(box.Open.Alerts), alert)
	} else {
		more := map[job.Event]int{}
		maps.Copy(more, box.Open.More)
		more[alert.Event]++
		box.Open.More = more
	}
	st.t.Outbox[to] = &box
	st.effects.Outbox = true
}

// Seal turns what has gathered in these mailboxes into letters, where none is being sent.
type Seal struct {
	Mailboxes []Address `cbor:"1,keyasint,omitzero"`
}

func (Seal) kind() Kind { return kindSeal }

func (op Seal) apply(st *step) Reply {
	for _, to := range op.Mailboxes {
		if old := st.t.Outbox[to]; old != nil && len(old.Sealed.Alerts) == 0 {
			box := *old
			box.Sealed, box.Open = box.Open, Bundle{}
			st.t.Outbox[to] = &box
		}
	}
	return Reply{}
}

// Posted reports an attempt to send a letter.
type Posted struct {
	To     Address `cbor:"1,keyasint,omitzero"`
	Letter string  `cbor:"2,keyasint,omitzero"`
	// Problem is empty on success. Final says that trying again would not help.
	Problem string `cbor:"3,keyasint,omitzero"`
	Final   bool   `cbor:"4,keyasint,omitzero"`
}

func (Posted) kind() Kind { return kindPosted }

func (op Posted) apply(st *step) Reply {
	letter, ok := st.Letter(op.To)
	if !ok || letter.ID != op.Letter {
		return Reply{}
	}
	box := *st.t.Outbox[op.To]
	if op.Problem == "" && box.Problem != "" {
		box.Gap = 0 // The pause had grown for the channel's failures, not for the alerts.
	}
	box.Problem = op.Problem
	box.Gap = min(max(2*box.Gap, minGap.Milliseconds()), maxGap.Milliseconds())
	box.Due = st.stamp + box.Gap
	if op.Problem == "" || op.Final || st.stamp > letter.Alerts[0].Time*1000+giveUpAfter.Milliseconds() {
		box.Sealed = Bundle{}
	}
	st.t.Outbox[op.To] = &box
	st.effects.Outbox = true
	return Reply{}
}

// SetSite says whether the cluster serves a cron-job.org site.
type SetSite struct {
	On bool `cbor:"1,keyasint,omitzero"`
}

func (SetSite) kind() Kind { return kindSetSite }

func (op SetSite) apply(st *step) Reply {
	st.t.Site = op.On
	return Reply{}
}
