// Package wire has the messages between an agent and a node. They go over the HTTP port as CBOR, so a field's
// number never changes. A node refuses a field that it does not know, and an agent passes over it.
//
// No message to an agent holds a command, a path to run or any text for a script. It only names, by id, one of
// the files that the agent has announced.
package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"carillon/filejobs"
	"carillon/job"
)

// Route is the path of a call, with the types of its request and its answer.
type Route[Request, Answer any] string

// The calls. Each is a POST.
const (
	Announce Route[Announcement, Welcome] = "/agent/announce"
	Alive    Route[Sign, Heard]           = "/agent/alive"
	Poll     Route[Watch, Work]           = "/agent/poll"
	Claim    Route[Watch, Work]           = "/agent/claim"
	Report   Route[Results, Taken]        = "/agent/report"
)

// ContentType is that of requests and of answers that are no errors.
const ContentType = "application/cbor"

// What both sides count on.
const (
	// SignEvery is how often an agent gives a sign of life, and Silence how long it may give none.
	SignEvery = 4 * time.Second
	Silence   = 20 * time.Second
	// PollWait is the longest that a node keeps a poll waiting.
	PollWait = 10 * time.Second
	// MaxBytes bounds a message, and MaxResults the results in one.
	MaxBytes   = 1 << 20
	MaxResults = 100
)

// Caller says which agent calls, among those that have the key.
type Caller struct {
	// Secret is random, and stays the same for the life of the agent's folder.
	Secret  [32]byte `cbor:"1,keyasint,omitzero"`
	Process uint64   `cbor:"2,keyasint,omitzero"`
}

// ID names the agent. It follows from the secret, so no agent can pass for another or for a member.
func (c Caller) ID() job.NodeID {
	sum := sha256.Sum256(c.Secret[:])
	return job.NodeID(job.AgentPrefix + hex.EncodeToString(sum[:12]))
}

// Announcement tells of an agent and all its files.
type Announcement struct {
	Caller Caller      `cbor:"1,keyasint,omitzero"`
	Name   string      `cbor:"2,keyasint,omitzero"`
	Build  string      `cbor:"3,keyasint,omitzero"`
	Uptime job.Seconds `cbor:"4,keyasint,omitzero"`
	// Dir is its working directory, where relative paths begin.
	Dir    string          `cbor:"5,keyasint,omitzero"`
	Report filejobs.Report `cbor:"6,keyasint,omitzero"`
	// Digests has, by path, that of each cluster-scoped file.
	Digests map[string]uint64 `cbor:"7,keyasint,omitempty"`
	// Absent answers a Welcome's Missing. For each path it has why the file cannot be seen, or "" if it is gone.
	Absent map[string]string `cbor:"8,keyasint,omitempty"`
}

// Welcome answers an Announcement.
type Welcome struct {
	// Name is what the cluster calls the agent.
	Name string `cbor:"1,keyasint,omitzero"`
	// Missing has the paths of files that the agent had and now lacks. If there are any, no file has been taken
	// yet: the agent is to say what became of them.
	Missing []string `cbor:"2,keyasint,omitzero"`
	// Barred has, by path, why the cluster has not taken a sound file as it is.
	Barred map[string]string `cbor:"3,keyasint,omitempty"`
}

// Sign is a sign of life.
type Sign struct {
	Caller Caller `cbor:"1,keyasint,omitzero"`
	// Clock is the agent's, in Unix milliseconds, and Scanned the time of its last scan in Unix seconds.
	Clock   int64 `cbor:"2,keyasint,omitzero"`
	Scanned int64 `cbor:"3,keyasint,omitzero"`
	// Running counts the runs under way of each ordinary script, and Waiting the results that it keeps.
	Running map[job.ID]int `cbor:"4,keyasint,omitempty"`
	Waiting int            `cbor:"5,keyasint,omitzero"`
	Leaving bool           `cbor:"6,keyasint,omitzero"`
}

// Heard answers a Sign.
type Heard struct {
	// Announce is set if the leader lacks the agent's Report, as a new one does.
	Announce bool `cbor:"1,keyasint,omitzero"`
}

// Watch asks for work. A Poll waits until there is some, and a Claim takes what is due.
type Watch struct {
	Caller Caller `cbor:"1,keyasint,omitzero"`
	// Tickets are random, and name the claims whose grants the agent has not seen. A Claim is made under the last.
	Tickets []uint64 `cbor:"2,keyasint,omitzero"`
	// Cancelled and Stopped are from the last Work. A Poll does not end for these again.
	Cancelled []job.RunID `cbor:"3,keyasint,omitzero"`
	Stopped   uint64      `cbor:"4,keyasint,omitzero"`
}

// Work answers a Watch.
type Work struct {
	// Due says that it is time to claim. Pause asks for a wait before the next Poll, as the node has too many waiting.
	Due    bool          `cbor:"1,keyasint,omitzero"`
	Pause  time.Duration `cbor:"2,keyasint,omitzero"`
	Grants []Grant       `cbor:"3,keyasint,omitzero"`
	// Cancelled are granted runs that are to end. Stop has ordinary scripts all of whose runs are to end, and
	// Stopped numbers the last such order.
	Cancelled []job.RunID `cbor:"4,keyasint,omitzero"`
	Stop      []job.ID    `cbor:"5,keyasint,omitzero"`
	Stopped   uint64      `cbor:"6,keyasint,omitzero"`
}

// Grant lets the agent start one attempt at a firing, once.
type Grant struct {
	Ticket  uint64      `cbor:"1,keyasint,omitzero"`
	Run     job.RunID   `cbor:"2,keyasint,omitzero"`
	Job     job.ID      `cbor:"3,keyasint,omitzero"`
	Planned int64       `cbor:"4,keyasint,omitzero"`
	Attempt int32       `cbor:"5,keyasint,omitzero"`
	Trigger job.Trigger `cbor:"6,keyasint,omitzero"`
	// Wait is how long before its time it was granted, and Life for how long after asking the agent may start it.
	// Neither needs the agent's clock to be right.
	Wait time.Duration `cbor:"7,keyasint,omitzero"`
	Life time.Duration `cbor:"8,keyasint,omitzero"`
}

// Results brings the next results of one process, which is the Caller's Process and may have ended.
type Results struct {
	Caller  Caller   `cbor:"1,keyasint,omitzero"`
	Clock   int64    `cbor:"2,keyasint,omitzero"` // The agent's, in Unix milliseconds.
	Results []Result `cbor:"3,keyasint,omitzero"`
}

// Result is one history entry, as the agent sees it.
type Result struct {
	// Seq grows with each result of a process.
	Seq uint64 `cbor:"1,keyasint,omitzero"`
	// File is the absolute path of an ordinary script, for a run that was not granted and so has no id.
	File   string  `cbor:"2,keyasint,omitzero"`
	Run    job.Run `cbor:"3,keyasint,omitzero"`
	Output []byte  `cbor:"4,keyasint,omitzero"`
}

// Taken answers Results, all of which the agent may then forget.
type Taken struct {
	// Before has the Seq of those that had been taken before.
	Before []uint64 `cbor:"1,keyasint,omitzero"`
}
