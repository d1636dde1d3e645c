package service

import (
	"cmp"
	"context"
	"slices"

	"carillon/cluster"
	"carillon/fsm"
	"carillon/job"
)

// RunUnderWay is a run that a shutdown of its node would break off.
type RunUnderWay struct {
	Job     job.ID `cbor:"1,keyasint,omitzero"`
	Planned int64  `cbor:"2,keyasint,omitzero"`
}

// MemberRuns is what one member is running.
type MemberRuns struct {
	Runs []RunUnderWay // Oldest first.
	// Down is set if the member has been given up. Its runs then end only as unknown.
	Down bool
	// Problem is why its ordinary scripts are not among Runs, if they are not.
	Problem string
}

const listOrdinaryRuns cluster.Method[struct{}, []RunUnderWay] = "ordinary-runs"

func (s *Service) localOrdinaryRuns(context.Context, struct{}) (runs []RunUnderWay, _ error) {
	for _, task := range s.parts.Files.UnderWay() {
		runs = append(runs, RunUnderWay{task.Job.ID, task.Planned})
	}
	return runs, nil
}

// MemberRuns lists the runs under way on a member, for an administrator who wants to stop it.
func (s *Service) MemberRuns(ctx context.Context, c Caller, node string) (found MemberRuns, err error) {
	member, err := read(ctx, s, &c, fsm.Oversee, func(st *fsm.State) (fsm.Member, error) {
		member, err := findMember(st, node)
		for f := range st.HeldFlights() {
			if err == nil && f.Node == member.ID {
				found.Runs = append(found.Runs, RunUnderWay{f.Job.ID, f.Planned})
			}
		}
		return member, err
	})
	if err != nil {
		return MemberRuns{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, peerPatience)
	defer cancel()
	ordinary, err := listOrdinaryRuns.Call(ctx, s.parts.Cluster, member.ID, struct{}{})
	if err != nil {
		found.Down, found.Problem = member.DownSince != 0, job.AsError(err).Message
	}
	found.Runs = append(found.Runs, ordinary...)
	slices.SortFunc(found.Runs, func(a, b RunUnderWay) int {
		return cmp.Or(cmp.Compare(a.Planned, b.Planned), cmp.Compare(a.Job, b.Job))
	})
	return found, nil
}
