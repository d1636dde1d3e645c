package service

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"carillon/fsm"
	"carillon/job"
	"carillon/sso"
)

// One client may bring this many answers from the provider at once, and then two a second. Each costs a request to it.
const (
	answerBurst = 40
	answerEvery = 500 * time.Millisecond
)

// maxGroupsShown bounds the list of a person's groups in a log line.
const maxGroupsShown = 2000

var errNoProvider = job.Errorf(job.CodeNotFound, "this node has no sign-in provider; see the setting oidc-issuer")

// HasProvider reports whether people can sign in to this node through an OpenID Connect provider.
func (s *Service) HasProvider() bool { return s.parts.Provider != nil }

// ProviderProblem says why nobody can sign in through the provider now, or gives ctx's error.
func (s *Service) ProviderProblem(ctx context.Context) error {
	if err := s.takesSessions(); err != nil {
		return err
	}
	return s.parts.Provider.Reach(ctx)
}

func (s *Service) takesSessions() error {
	switch {
	case !s.HasProvider():
		return errNoProvider
	case !s.Ready():
		return job.Errorf(job.CodeUnavailable, "signing in through the provider needs a majority of the cluster, which this node cannot reach")
	}
	return s.parts.Machine.Permits(fsm.StartSession{})
}

// BeginSignIn gives the address at the provider for a browser that holds the ticket. It stores nothing.
func (s *Service) BeginSignIn(ctx context.Context, ticket sso.Ticket) (string, error) {
	if err := s.takesSessions(); err != nil {
		return "", err
	}
	return s.parts.Provider.Begin(ctx, ticket)
}

// ProviderSession is a sign-in through the provider.
type ProviderSession struct {
	Token string // For Resume and SignOut.
	Life  time.Duration
	// Team is where the person's work is, if they have one team and no jobs of their own. Otherwise it is 0.
	Team job.UserID
}

// FinishSignIn takes the query with which the provider has sent a browser back. Only somebody for whom the
// provider vouches can cause a write.
func (s *Service) FinishSignIn(ctx context.Context, ticket sso.Ticket, answer url.Values, client netip.Addr) (ProviderSession, error) {
	if err := s.takesSessions(); err != nil {
		return ProviderSession{}, err
	}
	if !s.answers.allow(keyOf(client)) {
		return ProviderSession{}, job.Errorf(job.CodeLimit, "too many sign-ins from this address; wait a moment")
	}
	person, err := s.parts.Provider.Finish(ctx, ticket, answer)
	if err != nil {
		s.parts.Log.Warn("a sign-in through the provider failed", "client", client, "error", err)
		return ProviderSession{}, err
	}
	rules := s.parts.Provider.RulesFor(person.Groups)
	if len(rules) == 0 {
		return ProviderSession{}, s.turnAway(ctx, person)
	}
	return s.startSession(ctx, person, rules)
}

// turnAway refuses somebody whose groups give no role, and ends the sessions that they still have.
func (s *Service) turnAway(ctx context.Context, person sso.Person) error {
	why := person.NoGroups
	if why == "" {
		why = "none of your groups has a role here; ask an administrator, who finds your groups in this node's log"
	}
	s.parts.Log.Warn("somebody in no group of oidc-roles was refused", "name", person.Name, "subject", person.Subject,
		"groups", job.Clip(fmt.Sprintf("%q", person.Groups), maxGroupsShown), "told", why)
	if fsm.Get(s.parts.Machine, func(st *fsm.State) bool { return st.HasSessions(person.Identity) }) {
		if _, err := s.propose(ctx, fsm.StartSession{Identity: person.Identity}); err != nil {
			return err
		}
	}
	return job.Errorf(job.CodeForbidden, "the provider knows you as %s, but %s", person.Name, why)
}

func (s *Service) startSession(ctx context.Context, person sso.Person, rules []sso.Rule) (ProviderSession, error) {
	secret, life := rand.Text()+rand.Text(), s.parts.Provider.Session
	op := fsm.StartSession{
		Identity: person.Identity, Name: person.Name, Login: fsm.Login{Hash: hashKey(secret), Expires: time.Now().Add(life).Unix()},
	}
	for _, rule := range rules {
		if rule.Team == "" {
			op.Admin = true
		} else {
			op.Grants = append(op.Grants, fsm.Grant{Team: rule.Team, Role: rule.Role})
		}
	}
	reply, err := s.propose(ctx, op)
	if err == nil {
		err = s.barrier(ctx) // This node may not have applied it yet.
	}
	if err != nil {
		return ProviderSession{}, err
	}
	key := job.KeyID(reply.IDs[0])
	started := ProviderSession{Token: fmt.Sprintf("%d.%s.%s", key, byProvider, secret), Life: life}
	var c Caller
	var newTeams []string
	s.parts.Machine.Read(func(st *fsm.State) {
		c = callerOf(st, key)
		if teams := c.Rights.Teams; len(teams) == 1 && st.JobCount(c.User)+st.ScriptCount(c.User)+st.TimerCounts(c.User).All == 0 {
			started.Team = teams[0].Team
		}
		for _, id := range reply.IDs[1:] {
			team, _ := st.User(job.UserID(id))
			newTeams = append(newTeams, team.Name)
		}
	})
	for _, name := range newTeams {
		s.parts.Log.Warn("a team that oidc-roles names did not exist, and was made", "team", name)
	}
	s.parts.Log.Info("signed in through the provider", "user", c.User, "name", c.Account.Name, "subject", person.Subject)
	return started, nil
}

// providedMembers lists those whose sessions give them a role in the team now.
func providedMembers(st *fsm.State, team job.UserID) []Colleague {
	members := map[job.UserID]Colleague{}
	for _, session := range st.SessionsIn(team, time.Now().Unix()) {
		if role := (fsm.Rights{Teams: session.Teams, Most: job.RoleOwner}).RoleOver(team); role != job.NoRole {
			member := colleagueOf(st, session.User, role)
			member.Until = session.Expires
			members[member.ID] = member
		}
	}
	return slices.Collect(maps.Values(members))
}

func providedRole(st *fsm.State, team, user job.UserID) job.Role {
	for _, member := range providedMembers(st, team) {
		if member.ID == user {
			return member.Role
		}
	}
	return job.NoRole
}

// warnOfProvidedRole is for a member who has just been left with a role, and has a higher one all the same.
func (s *Service) warnOfProvidedRole(c Caller, member job.UserID, role job.Role) {
	if kept := fsm.Get(s.parts.Machine, func(st *fsm.State) job.Role { return providedRole(st, c.User, member) }); kept > role {
		c.warn("", "their groups at the sign-in provider still give them the role %s", kept)
	}
}

// warnOfMappedTeam is for a change that takes a user's name away.
func (s *Service) warnOfMappedTeam(c Caller, id job.UserID) {
	var team job.User
	s.parts.Machine.Read(func(st *fsm.State) { team, _ = st.User(id) })
	if s.HasProvider() && team.ID != 0 && !team.IsPerson() && s.parts.Provider.NamesTeam(team.Name) {
		c.warn("", "the setting oidc-roles names the team %s: change it too, or the next sign-in makes an empty team of that name", team.Name)
	}
}
