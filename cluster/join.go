package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/cluster/peer"
	"carillon/cluster/storage"
	"carillon/job"
)

const joinEvery = 250 * time.Millisecond

var errNotYet = errors.New("not admitted yet")

// joiner takes an empty node into a cluster, by joining one or by founding one.
type joiner struct {
	*local
	net       *peer.Network
	consensus *consensus
	vote      founderVote
}

// seeds resolves the join list anew. size is how many nodes it seems to name: a name counts for its IPv4
// or its IPv6 addresses, whichever are more, and for one node while it does not resolve.
func (j *joiner) seeds(ctx context.Context) (addrs []string, size int) {
	ctx, cancel := j.within(ctx, peer.ConnectTimeout)
	defer cancel()
	names := slices.Compact(slices.Sorted(slices.Values(j.config.Join)))
	resolved := wait.Gather(names, func(name string) ([]netip.AddrPort, error) {
		found, err := peer.Resolve(ctx, name)
		if err != nil && j.life.Err() == nil {
			j.log.WarnThrottled("cannot resolve a name in --join; still trying", "error", err)
		}
		return found, err
	})
	for _, name := range names {
		v4 := count(resolved[name], func(addr netip.AddrPort) bool { return addr.Addr().Is4() })
		size += max(1, v4, len(resolved[name])-v4)
		for _, addr := range resolved[name] {
			addrs = append(addrs, addr.String())
		}
	}
	return addrs, size
}

// findCluster returns once the node has joined or founded a cluster, or has been refused. In each round
// it meets the nodes on the join list. If none has a cluster and enough are bootstrapping, the one with
// the lowest id asks for their votes in the next round.
func (j *joiner) findCluster(ctx context.Context) error {
	candidate, clusterExists := false, false
	for {
		addrs, size := j.seeds(ctx)
		req := meetRequest{From: j.id, Candidate: candidate}
		votes, bootstrapping := map[job.NodeID]bool{}, map[job.NodeID]bool{j.id: true}
		ownVote := j.vote.request(req)
		if ownVote {
			votes[j.id] = true
		}
		met, wrongKeys, trouble := j.meetAll(ctx, addrs, req)
		for addr, other := range met {
			if other.Cluster != "" {
				clusterExists = true
				j.vote.abstain()
				trouble = j.join(ctx, addr)
				if !errors.Is(trouble, errNotYet) {
					return trouble
				}
			}
			if other.Bootstrapping {
				bootstrapping[other.Node] = true
			}
			if other.VoteGranted {
				votes[other.Node] = true
			}
		}
		// Among bootstrapping nodes, one with a wrong key must not stop those with the right one.
		if !clusterExists && wrongKeys > j.config.BootstrapExpect/2 {
			return fmt.Errorf("cannot join: %w; %s must be a copy of cluster.key from a member's data folder", trouble, givenKeyPath(j.local))
		}
		needed := max(j.config.BootstrapExpect, size/2+1)
		if !clusterExists && votes[j.id] && len(votes) >= needed {
			return j.found()
		}
		mayFound := !clusterExists && j.config.BootstrapExpect > 0
		candidate = mayFound && len(bootstrapping) >= needed && slices.Min(slices.Collect(maps.Keys(bootstrapping))) == j.id
		switch {
		case !mayFound:
			j.log.WarnThrottled("cannot join yet; still trying", "join", j.config.Join, "error", trouble)
		case len(bootstrapping) < needed:
			j.log.WarnThrottled("waiting for enough nodes to found a cluster", "found", len(bootstrapping), "needed", needed, "error", trouble)
		}
		if !wait.Pause(ctx, joinEvery, nil) {
			return ctx.Err()
		}
	}
}

// meetAll meets the nodes at addrs. trouble is one of the failures, and a wrong key if there was one.
func (j *joiner) meetAll(ctx context.Context, addrs []string, req meetRequest) (met map[string]meetResponse, wrongKeys int, trouble error) {
	ctx, cancel := context.WithTimeout(ctx, peer.HandshakeTimeout)
	defer cancel()
	var mu sync.Mutex
	met = wait.Gather(addrs, func(addr string) (meetResponse, error) {
		resp, err := meetMethod.CallAddr(ctx, j.net, addr, req)
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, peer.ErrWrongKey) {
			wrongKeys++
			trouble = fmt.Errorf("%w: the node at %s has another", peer.ErrWrongKey, addr)
		} else if trouble == nil {
			trouble = err
		}
		return resp, err
	})
	return met, wrongKeys, trouble
}

// join joins the cluster of the member at addr. The error is errNotYet if it is worth asking again.
func (j *joiner) join(ctx context.Context, addr string) error {
	w, err := j.askAdmission(ctx, addr)
	switch {
	case job.Is(err, job.CodeForbidden):
		return fmt.Errorf("the cluster refused this node: %w", err)
	case err != nil:
		return fmt.Errorf("%w: %w", errNotYet, err)
	}
	for id, addr := range w.Peers {
		j.net.Directory.Confirm(id, addr)
	}
	j.log.Info("joining the cluster", "cluster", w.Cluster, "name", w.Name)
	if err := j.saveKeys(w); err != nil {
		return err
	}
	return j.becomeMember(w)
}

func (j *joiner) askAdmission(ctx context.Context, addr string) (welcome, error) {
	ctx, cancel := context.WithTimeout(ctx, peer.HandshakeTimeout)
	defer cancel()
	self := applicant{Node: j.id, Name: j.name(), Addr: j.net.Addr().String(), Chosen: j.config.Name != ""}
	return admitMethod.CallAddr(ctx, j.net, addr, self)
}

// saveKeys gives the folder and the network the cluster's keys, and leaves the folder with no log.
func (j *joiner) saveKeys(w welcome) error {
	if err := errors.Join(j.folder().Reset(w.Storage), storage.SaveClusterKeys(j.folder(), w.Keys)); err != nil {
		return err
	}
	return j.net.SetKeys(w.Keys)
}

// becomeMember saves the identity and starts Raft. The identity is the last file to be written, so a
// crash before this leaves a node that is still new.
func (j *joiner) becomeMember(w welcome) error {
	err := j.identity.Update(func(self *storage.Identity) { self.Cluster, self.Name, self.Peers = w.Cluster, w.Name, w.Peers })
	if err != nil {
		return err
	}
	return j.consensus.start()
}
