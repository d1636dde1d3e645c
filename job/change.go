package job

import (
	"fmt"
	"strings"
)

// Change says who did what, and when. The cluster records it in the command that does it.
type Change struct {
	// Revision orders all changes. Of a job that was changed, it names the settings that the change left.
	Revision uint64 `cbor:"-"`
	Time     int64  `cbor:"-"` // Unix seconds.
	// Owner is the user whose thing it is, or System for the cluster and the scripts.
	Owner UserID `cbor:"-"`
	Job   ID     `cbor:"-"`

	Verb    Verb    `cbor:"1,keyasint,omitzero" since:"2"`
	Subject Subject `cbor:"2,keyasint,omitzero" since:"2"`
	Name    string  `cbor:"3,keyasint,omitzero" since:"2"` // The subject's, at the time.
	Author  Author  `cbor:"4,keyasint,omitzero" since:"2"`
	// Detail is what Carillon has to add, such as why it switched a job off.
	Detail string `cbor:"5,keyasint,omitzero" since:"2"`
	// Differences are those of anything but a job. They hold no secret.
	Differences []Difference `cbor:"6,keyasint,omitzero" since:"2"`
}

// What names the thing that was changed, as in "secret billing".
func (c *Change) What() string {
	if c.Name == "" && c.Job != 0 {
		return fmt.Sprint(c.Subject, " ", c.Job)
	}
	return strings.TrimSpace(string(c.Subject) + " " + c.Name)
}

// Verb is what a change did. Verbs are stored as they are spelt.
type Verb string

// The verbs.
const (
	VerbCreate  Verb = "create"
	VerbUpdate  Verb = "update"
	VerbDelete  Verb = "delete"
	VerbRevert  Verb = "revert"
	VerbPause   Verb = "pause"
	VerbResume  Verb = "resume"
	VerbDisable Verb = "disable" // Carillon switched a job off for failing.
	VerbSet     Verb = "set"     // Of a timer.
	VerbRun     Verb = "run"
	VerbReplay  Verb = "replay"
	VerbCancel  Verb = "cancel"
	VerbTest    Verb = "test"
	VerbSignIn  Verb = "sign-in"
	VerbSignOut Verb = "sign-out"
	VerbJoin    Verb = "join"
	VerbDrain   Verb = "drain"
	VerbRotate  Verb = "rotate"
	VerbUpgrade Verb = "upgrade"
	VerbBackUp  Verb = "backup"
	VerbRestore Verb = "restore"
)

// Subject is the kind of thing that a change was to. Subjects are stored as they are spelt.
type Subject string

// The subjects.
const (
	OfJob         Subject = "job"
	OfTimer       Subject = "timer"
	OfFolder      Subject = "folder"
	OfCalendar    Subject = "calendar"
	OfSecret      Subject = "secret"
	OfDestination Subject = "destination"
	OfChannel     Subject = "channel"
	OfKey         Subject = "key"
	OfMember      Subject = "member"
	OfUser        Subject = "user"
	OfGroup       Subject = "group"
	OfNode        Subject = "node"
	OfAgent       Subject = "agent"
	OfAgentKey    Subject = "agent-key"
	OfCluster     Subject = "cluster"
)

// Subjects lists them all.
var Subjects = []Subject{
	OfJob, OfTimer, OfFolder, OfCalendar, OfSecret, OfDestination, OfChannel, OfKey, OfMember, OfUser, OfGroup, OfNode, OfAgent, OfAgentKey, OfCluster,
}

// SubjectsInWords lists them for a message.
func SubjectsInWords() string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(Subjects), "[]"), " ", ", ")
}

// Author is who made a change. It holds names as they were, since the user or the key may be gone later.
type Author struct {
	Via      Via    `cbor:"1,keyasint,omitzero" since:"2"`
	User     UserID `cbor:"2,keyasint,omitzero" since:"2"`
	Name     string `cbor:"3,keyasint,omitzero" since:"2"` // The user's, or that of the host whose file it was.
	Key      KeyID  `cbor:"4,keyasint,omitzero" since:"2"`
	KeyTitle string `cbor:"5,keyasint,omitzero" since:"2"`
	// Note is what the author had to say, such as a commit.
	Note string `cbor:"6,keyasint,omitzero" since:"2"`
}

// Via is the way by which a change came.
type Via uint8

// The ways.
const (
	ViaCarillon Via = iota // Nobody asked for it.
	ViaAPI                 // REST, and so the command line too.
	ViaConsole
	ViaThrift
	ViaFile       // A script's file appeared, changed or went.
	ViaDataFolder // Somebody who could write to a node's data folder.
)

func (v Via) String() string {
	return nameOf([]string{"carillon", "api", "console", "thrift", "file", "data-folder"}, v)
}

// ParseVia is the inverse of String. What it does not know is ViaAPI.
func ParseVia(name string) Via {
	for v := range ViaDataFolder + 1 {
		if v.String() == name {
			return v
		}
	}
	return ViaAPI
}

// String names the author for people.
func (a Author) String() string {
	switch a.Via {
	case ViaCarillon:
		return "Carillon"
	case ViaThrift:
		return "a Thrift client"
	case ViaFile:
		return "its file on " + a.Name
	case ViaDataFolder:
		return "somebody at a data folder"
	case ViaConsole:
		return a.Name + " (console)"
	}
	if a.KeyTitle == "" {
		return fmt.Sprintf("%s (key %d)", a.Name, a.Key)
	}
	return fmt.Sprintf("%s (key %d, %s)", a.Name, a.Key, a.KeyTitle)
}
