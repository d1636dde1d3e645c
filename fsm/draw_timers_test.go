package fsm

import (
	"maps"
	"slices"

	"carillon/job"
)

// someTimer is one that exists, or else one that is made up.
func (d *dice) someTimer() *entry {
	all := []*entry{{Job: &job.Job{User: d.user(), Name: d.name()}}}
	for _, user := range slices.Sorted(maps.Keys(d.timerIndex.counts)) {
		all = slices.AppendSeq(all, d.timersOf(user, FromStart))
	}
	return pick(d, all...)
}

func (d *dice) setTimers() Op {
	old := d.someTimer().Job
	op := SetTimers{User: pick(d, old.User, d.user()), Room: pick[int64](d, 1<<30, 1<<30, 1<<30, 600)}
	for _, name := range []string{pick(d, old.Name, d.name()), d.name()}[:1+d.IntN(2)] {
		j := job.NewTimer()
		j.Name, j.URL, j.Body = name, "https://example.com/", pick(d, "", "", "", "order", "%secret:p%")
		j.Schedule.At, j.Spread = pick(d, old.SetFor(), d.now/1000-5, d.now/1000, d.now/1000+2), pick[job.Seconds](d, 0, 0, 0, 3)
		j.Enabled, j.AtLeastOnce, j.Retry = !d.oneIn(8), !d.oneIn(3), job.Retry{Count: d.Int32N(2), Backoff: 1}
		j.Destination, j.AwaitResult = pick(d, d.DestinationsOf(op.User)...).Name, pick[job.Seconds](d, 0, 0, 0, 20)
		op.Timers = append(op.Timers, j)
	}
	return op
}

func (d *dice) cancelTimer() Op {
	j := d.someTimer().Job
	return CancelTimer{User: j.User, Name: j.Name}
}

func (d *dice) resendTimers() Op {
	j := d.someTimer().Job
	return ResendTimers{User: j.User, Name: pick(d, "", j.Name)}
}

// timerFiring claims a timer, or gives it up as missed.
func (d *dice) timerFiring() Firing {
	e := d.someTimer()
	firing, due := Firing{Job: e.Job.ID, Revision: e.Revision, After: e.Ledger.Through}, e.Job.Due()
	if d.oneIn(4) {
		firing.Missed = job.Stretch{First: due, Last: due, Count: 1}
	} else {
		firing.Planned = due
	}
	return firing
}
