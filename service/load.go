package service

import (
	"context"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/schedule"
)

// UserLoad is a user's schedule load: 1 for each job that fires every minute.
type UserLoad struct {
	User job.UserID
	Load float64
}

// ScheduleLoad adds up the load of the caller's enabled, unexpired jobs.
func (s *Service) ScheduleLoad(ctx context.Context, c Caller) (float64, error) {
	if err := s.begin(ctx, &c, fsm.View); err != nil {
		return 0, err
	}
	load, _ := s.loadOf(c)
	return load, nil
}

// ScheduleLoads gives the load of each user who has an enabled, unexpired job. It is for Thrift, whose
// callers are trusted with every user.
func (s *Service) ScheduleLoads(ctx context.Context) ([]UserLoad, error) {
	if err := s.barrier(ctx); err != nil {
		return nil, err
	}
	users := fsm.Get(s.parts.Machine, (*fsm.State).JobOwners)
	slices.Sort(users)
	var loads []UserLoad
	for _, user := range users {
		if load, live := s.loadOf(Trusted(user)); live && user != job.System {
			loads = append(loads, UserLoad{user, load})
		}
	}
	return loads, nil
}

func (s *Service) loadOf(c Caller) (load float64, live bool) {
	now := time.Now().Unix()
	for j := range s.walk(c, 0) {
		if compiled, err := schedule.Compile(j.Schedule); err == nil && j.Enabled && !compiled.Expired(now) {
			load, live = load+compiled.Load(now), true
		}
	}
	return load, live
}
