package api

import "carillon/job"

// User is an account.
type User struct {
	UserID  job.UserID  `json:"userId" doc:"May be given on create, to register a Thrift client's user"`
	Name    string      `json:"name"`
	GroupID job.GroupID `json:"groupId" doc:"0 on create is the standard group"`
	Admin   bool        `json:"admin"`
	Subject string      `json:"subject,omitempty" readOnly:"true" doc:"Who they are at the sign-in provider, if they came through it"`
	Jobs    int         `json:"jobs" readOnly:"true"`
	Timers  int         `json:"timers,omitzero" readOnly:"true"`
}

// UserOf shows a user.
func UserOf(u job.User) User {
	return User{UserID: u.ID, Name: u.Name, GroupID: u.Group, Admin: u.Admin, Subject: u.Identity.Subject}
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

// UserQuery picks users. The zero value picks all.
type UserQuery struct {
	Called string `query:"called" doc:"Only the user with this id, or else this name"`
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
	Role    string      `json:"role" enum:"viewer,operator,editor,owner" doc:"What this key may do with the things of the user for whom it acts"`
	Teams   []Colleague `json:"teams" doc:"The teams that this key reaches, with the user's role in each"`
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
	MaxTimers      int32       `json:"maxTimers" required:"false" doc:"For each user; 0 is as many as maxJobs, or without that 20,000,000"`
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
