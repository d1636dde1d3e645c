package web

import (
	"context"
	"net/http"

	"carillon/agent/wire"
	"carillon/codec"
	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

type ofAgent struct {
	Agent string `path:"agent" doc:"An agent's name or id"`
}

func (s *rest) agentRoutes(mux *http.ServeMux) {
	serve(s, route{pattern: "GET /agents", id: "listAgents", summary: "List the agents (administrator)"},
		func(c *call, _ *none) (api.AgentList, error) {
			agents, err := s.svc.Agents(c, c.who)
			return api.AgentList{Agents: convert(agents, agentOf)}, err
		})
	serve(s, route{pattern: "DELETE /agents/{agent}", id: "removeAgent", summary: "Forget an agent that is gone (administrator)"},
		func(c *call, p *ofAgent) (api.Empty, error) { return done(s.svc.RemoveAgent(c, c.who, p.Agent)) })
	serve(s, route{pattern: "GET /agent-keys", id: "listAgentKeys", summary: "List the keys for agents (administrator)"},
		func(c *call, _ *none) (api.AgentKeyList, error) {
			keys, err := s.svc.AgentKeys(c, c.who)
			return api.AgentKeyList{Keys: convert(keys, api.AgentKeyOf)}, err
		})
	serveBody(s, route{pattern: "PUT /agent-keys", id: "createAgentKey", summary: "Create a key for agents (administrator)"}, s.createAgentKey)
	serve(s, route{pattern: "DELETE /agent-keys/{keyId}", id: "deleteAgentKey", summary: "Revoke a key for agents (administrator)"},
		func(c *call, p *ofKey) (api.Empty, error) { return done(s.svc.RevokeAgentKey(c, c.who, p.KeyID)) })

	serveAgent(s, mux, wire.Announce, s.svc.AgentAnnounce)
	serveAgent(s, mux, wire.Alive, s.svc.AgentAlive)
	serveAgent(s, mux, wire.Poll, s.svc.AgentPoll)
	serveAgent(s, mux, wire.Claim, s.svc.AgentClaim)
	serveAgent(s, mux, wire.Report, s.svc.AgentReport)
}

func (s *rest) createAgentKey(c *call, _ *none, body *api.AgentKeyRequest) (made api.KeyCreated, err error) {
	if body.Key == nil {
		return made, missing("key")
	}
	key, err := body.Key.Stored()
	if err == nil {
		made.KeyID, made.Secret, err = s.svc.CreateAgentKey(c, c.who, key)
	}
	return made, err
}

func agentOf(a service.Agent) api.Agent {
	return api.Agent{
		ID: a.ID, Name: a.Name, State: string(a.State), KeyID: a.Key, KeyTitle: a.KeyTitle, KeyRevoked: a.KeyRevoked,
		Build: a.Build, Scripts: a.Scripts, SilentSince: a.SilentSince, LastHeard: a.LastHeard, Addr: a.Addr,
		Waiting: a.Waiting, ClockOffset: a.ClockOffset.Milliseconds(),
	}
}

// serveAgent adds a route that only an agent key opens. These are for Carillon's own program, and so are not in
// the OpenAPI document.
func serveAgent[Request, Answer any](s *rest, mux *http.ServeMux, path wire.Route[Request, Answer],
	handler func(context.Context, service.AgentCaller, Request) (Answer, error),
) {
	answer := func(c *call) (none Answer, err error) {
		who, err := s.svc.AuthenticateAgent(c, c.bearer(), c.client())
		if err != nil {
			return none, err
		}
		data, err := c.readAll(wire.MaxBytes)
		if err != nil {
			return none, err
		}
		var request Request
		if err := codec.Decode(data, &request); err != nil {
			return none, job.Invalid("body", "cannot be read; if the agent is newer than this node, upgrade the cluster first: %v", err)
		}
		return handler(c, who, request)
	}
	mux.HandleFunc("POST "+string(path), func(w http.ResponseWriter, r *http.Request) {
		c := &call{Context: r.Context(), route: &route{id: string(path)}, w: w, r: r}
		found, err := answer(c)
		if err != nil {
			writeError(w, s.errorOf(c, err))
			return
		}
		w.Header().Set("Content-Type", wire.ContentType)
		_, _ = w.Write(codec.Encode(found)) // It fails only if the agent has gone.
	})
}
