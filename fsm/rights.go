package fsm

import (
	"slices"

	"carillon/job"
)

// Action is what an actor wants to do.
type Action uint8

// The actions. The first five are about one owner's things, and the others about the whole cluster.
const (
	View Action = iota
	// Operate starts, ends, pauses or resumes work, or reads what it has answered.
	Operate
	// Edit makes, changes or deletes jobs, calendars and folders.
	Edit
	// Exempt is an Edit that picks a job's id, group or type. A group sets a job's limits, and a job of
	// the monitoring type is never disabled, so users may not choose these for themselves.
	Exempt
	// Manage sets secrets, destinations, channels, keys and members.
	Manage
	// Oversee is to see all users, members and scripts.
	Oversee
	// Administer changes users, groups or the cluster, or takes a backup.
	Administer
)

// demands says who may do each action: the least role, and whether it must be an administrator's.
var demands = [...]struct {
	role  job.Role
	admin bool
}{
	View:       {job.RoleViewer, false},
	Operate:    {job.RoleOperator, false},
	Edit:       {job.RoleEditor, false},
	Exempt:     {job.RoleEditor, true},
	Manage:     {job.RoleOwner, false},
	Oversee:    {job.RoleViewer, true},
	Administer: {job.RoleOwner, true},
}

// Refusals that callers can tell apart.
var (
	ErrBadKey   = job.Errorf(job.CodeUnauthenticated, "the API key is missing, unknown or revoked")
	ErrExpired  = job.Errorf(job.CodeUnauthenticated, "the API key has expired")
	ErrNotAdmin = job.Errorf(job.CodeForbidden, "this needs an administrator's key")
	errStranger = job.Errorf(job.CodeForbidden, "this needs a role in that user's team, or an administrator's key")
)

// Rights are what one actor may do, as the state had it at some moment. The zero value may do nothing.
type Rights struct {
	// User is the owner of their own things, and an Admin of everybody's.
	User  job.UserID
	Admin bool
	Teams []job.Membership
	// Most is the key's own role, which caps all of the above.
	Most job.Role
	// Thrift is trusted with every user's jobs, and with nothing else.
	Thrift bool
}

// ThriftRights are those of a Thrift call.
func ThriftRights() Rights { return Rights{Thrift: true, Most: job.RoleEditor} }

// RightsOf says what a key may do, whether or not it has expired.
func (s *State) RightsOf(key job.Key) Rights {
	account, registered := s.User(key.User)
	if !registered {
		return Rights{}
	}
	r := Rights{User: account.ID, Most: key.Most()}
	if !key.Confined {
		r.Admin, r.Teams = account.Admin, s.TeamsOf(account.ID)
	}
	if key.Session {
		r.Admin, r.Teams = r.Admin || key.Admin, highestRoles(slices.Concat(r.Teams, key.Teams))
	}
	return r
}

// RoleOver is the actor's role over one owner's things.
func (r Rights) RoleOver(owner job.UserID) job.Role { return min(r.standing(owner), r.Most) }

// standing is the role before the key has capped it.
func (r Rights) standing(owner job.UserID) (role job.Role) {
	if r.Admin || r.Thrift || owner == r.User {
		return job.RoleOwner
	}
	for _, m := range r.Teams {
		if m.Team == owner {
			role = max(role, m.Role)
		}
	}
	return role
}

// Check is the one judge of rights. It says why the actor may not do the action to the owner's things.
func (r Rights) Check(owner job.UserID, action Action) *job.Error {
	// job.System owns the scripts, which no API can change and Thrift cannot see.
	if owner <= job.System && action <= Manage && (r.Thrift || action >= Edit) {
		return errNoOwner
	}
	switch demand, standing := demands[action], r.standing(owner); {
	case r.Thrift && action <= Exempt:
		return nil
	case r.Thrift || demand.admin && !r.Admin || owner <= job.System && !r.Admin:
		return ErrNotAdmin
	case standing == job.NoRole:
		return errStranger
	case standing < demand.role:
		return job.Errorf(job.CodeForbidden, "this needs the role %s, and yours in this team is %s", demand.role, standing)
	case r.Most == job.RoleViewer && r.Most < demand.role:
		return job.Errorf(job.CodeForbidden, "this key is read-only")
	case r.Most < demand.role:
		return job.Errorf(job.CodeForbidden, "this needs the role %s, and this key has only %s", demand.role, r.Most)
	}
	return nil
}

var errNoOwner = job.Invalid("userId", "must be above 0")
