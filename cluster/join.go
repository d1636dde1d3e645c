package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"carillon/job"
)

const joinEvery = 250 * time.Millisecond

// seeds resolves the join list anew. size is how many nodes it seems to name.
func (n *Node) seeds(ctx context.Context) (addrs []string, size int) {
	ctx, cancel := n.within(ctx, connectTimeout)
	defer cancel()
	names := slices.Compact(slices.Sorted(slices.Values(n.config.Join)))
	resolved := gather(names, func(name string) ([]netip.AddrPort, error) {
		found, err := resolve(ctx, name)
		if err != nil && n.life.Err() == nil {
			n.calm.warn("cannot resolve a name in --join; still trying", "error", err)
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

// overture is a new node's question to another: who it is, and whether it would back the caller as founder.
type overture struct {
	From  job.NodeID `cbor:"1,keyasint,omitzero"`
	Found bool       `cbor:"2,keyasint,omitzero"`
}

type acquaintance struct {
	Node    job.NodeID `cbor:"1,keyasint,omitzero"`
	Cluster string     `cbor:"2,keyasint,omitzero"`
	// Willing is set if it was started to found a cluster, and Pledged if it now backs the caller.
	Willing bool `cbor:"3,keyasint,omitzero"`
	Pledged bool `cbor:"4,keyasint,omitzero"`
}

const meetMethod Method[overture, acquaintance] = "cluster.meet"

// pledge is the one founder that an empty node backs. Only that node can release it, which it does
// when it has given up. As a founder needs a majority of the join list, there cannot be two.
type pledge struct {
	mu   sync.Mutex
	to   job.NodeID
	void bool
}

// renounce is for a node that has seen a cluster. It backs no founder, even if it loses sight of it.
func (p *pledge) renounce() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.void = true
}

func (p *pledge) consider(o overture) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case o.Found && p.to == "":
		p.to = o.From
	case !o.Found && p.to == o.From:
		p.to = ""
	}
	return p.to == o.From && !p.void
}

func (n *Node) meet(_ context.Context, o overture) (acquaintance, error) {
	a := acquaintance{Node: n.id, Cluster: n.clusterID()}
	a.Willing = a.Cluster == "" && n.config.BootstrapExpect > 0
	a.Pledged = a.Willing && n.pledge.consider(o)
	return a, nil
}

// findCluster returns once the node has joined or founded a cluster, or has been refused.
func (n *Node) findCluster(ctx context.Context) error {
	for bid, exists := false, false; ; {
		addrs, size := n.seeds(ctx)
		o := overture{From: n.id, Found: bid}
		backers, willing := map[job.NodeID]bool{}, map[job.NodeID]bool{n.id: true}
		if n.pledge.consider(o) {
			backers[n.id] = true
		}
		met, wrongKey, trouble := n.canvass(ctx, addrs, o)
		for addr, a := range met {
			if a.Cluster != "" {
				exists = true
				n.pledge.renounce()
				if trouble = n.apply(ctx, addr); !errors.Is(trouble, errNotYet) {
					return trouble
				}
			}
			if a.Willing {
				willing[a.Node] = true
			}
			if a.Pledged {
				backers[a.Node] = true
			}
		}
		// Among founders, one node with a wrong key must not stop those with the right one.
		if !exists && wrongKey > n.config.BootstrapExpect/2 {
			return fmt.Errorf("cannot join: %w; %s must be a copy of %s from a member's data folder", trouble, n.givenKeyPath(), clusterKeyFile)
		}
		needed := max(n.config.BootstrapExpect, size/2+1)
		if !exists && backers[n.id] && len(backers) >= needed {
			return n.found()
		}
		bid = !exists && n.config.BootstrapExpect > 0 && len(willing) >= needed && slices.Min(slices.Collect(maps.Keys(willing))) == n.id
		switch {
		case exists || n.config.BootstrapExpect == 0:
			n.calm.warn("cannot join yet; still trying", "join", n.config.Join, "error", trouble)
		case len(willing) < needed:
			n.calm.warn("waiting for enough nodes to found a cluster", "found", len(willing), "needed", needed, "error", trouble)
		}
		if !pause(ctx, joinEvery, nil) {
			return ctx.Err()
		}
	}
}

// canvass meets the nodes at addrs. trouble is one of the failures, a wrong key if there was one.
func (n *Node) canvass(ctx context.Context, addrs []string, o overture) (met map[string]acquaintance, wrongKey int, trouble error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	var mu sync.Mutex
	met = gather(addrs, func(addr string) (acquaintance, error) {
		a, err := meetMethod.callAddr(ctx, n, addr, o)
		mu.Lock()
		defer mu.Unlock()
		if errors.Is(err, errWrongKey) {
			wrongKey++
			trouble = fmt.Errorf("%w: the node at %s has another", errWrongKey, addr)
		} else if trouble == nil {
			trouble = err
		}
		return a, err
	})
	return met, wrongKey, trouble
}

var errNotYet = errors.New("not admitted yet")

// apply asks the member at addr to have this node admitted. The error is errNotYet if it is worth asking again.
func (n *Node) apply(ctx context.Context, addr string) error {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	w, err := admitMethod.callAddr(ctx, n, addr, n.application())
	switch {
	case job.Is(err, job.CodeForbidden):
		return fmt.Errorf("the cluster refused this node: %w", err)
	case err != nil:
		return fmt.Errorf("%w: %w", errNotYet, err)
	}
	for id, addr := range w.Peers {
		n.directory.saw(id, addr)
	}
	n.log.Info("joining the cluster", "cluster", w.Cluster, "name", w.Name)
	return n.settle(w, false)
}

func (n *Node) application() applicant {
	return applicant{Node: n.id, Name: n.Name(), Addr: n.Addr(), Chosen: n.config.Name != ""}
}

// reapply is for a node that stopped between its admission and its first Hello. The leader has taken
// its seat back by now, and would never call it. Asking for a seat that it still has changes nothing.
func (n *Node) reapply(c *core) {
	r := n.currentReign()
	if _, listed := n.roster().member(n.id); listed || r.leader != "" || n.lookout.since(r.began) < patience || c.seats().votes(n.id) {
		return
	}
	ctx, cancel := n.within(n.life, handshakeTimeout)
	defer cancel()
	addrs, _ := n.seeds(ctx)
	for _, addr := range slices.AppendSeq(addrs, maps.Values(n.self.Load().Peers)) {
		if a, err := meetMethod.callAddr(ctx, n, addr, overture{From: n.id}); err != nil || a.Cluster != n.clusterID() || a.Node == n.id {
			continue
		}
		if _, err := admitMethod.callAddr(ctx, n, addr, n.application()); err != nil {
			n.calm.warn("no leader has called, and asking to be admitted again failed; still trying", "error", err)
		}
		return
	}
}

func (n *Node) found() error {
	w := welcome{Cluster: randomID(), Name: n.Name(), Keys: n.keys.Load().keys, Storage: newStorageKey()}
	n.log.Info("founding a cluster", "cluster", w.Cluster, "name", w.Name)
	return n.settle(w, true)
}

// settle makes the folder a member's. The identity is saved last, so a crash leaves a node that is still new.
func (n *Node) settle(w welcome, founder bool) error {
	err := errors.Join(os.RemoveAll(n.folder.path(raftFolder)), save(n.folder, storageKeyFile, w.Storage), n.folder.saveKeys(w.Keys))
	if err != nil {
		return err
	}
	n.keys.Store(newKeyring(w.Keys...))
	if founder {
		s, err := openStore(n.folder, n.calm)
		if err != nil {
			return err
		}
		if err := errors.Join(s.bootstrap(n.id), s.Close()); err != nil {
			return fmt.Errorf("starting a Raft log: %w", err)
		}
	}
	if err := n.changeIdentity(func(self *identity) { self.Cluster, self.Name, self.Peers = w.Cluster, w.Name, w.Peers }); err != nil {
		return err
	}
	return n.startCore()
}

func (n *Node) changeIdentity(change func(*identity)) error {
	n.saving.Lock()
	defer n.saving.Unlock()
	self := *n.self.Load()
	change(&self)
	if err := save(n.folder, identityFile, self); err != nil {
		return err
	}
	n.self.Store(&self)
	return nil
}
