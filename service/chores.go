package service

import (
	"context"

	"carillon/fsm"
	"carillon/job"
)

// FinishChores takes the steps that are left of changes to all of a user's jobs. Each is a command of its own,
// so that other users' claims get in between.
func (s *Service) FinishChores(ctx context.Context, user job.UserID) error {
	for user != 0 {
		reply, err := s.propose(ctx, fsm.Proceed{User: user})
		if err != nil {
			return job.Errorf(job.CodeUncertain,
				"the change is stored, but has not reached every job yet; the cluster finishes it as soon as it has a majority")
		}
		user = reply.Unfinished
	}
	return nil
}
