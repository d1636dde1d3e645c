package fsm

import (
	"net/netip"
	"slices"

	"carillon/job"
)

// MustConfine reports whether a key that the actor makes for the user has to be [job.Key.Confined].
func (r Rights) MustConfine(maker job.Key, user job.UserID) bool {
	return maker.Confined || user != r.User && !r.Admin
}

// checkMade says why a key would have more rights than its maker. Its role cannot, as only an owner makes keys.
func (r Rights) checkMade(key, maker job.Key) *job.Error {
	if err := r.Check(key.User, Manage); err != nil {
		return err
	}
	switch horizon := maker.Horizon(); {
	case horizon != 0 && (key.Expires == 0 || key.Expires > horizon):
		return beyond("expiresAt", "this key expires at %s, so it cannot make one that lasts longer", maker.ExpiryText())
	case !key.Confined && r.MustConfine(maker, key.User):
		return beyond("confined", "this key can make only one that is confined to its user's own things")
	case key.Session || key.Admin || len(key.Teams) > 0:
		return beyond("", "only a sign-in makes a session")
	}
	return checkRangesWithin(key.From, maker)
}

// checkMadeForAgents is checkMade for an agent key, which never expires.
func (r Rights) checkMadeForAgents(key job.AgentKey, maker job.Key) *job.Error {
	if err := r.Check(job.System, Administer); err != nil {
		return err
	}
	if maker.Horizon() != 0 {
		return beyond("", "an agent key does not expire, so it takes a key that does not either; this one expires at %s", maker.ExpiryText())
	}
	return checkRangesWithin(key.From, maker)
}

func beyond(field, format string, args ...any) *job.Error {
	err := job.Errorf(job.CodeForbidden, format, args...)
	err.Field = field
	return err
}

func checkRangesWithin(ranges []netip.Prefix, maker job.Key) *job.Error {
	if len(ranges) == 0 && len(maker.From) > 0 {
		return beyond("from", "this key does not work from every address, so it cannot make one that does")
	}
	for _, from := range ranges {
		if !maker.Reaches(from) {
			return beyond("from", "this key does not work from all of %s, so it cannot make one that does", from)
		}
	}
	return nil
}

// checkWayIn refuses a command that would take away the last lasting key of any administrator. Only
// somebody with access to a data folder could then manage the cluster.
func (s *State) checkWayIn(op Op) *job.Error {
	const first = "first give an administrator another with `carillon key add`"
	switch op := op.(type) {
	case DeleteKey:
		if s.endsWayIn(op.User, op.Key) {
			return job.Errorf(job.CodeConflict, "key %d is the last full key of an administrator that does not expire; %s", op.Key, first)
		}
	case DeleteUser:
		return s.checkWayIn(PutUser{User: job.User{ID: op.User}})
	case PutUser:
		// The only administrator of all gets a plainer refusal from the command itself.
		if old := s.t.Users[op.User.ID]; !op.New && !op.User.Admin && !s.lastAdmin(old) && s.endsWayIn(old.ID, 0) {
			return job.Errorf(job.CodeConflict, "%s is the only administrator with a full key that does not expire; %s", old.Name, first)
		}
	}
	return nil
}

// Indispensable reports whether the key is the last [job.Key.Lasting] one of the administrators.
func (s *State) Indispensable(key job.Key) bool { return s.endsWayIn(key.User, key.ID) }

// endsWayIn reports whether administrators have lasting keys, and all of those would go with one of a user's
// keys, or for a key of 0 with all of them.
func (s *State) endsWayIn(user job.UserID, key job.KeyID) bool {
	goes := func(k job.Key) bool { return k.Lasting() && k.User == user && (key == 0 || k.ID == key) }
	stays := func(k job.Key) bool { return k.Lasting() && !goes(k) }
	if !s.accounts.admins[user] || !slices.ContainsFunc(s.KeysOf(user), goes) {
		return false
	}
	return !slices.ContainsFunc(s.Admins(), func(admin job.UserID) bool { return slices.ContainsFunc(s.KeysOf(admin), stays) })
}

// keepWayIn is checkWayIn as a command is applied. Under version 1 its sender has asked.
func (st *step) keepWayIn(op Op) *job.Error {
	if st.Version() < 2 {
		return nil
	}
	return st.checkWayIn(op)
}

// checkNotMadeLasting keeps a person from storing for themselves what the provider's groups give them, as
// they would then not lose it with the group.
func (s *State) checkNotMadeLasting(key job.Key, op Op) *job.Error {
	if !key.Session {
		return nil
	}
	stored, gains := s.RightsOf(job.Key{User: key.User}), false
	switch op := op.(type) {
	case PutMembership:
		gains = op.Membership.User == key.User && op.Membership.Role > stored.RoleOver(op.Membership.Team)
	case PutUser:
		gains = op.User.ID == key.User && op.User.Admin && !stored.Admin
	}
	if gains {
		return job.Errorf(job.CodeForbidden, "a role from the sign-in provider ends with its group, so only somebody else can give you a lasting one")
	}
	return nil
}
