package service

import (
	"context"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/token"
)

// callbackAt is the recipient for a callback's token, or nil if the address is no such token of this cluster.
func (s *Service) callbackAt(address string) recipient {
	run, ours := token.ReadCallback(fsm.Get(s.parts.Machine, (*fsm.State).TokenKey), address)
	if !ours {
		return nil
	}
	return func(ctx context.Context, p *job.Ping) error { return s.callBack(ctx, run, p) }
}

// callBack ends a run with the ping's result. If the run is over, as it is for a ping that is repeated, nothing
// changes and nothing enters the log.
func (s *Service) callBack(ctx context.Context, run job.Callback, p *job.Ping) error {
	switch p.Signal {
	case job.SignalStart: // Clients of Healthchecks say so by themselves, and the run has already begun.
		return nil
	case job.SignalLog:
		return job.Invalid("log", "a callback keeps no log; send the output as the body of the result")
	}
	find := func(st *fsm.State) *fsm.Flight { return st.FlightFor(run) }
	f := fsm.Get(s.parts.Machine, find)
	if f == nil { // A quick target can be ahead of this node, which has yet to hear of the claim.
		if err := s.parts.Cluster.CatchUp(ctx); err != nil {
			return err
		}
		f = fsm.Get(s.parts.Machine, find)
	}
	if f == nil {
		return nil
	}
	return done(s.propose(ctx, fsm.CallBack{Run: run, Answer: s.answerOf(p, f.User, max(f.Planned, f.Asked))}))
}
