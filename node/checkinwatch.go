package node

import (
	"context"
	"log/slog"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const (
	judgeEvery = 200 * time.Millisecond
	// verdictsPerCommand keeps each command short, so that pings and claims get in between those of a storm.
	verdictsPerCommand = 500
)

// watchCheckIns is the leader's duty to notice the pings that have not come.
func (n *Node) watchCheckIns(ctx context.Context) {
	w := checkInWatch{machine: n.machine, log: n.log, unreadable: map[job.ID]uint64{}}
	for pause(ctx, judgeEvery) {
		for n.Cluster.MayBlame(ctx) {
			op := w.look(time.Now())
			if len(op.Verdicts) == 0 {
				break
			}
			if _, err := n.Cluster.Propose(ctx, op); err != nil || len(op.Verdicts) < verdictsPerCommand {
				break // The next look finds what is left.
			}
		}
	}
}

// checkInWatch works out verdicts. Time is passed in.
type checkInWatch struct {
	machine *fsm.Machine
	log     *slog.Logger
	// unreadable has the revision of each check-in whose schedule this node cannot read, so that it holds up no other.
	unreadable map[job.ID]uint64
}

func (w *checkInWatch) look(now time.Time) fsm.JudgeCheckIns {
	op := fsm.JudgeCheckIns{Made: now.UnixMilli()}
	var due []fsm.CheckIn
	w.machine.Read(func(st *fsm.State) {
		op.Outage = st.Outage()
		for c := range st.DueCheckIns(now.Unix()) {
			if w.unreadable[c.Job.ID] != c.Revision {
				due = append(due, c)
			}
			if len(due) == verdictsPerCommand {
				break
			}
		}
	})
	for i := range due {
		c := &due[i]
		verdict, err := c.VerdictAt(now.Unix(), op.Outage)
		if err != nil {
			w.unreadable[c.Job.ID] = c.Revision
			w.log.Error("the leader cannot read a check-in's schedule, so a missing ping goes unnoticed", "job", c.Job.ID, "error", err)
			continue
		}
		op.Verdicts = append(op.Verdicts, verdict)
	}
	return op
}
