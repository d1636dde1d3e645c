package fsm

import (
	"cmp"
	"fmt"

	"carillon/codec"
	"carillon/job"
)

// Each command puts what it does on the trail. For jobs and for owned things that follows from storing them.

// authorOf is what the record says of an actor.
func (s *State) authorOf(actor Actor) job.Author {
	if actor == (Actor{}) {
		return job.Author{}
	}
	key, _ := s.Key(actor.Key)
	author := job.Author{Via: job.ViaAPI, User: key.User, Name: s.t.Users[key.User].Name, Key: key.ID, KeyTitle: key.Title, Note: actor.Note}
	if actor.Thrift {
		author.Via = job.ViaThrift
	} else if actor.Console {
		author.Via = job.ViaConsole
	}
	return author
}

// actAs makes author the one of the changes that follow, until the function that it returns is called.
func (st *step) actAs(author job.Author) (restore func()) {
	was := st.author
	st.author = author
	return func() { st.author = was }
}

// audit puts a change on the trail, as the step's author's. Format version 1 has no trail.
func (st *step) audit(c job.Change) { st.auditOver(c, nil) }

// auditOver is audit for a change to a job that was there before, as old.
func (st *step) auditOver(c job.Change, old *entry) {
	if st.Version() < 2 {
		return
	}
	if c.Revision == 0 {
		c.Revision = next(&st.t.Counters.Revision)
	}
	c.Author = st.author
	f := filed{Revision: c.Revision, Time: st.second(), Author: c.Author.User, Job: c.Job, Change: codec.Encode(&c)}
	if old != nil {
		f.Before, f.Over = codec.Encode(old.Job), old.Revision
	}
	st.shelve(shelfID{c.Owner, sectionOf(&c)}, f)
}

// changeTo starts the record of a change to a job's settings. Those of scripts are all the system's, whoever owns them.
func changeTo(j *job.Job, verb job.Verb, revision uint64) job.Change {
	return job.Change{Revision: revision, Owner: j.User, Job: j.ID, Verb: verb, Subject: job.OfJob, Name: cmp.Or(j.Name, j.Title)}
}

// UseOf is the record of something that was done with a job, such as a run, and that left it as it was.
func UseOf(j *job.Job, verb job.Verb, detail string) job.Change {
	c := changeTo(j, verb, 0)
	c.Owner, c.Detail = j.BelongsTo(), detail
	return c
}

// occasion is what a change to a job is recorded as, where its old and new settings would not tell.
type occasion struct {
	verb   job.Verb
	detail string
}

// auditJob records that old, which is nil for a new job, has become e.
func (st *step) auditJob(old, e *entry) {
	j, why := e.Job, st.occasion
	st.occasion = occasion{}
	switch {
	case st.Version() < 2:
		return
	case why.verb != "":
	case old == nil:
		why.verb = job.VerbCreate
	case j.Kind() == job.Script && j.Equal(old.Job): // Its host has only announced it again.
		return
	default:
		why = occasionOf(old.Job, j)
	}
	c := changeTo(j, why.verb, e.Revision)
	c.Detail = why.detail
	st.auditOver(c, old)
}

func occasionOf(old, j *job.Job) occasion {
	switch {
	case old.Enabled == j.Enabled && old.Pause == j.Pause || !old.EqualButForPause(j):
		return occasion{verb: job.VerbUpdate}
	case !j.Enabled:
		return occasion{verb: job.VerbPause}
	case j.Pause.To != 0:
		return occasion{job.VerbPause, "until " + job.UTCText(j.Pause.To)}
	}
	return occasion{verb: job.VerbResume}
}

// auditThing records that a thing other than a job was made, changed or deleted. What is not there is nil.
func auditThing[T interface {
	job.Described
	comparable
}](st *step, old, changed T) {
	var none T
	var before, after, named job.Description
	verb := job.VerbUpdate
	if old == none {
		verb = job.VerbCreate
	} else {
		before = old.Describe()
	}
	if changed == none {
		verb, named = job.VerbDelete, before
	} else {
		after = changed.Describe()
		named = after
	}
	if named.NamedAfter != 0 {
		named.Name = st.t.Users[named.NamedAfter].Name
	}
	st.audit(job.Change{Owner: named.Owner, Verb: verb, Subject: named.Subject, Name: named.Name, Differences: job.Differences(before, after)})
}

// found is what auditThing takes for the result of a look-up.
func found[T any](thing T, ok bool) *T {
	if !ok {
		return nil
	}
	return &thing
}

// auditSession records that somebody has signed in or out, which a node does for them.
func (st *step) auditSession(key job.Key, verb job.Verb, detail string) {
	defer st.actAs(st.authorOf(Actor{User: key.User, Key: key.ID, Console: true}))()
	st.audit(job.Change{Owner: key.User, Verb: verb, Subject: job.OfUser, Name: st.author.Name, Detail: detail})
}

func switchVerb(on bool, verb job.Verb) job.Verb {
	if on {
		return verb
	}
	return job.VerbResume
}

func runDetail(run job.RunID) string { return fmt.Sprint("run ", run) }

// Attest records something that an actor does outside the state, such as taking a backup.
type Attest struct {
	Owner job.UserID `cbor:"1,keyasint,omitzero" since:"2"`
	Job   job.ID     `cbor:"2,keyasint,omitzero" since:"2"`
	Deed  job.Change `cbor:"3,keyasint,omitzero" since:"2"`
}

// Attesting is the command that records c.
func Attesting(c job.Change) Attest { return Attest{c.Owner, c.Job, c} }

func (Attest) kind() Kind { return kindAttest }

func (op Attest) apply(st *step) Reply {
	op.Deed.Owner, op.Deed.Job = op.Owner, op.Job
	st.audit(op.Deed)
	return Reply{}
}
