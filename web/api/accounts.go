package api

import (
	"strings"

	"carillon/job"
)

// User is an account.
type User struct {
	UserID  job.UserID  `json:"userId" doc:"May be given on create, to register a Thrift client's user"`
	Name    string      `json:"name"`
	GroupID job.GroupID `json:"groupId" doc:"0 on create is the standard group"`
	Admin   bool        `json:"admin"`
	Jobs    int         `json:"jobs" readOnly:"true"`
}

// UserOf shows a user.
func UserOf(u job.User) User {
	return User{UserID: u.ID, Name: u.Name, GroupID: u.Group, Admin: u.Admin}
}

// Stored is the user as it is kept.
func (u User) Stored() job.User {
	return job.User{ID: u.UserID, Name: u.Name, Group: u.GroupID, Admin: u.Admin}
}

// UserRequest is the body that creates or changes a user.
type UserRequest struct {
	User Patch[User] `json:"user" required:"true"`
}

// UserCreated names a new user.
type UserCreated struct {
	UserID job.UserID `json:"userId"`
}

// UserList is all registered users.
type UserList struct {
	Users []User `json:"users"`
}

// Me says whose key a request carries.
type Me struct {
	UserID  job.UserID  `json:"userId"`
	Name    string      `json:"name"`
	GroupID job.GroupID `json:"groupId"`
	Admin   bool        `json:"admin"`
	Key     Key         `json:"key"`
}

// Key describes an API key. It does not hold the key itself.
type Key struct {
	KeyID    job.KeyID `json:"keyId" readOnly:"true"`
	Title    string    `json:"title"`
	ReadOnly bool      `json:"readOnly"`
	From     []string  `json:"from" doc:"The client addresses or ranges that may use it. Empty means any"`
	Created  int64     `json:"created" readOnly:"true" doc:"Unix seconds"`
}

// KeyOf shows a key.
func KeyOf(k job.Key) Key {
	key := Key{KeyID: k.ID, Title: k.Title, ReadOnly: k.ReadOnly, Created: k.Created, From: []string{}}
	for _, prefix := range k.From {
		key.From = append(key.From, prefix.String())
	}
	return key
}

// Stored is the key's settings as they are kept.
func (k Key) Stored() (job.Key, error) {
	key := job.Key{Title: strings.TrimSpace(k.Title), ReadOnly: k.ReadOnly}
	for _, text := range k.From {
		prefix, err := job.ParseRange(text)
		if err != nil {
			return key, job.Invalid("from", "%v", err)
		}
		key.From = append(key.From, prefix)
	}
	return key, nil
}

// KeyRequest is the body that creates a key.
type KeyRequest struct {
	Key *Key `json:"key" required:"true"`
}

// KeyCreated holds a new key, which is never shown again.
type KeyCreated struct {
	KeyID  job.KeyID `json:"keyId,omitempty"`
	Secret string    `json:"secret"`
}

// KeyList is a user's keys.
type KeyList struct {
	Keys []Key `json:"keys"`
}

// RecoveryRequest proves access to the node's data folder.
type RecoveryRequest struct {
	Token string `json:"token" required:"true"`
}

// Group gives its users' jobs their limits.
type Group struct {
	GroupID job.GroupID `json:"groupId" readOnly:"true"`
	Title   string      `json:"title"`
	Limits
}

// Limits bounds what a job may use.
type Limits struct {
	MaxTimeout     job.Seconds `json:"maxTimeout" doc:"Seconds"`
	DefaultTimeout job.Seconds `json:"defaultTimeout" doc:"Seconds"`
	MaxSize        int32       `json:"maxSize" doc:"Bytes of an answer's headers and body"`
	MaxFailures    int32       `json:"maxFailures" doc:"Failures in a row that a job survives; -1 never disables it"`
	MaxJobs        int32       `json:"maxJobs" doc:"For each user; 0 is no quota"`
	Priority       int8        `json:"priority" doc:"Higher starts first"`
	Truncate       bool        `json:"truncate" doc:"Read a longer answer to its end and keep its start, instead of failing the run"`
}

// GroupOf shows a group.
func GroupOf(g job.Group) Group {
	return Group{GroupID: g.ID, Title: g.Title, Limits: Limits(g.Limits)}
}

// Stored is the group as it is kept.
func (g Group) Stored() job.Group {
	return job.Group{ID: g.GroupID, Title: g.Title, Limits: job.Limits(g.Limits)}
}

// GroupRequest is the body that creates or changes a group. A new one starts with the standard limits.
type GroupRequest struct {
	Group Patch[Group] `json:"group" required:"true"`
}

// GroupCreated names a new group.
type GroupCreated struct {
	GroupID job.GroupID `json:"groupId"`
}

// GroupList is the groups that the caller may see.
type GroupList struct {
	Groups []Group `json:"groups"`
}
