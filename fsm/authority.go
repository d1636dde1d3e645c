package fsm

import (
	"cmp"

	"carillon/job"
)

// Actor is who asks for something. It may be somebody else than the owner of what is asked for.
type Actor struct {
	User job.UserID `cbor:"1,keyasint,omitzero"`
	Key  job.KeyID  `cbor:"2,keyasint,omitzero"`
	// Thrift is set in place of a key. That service has no login, and is trusted with every user's jobs.
	Thrift bool `cbor:"3,keyasint,omitzero"`
}

// Action is what an actor wants to do.
type Action uint8

// The actions. The first four are about one owner's things, and the others about the whole cluster.
const (
	View Action = iota
	// Operate starts or ends work: a run, a test run or a test alert.
	Operate
	// Edit makes, changes or deletes things.
	Edit
	// Exempt is an Edit that picks a job's id, group or type. A group sets a job's limits, and a job of
	// the monitoring type is never disabled, so users may not choose these for themselves.
	Exempt
	// Oversee is to see all users, members and scripts.
	Oversee
	// Administer changes users, groups or the cluster, or takes a backup.
	Administer
)

// Two of the refusals of Authorise.
var (
	ErrBadKey   = job.Errorf(job.CodeUnauthenticated, "the API key is missing, unknown or revoked")
	ErrNotAdmin = job.Errorf(job.CodeForbidden, "this needs an administrator's key")
)

// Authorise is the one judge of rights. A read asks it after a barrier. A command is judged again as
// it is applied, since its actor may have lost a right while it was on its way.
func (s *State) Authorise(actor Actor, owner job.UserID, action Action) *job.Error {
	key, known := s.Key(actor.Key)
	if !actor.Thrift && (!known || key.User != actor.User) {
		return ErrBadKey
	}
	// job.System owns the scripts, which no API can change and Thrift cannot see.
	if owner <= job.System && action <= Exempt && (actor.Thrift || action >= Edit) {
		return job.Invalid("userId", "must be above 0")
	}
	var allowed bool
	switch account, _ := s.User(key.User); {
	case actor.Thrift:
		allowed = action <= Exempt
	case account.Admin:
		allowed = true
	default:
		allowed = action <= Edit && owner == account.ID
	}
	if !allowed {
		return ErrNotAdmin
	}
	if key.ReadOnly && action != View && action != Oversee {
		return job.Errorf(job.CodeForbidden, "this key is read-only")
	}
	return nil
}

// Authorise is [State.Authorise], by the state as it stands.
func (m *Machine) Authorise(actor Actor, owner job.UserID, action Action) error {
	if err := Get(m, func(s *State) *job.Error { return s.Authorise(actor, owner, action) }); err != nil {
		return err
	}
	return nil
}

// By makes op an actor's. An Op without one is a node's own, and is not judged.
func By(actor Actor, op Op) Op { return signed{op, actor} }

type signed struct {
	Op
	actor Actor
}

// unsign is the inverse of By.
func unsign(op Op) (Actor, Op) {
	if s, ok := op.(signed); ok {
		return s.actor, s.Op
	}
	return Actor{}, op
}

// judge says why the actor may not have op applied. What is not listed here is for administrators.
func (s *State) judge(actor Actor, op Op) *job.Error {
	if actor == (Actor{}) {
		return nil
	}
	switch op := op.(type) {
	case PutJobs:
		for _, put := range op.Puts {
			if err := s.Authorise(actor, put.Job.User, s.actionOf(put)); err != nil {
				return err
			}
		}
		return nil
	case ChangeUserJobs:
		if op.Group != nil {
			return s.Authorise(actor, op.User, Exempt)
		}
		return s.Authorise(actor, op.User, Edit)
	case DeleteJobs:
		return s.Authorise(actor, op.User, Edit)
	case SwitchJobs:
		return s.Authorise(actor, op.User, Edit)
	case PauseJobs:
		return s.Authorise(actor, op.User, Edit)
	case PutCalendar:
		return s.Authorise(actor, op.Calendar.User, Edit)
	case DeleteCalendar:
		return s.Authorise(actor, op.User, Edit)
	case RunNow:
		return s.Authorise(actor, op.User, Operate)
	case Replay:
		return s.Authorise(actor, op.User, Operate)
	case Cancel:
		return s.Authorise(actor, op.User, Operate)
	case PutKey:
		return s.Authorise(actor, op.Key.User, Edit)
	case DeleteKey:
		return s.Authorise(actor, op.User, Edit)
	case PutFolder:
		return s.Authorise(actor, op.Folder.User, Edit)
	case DeleteFolder:
		return s.Authorise(actor, op.User, Edit)
	case PutChannel:
		return s.Authorise(actor, op.Channel.User, Edit)
	case DeleteChannel:
		return s.Authorise(actor, op.User, Edit)
	case PutSecret:
		return s.Authorise(actor, op.Secret.User, Edit)
	case DeleteSecret:
		return s.Authorise(actor, op.User, Edit)
	case PutDestination:
		return s.Authorise(actor, op.Destination.User, Edit)
	case DeleteDestination:
		return s.Authorise(actor, op.User, Edit)
	}
	return s.Authorise(actor, job.System, Administer)
}

// actionOf is Exempt for a put that picks the job's id, group or type.
func (s *State) actionOf(put Put) Action {
	usual := job.Job{Group: cmp.Or(put.OwnerGroup, s.GroupOf(put.Job.User))}
	if put.Over != 0 {
		old := s.entry(put.Job.ID)
		if old == nil || old.Revision != put.Over {
			return Edit // It is refused as out of date, and then made again.
		}
		usual.ID, usual.Group, usual.Type = old.Job.ID, old.Job.Group, old.Job.Type
	}
	if j := put.Job; j.ID != usual.ID || j.Group != usual.Group || j.Type != usual.Type {
		return Exempt
	}
	return Edit
}
