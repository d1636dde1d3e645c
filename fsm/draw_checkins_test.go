package fsm

import (
	"fmt"
	"maps"
	"slices"

	"carillon/job"
)

// asCheckIn makes a check-in of a job's settings.
func (d *dice) asCheckIn(j *job.Job) *job.Job {
	j.StoredKind, j.Grace, j.Period = job.CheckIn, 1+job.Seconds(d.IntN(5)), pick[job.Seconds](d, 0, 0, 3)
	j.Schedule.Cron, j.PingID = "*/2 * * * * *", fmt.Sprint("ping-", d.IntN(20))
	if j.Period != 0 {
		j.Schedule.Cron = ""
	}
	j.Tidy()
	return j
}

func (d *dice) putCheckIn() Op {
	j := job.Job{User: d.user(), Name: pick(d, "", d.name()), Group: job.StandardGroup}
	return PutJobs{Puts: []Put{{Job: d.asCheckIn(d.settings(j))}}}
}

func (d *dice) ping() Op {
	c := d.CheckInAt(pick(d, slices.Sorted(maps.Keys(d.checkIns.byPingID))...))
	if !c.Exists() {
		return d.putCheckIn()
	}
	op, _ := c.PingAt(d.now/1000 - pick[int64](d, 0, 0, 0, 2, 60))
	op.Signal, op.RID = pick(d, job.SignalSuccess, job.SignalFailure, job.SignalStart, job.SignalStart, job.SignalLog), pick(d, "", "a", "b")
	op.Answer.Status, _ = (&job.Ping{Signal: op.Signal}).Verdict()
	return op
}

func (d *dice) judgeCheckIns() Op {
	op := JudgeCheckIns{Made: d.now - pick[int64](d, 0, 0, 0, 9000), Outage: d.Outage()}
	for c := range d.DueCheckIns(d.now / 1000) {
		verdict, _ := c.VerdictAt(d.now/1000, op.Outage)
		op.Verdicts = append(op.Verdicts, verdict)
	}
	return op
}

// agendaOf lists what is derived from the check-ins.
func agendaOf(s *State) string {
	var all []appointment
	s.checkIns.agenda.Ascend(func(a appointment) bool {
		all = append(all, a)
		return true
	})
	return fmt.Sprint(all, s.checkIns.byPingID)
}
