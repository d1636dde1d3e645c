package cluster

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"
	"sync"

	"carillon/cluster/peer"
	"carillon/cluster/storage"
	"carillon/fsm"
	"carillon/job"
)

// givenKeyPath is the file from which a node that has no saved keys takes its key.
func givenKeyPath(l *local) string { return cmp.Or(l.config.KeyFile, l.folder().ClusterKeyPath()) }

// startingKeys finds the keys to start with. A member goes by its saved keyring, since the file on
// its command line is out of date after a rotation.
func startingKeys(l *local) ([]peer.Key, error) {
	member := l.clusterID() != ""
	if member {
		keys, err := storage.LoadClusterKeys[peer.Key](l.folder())
		if err == nil {
			repairKeyFile(l, keys)
			if given, err := peer.ReadKey(l.config.KeyFile); err == nil && given != keys[0] {
				l.log.Warn("the cluster key file is out of date; using the key saved in the data folder", "file", l.config.KeyFile)
			}
			return keys, nil
		}
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		// A new key would shut a member out from the others.
		if _, unreadable := peer.ReadKey(givenKeyPath(l)); unreadable != nil && len(l.identity.Get().Peers) > 0 {
			return nil, errors.Join(err, unreadable)
		}
	}
	key, err := peer.ReadKey(givenKeyPath(l))
	if l.config.KeyFile == "" && errors.Is(err, fs.ErrNotExist) {
		if !member && len(l.config.Join) > 0 {
			return nil, errors.New("--join needs the cluster key: copy cluster.key from a member's data folder, and name it with --cluster-key-file")
		}
		key, err = peer.NewKey(), nil
	}
	if err == nil && member { // A restored folder gets its key at its first start.
		err = storage.SaveClusterKeys(l.folder(), []peer.Key{key})
	}
	return []peer.Key{key}, err
}

// repairKeyFile writes the operators' copy of the key again, if it is lost or is not the key in use.
func repairKeyFile(l *local, keys []peer.Key) {
	path := l.folder().ClusterKeyPath()
	if copied, err := peer.ReadKey(path); err == nil && copied == keys[0] {
		return
	}
	l.log.Warn("the copy of the cluster key in the data folder is missing or wrong; writing it again", "file", path)
	if err := storage.SaveClusterKeys(l.folder(), keys); err != nil {
		l.log.Warn("cannot write the cluster key", "error", err)
	}
}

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
	Phase keyPhase `cbor:"1,keyasint,omitzero"`
	Key   peer.Key `cbor:"2,keyasint,omitzero"`
	// Term keeps the late steps of a former leader out of its successor's rotation.
	Term uint64 `cbor:"3,keyasint,omitzero"`
}

const (
	rotateOperation operation[struct{}, peer.Key]  = "cluster.rotate"
	keyStepMethod   peer.Method[keyStep, struct{}] = "cluster.key"
)

// keyRotation replaces the cluster key. The leader calls the steps, and every member takes them.
type keyRotation struct {
	*local
	net       *peer.Network
	consensus *consensus
	// stepping keeps the saved keys and those in use the same.
	stepping sync.Mutex
}

func (k *keyRotation) rotate(ctx context.Context, _ fsm.Actor, _ struct{}) (peer.Key, error) {
	members, err := k.consensus.pollAll(ctx)
	if err != nil {
		return "", err
	}
	step := keyStep{Key: peer.NewKey(), Term: k.consensus.term().number}
	for step.Phase = acceptKey; step.Phase <= dropOtherKeys; step.Phase++ {
		for id := range members {
			if _, err := keyStepMethod.Call(ctx, k.net, id, step); err != nil {
				return "", job.Errorf(job.CodeConflict, "the rotation stopped at %s: %v; the cluster still works, so run it again", k.nameOf(id), err)
			}
		}
	}
	k.log.Info("rotated the cluster key")
	return step.Key, nil
}

func (k *keyRotation) takeStep(_ context.Context, step keyStep) (none struct{}, err error) {
	k.stepping.Lock()
	defer k.stepping.Unlock()
	held := k.net.Keys()
	others := slices.DeleteFunc(slices.Clone(held), func(key peer.Key) bool { return key == step.Key })
	keys := []peer.Key{step.Key}
	switch {
	case step.Term < k.consensus.term().number, step.Phase != acceptKey && !slices.Contains(held, step.Key):
		return none, job.Errorf(job.CodeConflict, "the leader changed meanwhile")
	case step.Phase == acceptKey:
		keys = slices.Concat(others, keys)
	case step.Phase == useKey:
		keys = slices.Concat(keys, others)
	}
	if err := storage.SaveClusterKeys(k.folder(), keys); err != nil {
		return none, err
	}
	return none, k.net.SetKeys(keys)
}
