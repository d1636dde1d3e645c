package cluster

import (
	"context"
	"slices"
	"time"

	"carillon/job"
)

// oldLinksLast is how long connections made under a dropped key may finish their calls.
const oldLinksLast = 5 * time.Second

// keyPhase is a part of a rotation. Every member completes one before any begins the next, so at
// each moment every member accepts the key that any other uses. An interrupted rotation leaves that
// true, and the next one clears up after it.
type keyPhase uint8

const (
	acceptKey keyPhase = iota + 1
	useKey
	dropOtherKeys
)

type keyStep struct {
	Phase keyPhase   `cbor:"1,keyasint,omitzero"`
	Key   clusterKey `cbor:"2,keyasint,omitzero"`
	Term  uint64     `cbor:"3,keyasint,omitzero"` // Keeps a deposed leader's steps out of its successor's rotation.
}

const (
	rotateMethod  Method[struct{}, clusterKey] = "cluster.rotate"
	keyStepMethod Method[keyStep, struct{}]    = "cluster.key"
)

// RotateKey replaces the cluster key on every member, without downtime, and returns the new one.
// All members must be up. If it fails, the cluster keeps working and it is safe to call again.
func (n *Node) RotateKey(ctx context.Context) (newKey string, err error) {
	key, err := atLeader(ctx, n, rotateMethod, struct{}{})
	return string(key), err
}

func (n *Node) rotateKey(ctx context.Context, c *core, _ struct{}) (clusterKey, error) {
	members, err := n.rollCall(ctx, c)
	if err != nil {
		return "", err
	}
	step := keyStep{Key: newClusterKey(), Term: n.currentReign().term}
	for step.Phase = acceptKey; step.Phase <= dropOtherKeys; step.Phase++ {
		for id := range members {
			if _, err := keyStepMethod.call(ctx, n, id, step); err != nil {
				return "", job.Errorf(job.CodeConflict, "the rotation stopped at %s: %v; the cluster still works, so run it again", n.nameOf(id), err)
			}
		}
	}
	n.log.Info("rotated the cluster key")
	return step.Key, nil
}

func (n *Node) takeKeyStep(_ context.Context, step keyStep) (none struct{}, err error) {
	n.saving.Lock()
	defer n.saving.Unlock()
	held := n.keys.Load().keys
	others := slices.DeleteFunc(slices.Clone(held), func(key clusterKey) bool { return key == step.Key })
	keys := []clusterKey{step.Key}
	switch {
	case step.Term < n.currentReign().term, step.Phase != acceptKey && !slices.Contains(held, step.Key):
		return none, job.Errorf(job.CodeConflict, "the leader changed meanwhile")
	case step.Phase == acceptKey:
		keys = slices.Concat(others, keys)
	case step.Phase == useKey:
		keys = slices.Concat(keys, others)
	}
	if err := n.folder.saveKeys(keys); err != nil {
		return none, err
	}
	ring := newKeyring(keys...)
	n.keys.Store(ring)
	if step.Phase == dropOtherKeys {
		n.links.each(func(l *link) {
			if !l.outgoing() && ring.verify(l.ConnectionState()) != nil {
				_ = l.SetDeadline(time.Now().Add(oldLinksLast)) // It fails only on a closed link.
			}
		})
	}
	return none, n.gossip.useKeys(keys)
}
