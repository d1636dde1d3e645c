package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/google/btree"

	"carillon/job"
)

// A person is a user who signs in through the identity provider. Each sign-in stores a short-lived session key
// with the roles that their groups give. No role is stored anywhere else, so none outlasts the sessions.

// MaxSessions bounds one person's session keys. A further one ends the oldest.
const MaxSessions = 20

// people indexes the persons and their session keys.
type people struct {
	byIdentity map[job.Identity]job.UserID
	sessions   map[job.UserID][]job.KeyID // Oldest first.
	byEnd      *btree.BTreeG[sessionEnd]
	inTeam     map[job.UserID]tally[job.KeyID] // The sessions that have a role in each team.
}

type sessionEnd struct {
	expires int64
	key     job.KeyID
}

func (a sessionEnd) less(b sessionEnd) bool {
	return cmp.Or(cmp.Compare(a.expires, b.expires), cmp.Compare(a.key, b.key)) < 0
}

func newPeople(t *tables) people {
	p := people{map[job.Identity]job.UserID{}, map[job.UserID][]job.KeyID{}, btree.NewG(treeDegree, sessionEnd.less), map[job.UserID]tally[job.KeyID]{}}
	for _, u := range t.Users {
		if u.IsPerson() {
			p.byIdentity[u.Identity] = u.ID
		}
	}
	for _, key := range sorted(t.Keys) {
		if key.Session {
			p.add(key)
		}
	}
	return p
}

func (p people) add(session job.Key) {
	p.sessions[session.User] = append(slices.Clone(p.sessions[session.User]), session.ID)
	p.byEnd.ReplaceOrInsert(sessionEnd{session.Expires, session.ID})
	p.countRoles(session, 1)
}

func (p people) countRoles(session job.Key, n int) {
	for _, m := range session.Teams {
		if p.inTeam[m.Team] == nil {
			p.inTeam[m.Team] = tally[job.KeyID]{}
		}
		if p.inTeam[m.Team].add(session.ID, n); len(p.inTeam[m.Team]) == 0 {
			delete(p.inTeam, m.Team)
		}
	}
}

// setRoles stores a session key with other roles in teams.
func (s *State) setRoles(session job.Key, teams []job.Membership) {
	s.people.countRoles(session, -1)
	session.Teams = teams
	s.people.countRoles(session, 1)
	s.t.Keys[session.ID] = session
}

// HasSessions reports whether a person has session keys, which may have expired.
func (s *State) HasSessions(who job.Identity) bool {
	return len(s.people.sessions[s.people.byIdentity[who]]) > 0
}

// SessionsIn lists the session keys that have a role in a team at the given Unix second, in the order in which they end.
func (s *State) SessionsIn(team job.UserID, now int64) (keys []job.Key) {
	for id := range s.people.inTeam[team] {
		if key := s.t.Keys[id]; key.Expires > now {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b job.Key) int { return cmp.Or(cmp.Compare(a.Expires, b.Expires), cmp.Compare(a.ID, b.ID)) })
	return keys
}

// Grant is a role in the team of that name.
type Grant struct {
	Team string   `cbor:"1,keyasint,omitzero" since:"2"`
	Role job.Role `cbor:"2,keyasint,omitzero" since:"2"`
}

// StartSession signs in a person for whom the provider has vouched, and gives their other sessions the same roles.
// It makes their user and their teams if need be. The reply has the session key's id, and then those of new teams.
// With neither Admin nor Grants it only ends their sessions.
type StartSession struct {
	Identity job.Identity `cbor:"1,keyasint,omitzero" since:"2"`
	// Name is for a new user, who gets a number after it if it is taken.
	Name   string  `cbor:"2,keyasint,omitzero" since:"2"`
	Admin  bool    `cbor:"3,keyasint,omitzero" since:"2"`
	Grants []Grant `cbor:"4,keyasint,omitzero" since:"2"`
	Login  Login   `cbor:"5,keyasint,omitzero" since:"2"`
}

func (StartSession) kind() Kind { return kindStartSession }

func (op StartSession) apply(st *step) Reply {
	user, known := st.people.byIdentity[op.Identity]
	if !op.Admin && len(op.Grants) == 0 {
		if st.HasSessions(op.Identity) {
			st.audit(job.Change{Owner: user, Verb: job.VerbSignOut, Subject: job.OfUser, Name: st.t.Users[user].Name, Detail: "their groups no longer give a role"})
		}
		st.endSessionsOf(user)
		return Reply{}
	}
	st.dropExpiredSessions()
	teams, newTeams := st.teamsFor(op.Grants)
	if !known {
		user = st.addUser(job.User{Name: st.freeName(op.Name), Identity: op.Identity})
		st.people.byIdentity[op.Identity] = user
	}
	for i := range teams {
		teams[i].User = user
	}
	if older := st.people.sessions[user]; len(older) >= MaxSessions {
		st.endSession(older[0])
	}
	session := job.Key{
		ID: next(&st.t.Counters.Key), User: user, Hash: op.Login.Hash, Created: st.second(), Expires: op.Login.Expires, Session: true,
	}
	// It stays out of keyByHash, so that it opens the console and not the API.
	st.t.Keys[session.ID], st.t.Logins[session.ID] = session, Logins{op.Login}
	st.people.add(session)
	for _, id := range st.people.sessions[user] {
		key := st.t.Keys[id]
		key.Admin = op.Admin
		st.setRoles(key, teams)
	}
	st.auditSession(session, job.VerbSignIn, "through the provider, as "+st.rolesText(op.Admin, teams))
	return Reply{IDs: append([]int64{int64(session.ID)}, newTeams...)}
}

func (s *State) rolesText(admin bool, teams []job.Membership) string {
	var roles []string
	if admin {
		roles = append(roles, "administrator")
	}
	for _, m := range teams {
		roles = append(roles, fmt.Sprintf("%s of %s", m.Role, s.t.Users[m.Team].Name))
	}
	return strings.Join(roles, ", ")
}

// teamsFor finds the teams that grants name, and makes those that are missing.
func (st *step) teamsFor(grants []Grant) (teams []job.Membership, made []int64) {
	for _, g := range grants {
		team := st.ownerCalled(g.Team)
		if team == 0 {
			st.vacateName(g.Team)
			team = st.addUser(job.User{Name: g.Team})
			st.settleOwners(g.Team)
			made = append(made, int64(team))
		}
		teams = append(teams, job.Membership{Team: team, Role: g.Role})
	}
	return highestRoles(teams), made
}

// highestRoles orders memberships by team, and keeps the highest role in each. It reuses the list.
func highestRoles(teams []job.Membership) []job.Membership {
	slices.SortStableFunc(teams, func(a, b job.Membership) int { return cmp.Or(cmp.Compare(a.Team, b.Team), cmp.Compare(b.Role, a.Role)) })
	return slices.CompactFunc(teams, func(a, b job.Membership) bool { return a.Team == b.Team })
}

func (st *step) addUser(u job.User) job.UserID {
	u.ID, u.Group, u.Revision = st.nextUserID(), job.StandardGroup, st.nextRevision()
	st.storeUser(u)
	auditThing(st, nil, &u)
	return u.ID
}

// vacateName renames a person who has the name that a team is to get.
func (st *step) vacateName(name string) {
	if old, ok := st.UserNamed(name); ok {
		u := old
		u.Name, u.Revision = st.freeName(old.Name), st.nextRevision()
		st.storeUser(u)
		auditThing(st, &old, &u)
	}
}

// freeName adds a number to a name that a user has, in any case.
func (s *State) freeName(wanted string) string {
	name := wanted
	for n := 2; s.nameTaken(job.User{Name: name}); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	return name
}

func (s *State) endSession(id job.KeyID) {
	key := s.t.Keys[id]
	delete(s.t.Keys, id)
	delete(s.t.Logins, id)
	setList(s.people.sessions, key.User, without(s.people.sessions[key.User], func(other job.KeyID) bool { return other == id }))
	s.people.countRoles(key, -1)
	s.people.byEnd.Delete(sessionEnd{key.Expires, id})
}

func (s *State) endSessionsOf(user job.UserID) {
	for _, id := range s.people.sessions[user] {
		s.endSession(id)
	}
}

func (st *step) dropExpiredSessions() {
	for first, ok := st.people.byEnd.Min(); ok && first.expires <= st.second(); first, ok = st.people.byEnd.Min() {
		st.endSession(first.key)
	}
}

// endLogins signs everybody out.
func (s *State) endLogins() {
	clear(s.t.Logins)
	for user := range s.people.sessions {
		s.endSessionsOf(user)
	}
}

// forgetPerson ends the sessions of a user who is being deleted, and the roles that sessions have in that user's
// team. The id may be given out again.
func (s *State) forgetPerson(u job.User) {
	s.endSessionsOf(u.ID)
	delete(s.people.byIdentity, u.Identity)
	for _, key := range s.SessionsIn(u.ID, 0) {
		s.setRoles(key, without(key.Teams, func(m job.Membership) bool { return m.Team == u.ID }))
	}
}
