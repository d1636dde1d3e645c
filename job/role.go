package job

import (
	"cmp"
	"slices"
	"strings"
)

// Role is how much somebody may do with one user's things. Each role may do all that those before it may.
type Role uint8

// The roles. They are stored, so their numbers are fixed.
const (
	NoRole Role = iota
	// RoleViewer sees jobs, results and changes, but no values.
	RoleViewer
	// RoleOperator runs, replays, cancels, pauses and resumes, and reads saved answers and output.
	RoleOperator
	// RoleEditor makes, changes and deletes jobs, calendars and folders.
	RoleEditor
	// RoleOwner sets secrets, destinations, channels, keys and members.
	RoleOwner
)

var roleNames = []string{"none", "viewer", "operator", "editor", "owner"}

func (r Role) String() string { return nameOf(roleNames, r) }

// ParseRole is the inverse of String, in any case. It refuses NoRole.
func ParseRole(name string) (Role, error) {
	if i := slices.Index(roleNames, strings.ToLower(strings.TrimSpace(name))); i > 0 {
		return Role(i), nil
	}
	return NoRole, Invalid("role", "is %.40q; it must be viewer, operator, editor or owner", name)
}

// Membership gives one user a role over the things of another, who is then called a team.
type Membership struct {
	Team     UserID   `cbor:"1,keyasint,omitzero" since:"2"`
	User     UserID   `cbor:"2,keyasint,omitzero" since:"2"`
	Role     Role     `cbor:"3,keyasint,omitzero" since:"2"`
	Revision Revision `cbor:"4,keyasint,omitzero" since:"2"`
}

// Heading says whose member it is.
func (m *Membership) Heading() Heading[UserID] {
	return Heading[UserID]{Noun: "member", Most: 1000, Owner: m.Team, Key: m.User, Revision: &m.Revision}
}

// Compare orders a team's members by id.
func (m *Membership) Compare(other *Membership) int { return cmp.Compare(m.User, other.User) }
