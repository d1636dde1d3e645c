package job

import (
	"net/netip"
	"slices"
)

// SetRole stores a role so that format version 1 can hold a viewer's key and an owner's.
func (k *Key) SetRole(role Role) {
	k.ReadOnly, k.Role = role == RoleViewer, NoRole
	if role == RoleOperator || role == RoleEditor {
		k.Role = role
	}
}

// Reaches reports whether the key may be used from every address in the range.
func (k Key) Reaches(from netip.Prefix) bool {
	covers := func(p netip.Prefix) bool { return p.Bits() <= from.Bits() && p.Contains(from.Addr()) }
	return len(k.From) == 0 || slices.ContainsFunc(k.From, covers)
}

// Lasting reports whether the key has all its user's rights, for as long as it is not revoked.
func (k Key) Lasting() bool {
	return k.Most() == RoleOwner && k.Expires == 0 && !k.Confined && !k.Session
}

// Horizon is the latest expiry of a key that this one makes, or 0 if there is none. A sign-in through the
// identity provider is short so that the person is checked again, and does not bound the keys that they make.
func (k Key) Horizon() int64 {
	if k.Session {
		return 0
	}
	return k.Expires
}

// keyNotice is how long before its expiry a key's holder is told, in seconds.
const keyNotice = 14 * 24 * 60 * 60

// ExpiresSoon reports whether it is time to replace the key: in its last 14 days, or the last quarter of a short life.
func (k Key) ExpiresSoon(now int64) bool {
	return k.Horizon() > now && k.Expires-now <= min(keyNotice, (k.Expires-k.Created)/4)
}

// ExpiryText is when the key expires, for a message.
func (k Key) ExpiryText() string { return UTCText(k.Expires) }
