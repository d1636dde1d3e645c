package job

import (
	"net/netip"
	"path"
	"slices"
	"strings"
)

// AgentPrefix begins the id of every agent, and that of no member.
const AgentPrefix = "agent-"

// OfAgent reports whether the id is that of an agent: a machine that runs its scripts and reports them,
// without being a member.
func (id NodeID) OfAgent() bool { return strings.HasPrefix(string(id), AgentPrefix) }

// AgentKey is what is stored of a key for agents. It is no user's, and opens only the agents' routes.
type AgentKey struct {
	ID      KeyID    `cbor:"1,keyasint,omitzero"`
	Title   string   `cbor:"2,keyasint,omitzero"`
	Hash    [32]byte `cbor:"3,keyasint,omitzero"` // As of a Key.
	Created int64    `cbor:"4,keyasint,omitzero"` // Unix seconds.
	// From lists the client addresses that may use the key. Empty means any.
	From []netip.Prefix `cbor:"5,keyasint,omitzero"`
	// Scripts has patterns for the names of the cluster-scoped scripts that its agents may hold. Whoever
	// holds one can take its firings and say how they went, so there are none unless they are listed.
	Scripts []string `cbor:"6,keyasint,omitzero"`
	// Owners are the names of the users to whom its agents may give scripts.
	Owners []string `cbor:"7,keyasint,omitzero"`
}

// MayShare reports whether the key's agents may hold the cluster-scoped script of that name.
func (k *AgentKey) MayShare(name string) bool {
	return slices.ContainsFunc(k.Scripts, func(pattern string) bool {
		matched, _ := path.Match(pattern, name) // A malformed pattern is refused when the key is made.
		return matched || pattern == name
	})
}

// MayGiveTo reports whether the key's agents may hold a script that names that owner, or none.
func (k *AgentKey) MayGiveTo(owner string) bool {
	return owner == "" || slices.ContainsFunc(k.Owners, func(name string) bool { return strings.EqualFold(name, owner) })
}
