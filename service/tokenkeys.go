package service

import (
	"context"
	"time"

	"github.com/go-jose/go-jose/v4"

	"carillon/fsm"
	"carillon/job"
	"carillon/job/token"
)

// keysPatience is how long a request for the public keys waits to learn of a rotation.
const keysPatience = time.Second

// TokenKeys is what a target needs in order to check signed tokens.
type TokenKeys struct {
	Issuer    string
	PublicURL string // It is empty if the node has none.
	Set       jose.JSONWebKeySet
}

// TokenKeys is for anybody. Without a majority it gives what this node knows.
func (s *Service) TokenKeys(ctx context.Context) (TokenKeys, error) {
	ctx, cancel := context.WithTimeout(ctx, keysPatience)
	defer cancel()
	behind := s.barrier(ctx)
	keys := fsm.Get(s.parts.Machine, func(st *fsm.State) []*job.TokenKey { return st.PublishedTokenKeys(time.Now().Unix()) })
	if len(keys) == 0 {
		return TokenKeys{}, job.First(behind, job.Errorf(job.CodeNotFound, "the cluster has no token key yet; `carillon cluster upgrade finish` makes one"))
	}
	set, err := token.KeySet(keys)
	return TokenKeys{Issuer: token.Issuer(s.parts.PublicURL, keys[0]), PublicURL: s.parts.PublicURL, Set: set}, err
}

// RotateTokenKey has a new key sign the tokens from now on, and returns its id.
func (s *Service) RotateTokenKey(ctx context.Context, c Caller) (string, error) {
	key, err := token.NewKey()
	if err != nil {
		return "", err
	}
	return key.ID, done(s.write(ctx, c, fsm.Administer, fsm.PutTokenKey{Key: key}))
}

// needTokenKey makes the cluster's first key unless it has one. That is done as a cluster is founded or
// upgraded. It may have failed then, so whatever brings in a job with an audience asks too.
func (s *Service) needTokenKey(ctx context.Context) error {
	if fsm.Get(s.parts.Machine, (*fsm.State).TokenKey) != nil {
		return nil
	}
	key, err := token.NewKey()
	if err != nil {
		return err
	}
	reply, err := s.propose(ctx, fsm.PutTokenKey{Key: key, First: true})
	if err != nil {
		return err
	}
	return s.parts.Cluster.WaitApplied(ctx, reply.Index)
}
