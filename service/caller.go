package service

import (
	"context"

	"carillon/fsm"
	"carillon/job"
)

// Caller is who an operation acts for. The zero Caller can do nothing.
type Caller struct {
	// User is whose jobs the caller sees. It is Account's id, unless an administrator used As.
	User    job.UserID
	Account job.User
	Key     job.Key
	trusted bool
}

// Trusted is the caller for a Thrift call, which names its user and has no login. Scripts and
// administration are out of its reach.
func Trusted(user job.UserID) Caller { return Caller{User: user, trusted: true} }

// Admin reports whether the caller is an administrator.
func (c Caller) Admin() bool { return c.Account.Admin }

// ReadOnly reports whether the caller's key can change nothing.
func (c Caller) ReadOnly() bool { return c.Key.ReadOnly }

// As lets an administrator act for another user, who need not be registered. job.System is the
// owner of the scripts. For anybody else, each operation then answers CodeForbidden.
func (c Caller) As(user job.UserID) Caller {
	c.User = user
	return c
}

// forJob is the caller that can reach the given job: scripts are no user's, but administrators see them.
func (c Caller) forJob(id job.ID) Caller {
	if id.IsScript() && c.Admin() {
		return c.As(job.System)
	}
	return c
}

// right is a set of things that an operation needs of its caller.
type right uint8

const (
	look   right = 0
	change right = 1
	admin  right = 2
	// owner needs a real user: nothing can be made in the name of job.System.
	owner right = 4
)

// begin checks the caller's rights. Unless this is a trusted caller's write, which needs none, it
// first waits for a barrier, so that a revoked key is refused on every node at once.
func (s *Service) begin(ctx context.Context, c Caller, need right) error {
	if !c.trusted || need&change == 0 {
		if err := s.barrier(ctx); err != nil {
			return err
		}
	}
	if !c.trusted {
		now, ok := fsm.Get(s.parts.Machine, func(st *fsm.State) Caller { return callerOf(st, c.Key.ID) }).known()
		if !ok || now.Key.Hash != c.Key.Hash { // After a recovery, the id may be another key's.
			return errBadKey
		}
		c.Account = now.Account
	}
	return c.check(need)
}

func (c Caller) known() (Caller, bool) { return c, c.Key.ID != 0 }

func callerOf(st *fsm.State, id job.KeyID) Caller {
	key, _ := st.Key(id)
	account, _ := st.User(key.User)
	return Caller{User: key.User, Account: account, Key: key}
}

func (c Caller) check(need right) error {
	switch {
	case c.User <= 0 && (c.trusted || need&owner != 0):
		return job.Invalid("userId", "must be above 0")
	case !c.Admin() && (need&admin != 0 || !c.trusted && c.User != c.Account.ID):
		return job.Errorf(job.CodeForbidden, "this needs an administrator's key")
	case need&change != 0 && c.ReadOnly():
		return job.Errorf(job.CodeForbidden, "this key is read-only")
	}
	return nil
}

// groupOf is the group that a user's new jobs get. One who is not registered is a chronos user.
func groupOf(st *fsm.State, user job.UserID) job.GroupID {
	if u, ok := st.User(user); ok {
		return u.Group
	}
	return job.ChronosGroup
}
