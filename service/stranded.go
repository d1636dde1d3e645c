package service

import (
	"cmp"
	"slices"

	"carillon/fsm"
	"carillon/job"
)

// A change to a secret or a destination can leave what uses it unable to make its request. The change is still
// made, since a leaked value must be stopped at once, but its answer names what it has stranded.

// undo takes a change back in an Access, so that a request can be judged as it was before.
type undo func(*job.Access)

// strandedBy is why j's request cannot be made, provided that it could be before the change. Otherwise it is nil.
func (s *Service) strandedBy(change undo, j *job.Job) error {
	access := fsm.Get(s.parts.Machine, func(st *fsm.State) *job.Access { return st.AccessOf(j) })
	why := j.CheckAccess(access)
	if why == nil || access == nil {
		return nil
	}
	change(access)
	if j.CheckAccess(access) == nil {
		return why
	}
	return nil
}

// warnOfStrandedJobs names the first of the caller's jobs and timers that the change has stranded, and counts the others.
func (s *Service) warnOfStrandedJobs(c Caller, change undo, uses func(*job.Job) bool) {
	var reason error
	stranded := s.nameJobs(c, func(j *job.Job) bool {
		if !uses(j) {
			return false
		}
		why := s.strandedBy(change, j)
		reason = cmp.Or(reason, why)
		return why != nil
	})
	if reason != nil {
		c.warn("", "%s can no longer be sent: %v", stranded, reason)
	}
}

func (s *Service) warnOfChangedDestination(c Caller, old *job.Destination) {
	if fsm.Get(s.parts.Machine, func(st *fsm.State) job.Uses { return st.LoadOf(c.User, old.Name).Uses }) == (job.Uses{}) {
		return
	}
	s.warnOfStrandedJobs(c, func(a *job.Access) { a.Destination = old }, func(j *job.Job) bool { return j.Destination == old.Name })
}

func (s *Service) warnOfChangedSecret(c Caller, old, secret *job.Secret) {
	change := func(a *job.Access) { a.Secrets = append([]*job.Secret{old}, a.Secrets...) } // The first of a name counts.
	if uses := fsm.Get(s.parts.Machine, func(st *fsm.State) job.Uses { return st.UsesOfSecret(c.User, old.Name) }); uses.Jobs+uses.Timers > 0 {
		s.warnOfStrandedJobs(c, change, func(j *job.Job) bool { return slices.Contains(j.SecretsUsed(), old.Name) })
	}
	for _, channel := range fsm.Get(s.parts.Machine, func(st *fsm.State) []job.Channel { return st.ChannelsOf(c.User) }) {
		if !slices.Contains(channel.SecretsUsed(), old.Name) {
			continue
		}
		if why := s.strandedBy(change, channel.Request()); why != nil {
			c.warn("", "channel %d can no longer get alerts: %v", channel.ID, why)
		}
		if channel.Kind == job.PagerDuty && secret.Value != old.Value {
			s.warnOfNewRoutingKey(c, channel.ID)
		}
	}
	for _, d := range fsm.Get(s.parts.Machine, func(st *fsm.State) []job.Destination { return st.DestinationsOf(c.User) }) {
		if !slices.Contains(d.SecretsUsed(), old.Name) || clientSecretObstacle(&d, old) != nil {
			continue
		}
		if why := clientSecretObstacle(&d, secret); why != nil {
			c.warn("", "the destination %s can no longer log in: %v", d.Name, why)
		}
	}
}

// clientSecretObstacle is why d may not log in with the secret that it names, or nil.
func clientSecretObstacle(d *job.Destination, secret *job.Secret) error {
	_, err := (&job.Access{Destination: d, Secrets: []*job.Secret{secret}}).ClientSecret()
	return err
}
