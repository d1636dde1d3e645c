package service

import (
	"context"
	"strings"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/schedule"
)

// verdictPause is how long a ping waits for the leader's verdict on an earlier time, before it tries again.
const verdictPause = 100 * time.Millisecond

func (s *Service) checkInAt(address string) fsm.CheckIn {
	return fsm.Get(s.parts.Machine, func(st *fsm.State) fsm.CheckIn { return st.CheckInAt(strings.ToLower(address)) })
}

// pingCheckIn commits a ping. It starts from this node's state, which may be behind: a barrier first would
// double the cost, and the command is refused if that matters.
func (s *Service) pingCheckIn(ctx context.Context, p *job.Ping) error {
	at := time.Now().Unix()
	var answer *fsm.Answer
	for tries := 0; ; tries++ {
		c := s.checkInAt(p.Address)
		if !c.Exists() {
			return job.ErrNoPing
		}
		op, err := c.PingAt(at)
		if err != nil {
			return job.Errorf(job.CodeUnavailable, "this node cannot read the check-in's schedule")
		}
		if answer == nil {
			answer = new(s.answerOf(p, c.Job.User, at))
		}
		op.Signal, op.RID, op.Answer = p.Signal, p.RID, *answer
		reply, err := s.parts.Cluster.Propose(ctx, op)
		if !job.Is(err, job.CodeConflict) || len(reply.IDs) == 0 {
			return err
		}
		if leaderTime := reply.IDs[0]; !op.Timely(leaderTime) {
			at = leaderTime
		}
		if err := s.parts.Cluster.WaitApplied(ctx, reply.Index); err != nil {
			return err
		}
		select { // Once ctx has ended, the next proposal says so.
		case <-time.After(time.Duration(min(tries, 3)) * verdictPause):
		case <-ctx.Done():
		}
	}
}

// keepKind refuses what an edit must not do to a job's kind. Of a check-in's schedule and its period, it keeps the one that is new.
func keepKind(old, j *job.Job, stored bool) error {
	switch {
	case j.StoredKind == job.Script:
		return job.Invalid("kind", "a script is a file on a node, and no API can make one")
	case stored && j.StoredKind != old.Kind():
		return job.Invalid("kind", "is %s, and cannot be changed: delete the job and make a new one", old.Kind())
	case !stored || j.StoredKind != job.CheckIn || j.Period == 0:
		return nil
	}
	bare := schedule.Spec{Zone: j.Schedule.Zone, ExpiresAt: j.Schedule.ExpiresAt}
	if old.Period == 0 && j.Schedule == old.Schedule {
		j.Schedule = bare
	} else if old.Period == j.Period && j.Schedule != bare {
		j.Period = 0
	}
	return nil
}

// checkTarget refuses a request's URL that cannot be called.
func checkTarget(j *job.Job) error {
	if j.Kind() == job.CheckIn {
		return nil
	}
	return job.CheckURL(j.URL)
}
