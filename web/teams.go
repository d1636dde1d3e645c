package web

import (
	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

type ofTeamMember struct {
	UserID job.UserID `path:"userId" doc:"The team"`
	Member string     `path:"member" doc:"A user's id, or their name"`
}

func (s *rest) teamRoutes() {
	serve(s, route{pattern: "GET /users/{userId}/members", id: "listTeamMembers", summary: "List a team's members"},
		func(c *call, p *ofUser) (api.MemberList, error) {
			members, err := s.svc.Members(c, c.who.As(p.UserID))
			return api.MemberList{Members: convert(members, colleagueOf)}, err
		})
	serveBody(s, route{pattern: "PUT /users/{userId}/members/{member}", id: "setTeamMember", summary: "Add a member to a team, or change their role"}, s.setTeamMember)
	serve(s, route{pattern: "DELETE /users/{userId}/members/{member}", id: "removeTeamMember", summary: "Take a member out of a team, or leave it"},
		func(c *call, p *ofTeamMember) (api.Warned, error) {
			return c.done(s.svc.RemoveMember(c, c.who.As(p.UserID), p.Member))
		})
}

func (s *rest) setTeamMember(c *call, p *ofTeamMember, body *api.MemberRequest) (api.MemberSet, error) {
	role, err := job.ParseRole(body.Role)
	if err != nil {
		return api.MemberSet{}, err
	}
	member, added, err := s.svc.SetMember(c, c.who.As(p.UserID), p.Member, role)
	return api.MemberSet{Member: colleagueOf(member), Created: added, Warned: c.warned()}, err
}

func colleagueOf(c service.Colleague) api.Colleague {
	return api.Colleague{UserID: c.ID, Name: c.Name, Role: c.Role.String(), SessionEndsAt: c.Until}
}
