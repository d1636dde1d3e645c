package api

import (
	"encoding/json"
	"reflect"

	"carillon/job"
)

// MaxChanges is the size of the largest page of changes.
const MaxChanges = 1000

// ChangeQuery picks changes.
type ChangeQuery struct {
	JobID   job.ID      `query:"jobId" doc:"Only the changes to this job's settings; it may have been deleted"`
	Subject job.Subject `query:"subject" doc:"Only the changes to things of this kind"`
	Name    string      `query:"name" doc:"Only the changes to things that had this name"`
	By      job.UserID  `query:"by" doc:"Only the changes that this user made"`
	Since   int64       `query:"since" doc:"In Unix seconds"`
	Until   int64       `query:"until" doc:"In Unix seconds; it is included"`
	Before  uint64      `query:"before" doc:"The next of the page before"`
	Limit   int         `query:"limit" doc:"50 unless given, and at most 1000"`
	Own     bool        `query:"own" doc:"For an administrator: only the changes to their own things, and not everybody's"`
	Secrets bool        `query:"secrets" doc:"Show a job's values in place of HIDDEN (editor)"`
}

// ChangeList is a page of changes, newest first.
type ChangeList struct {
	Changes []RecordedChange `json:"changes"`
	Next    uint64           `json:"next,omitempty" doc:"The before of the next page; left out on the last"`
	Gaps    []string         `json:"gaps,omitempty" doc:"Why older changes may be lacking"`
}

// RecordedChange says who did what, and when.
type RecordedChange struct {
	Revision    uint64       `json:"revision" doc:"Grows with each change. Of a job, it names the settings that the change left"`
	Previous    uint64       `json:"previous,omitempty" doc:"The revision that the job had before"`
	Time        int64        `json:"time"`
	Action      job.Verb     `json:"action"`
	Subject     job.Subject  `json:"subject"`
	Name        string       `json:"name" doc:"The subject's, at the time"`
	JobID       job.ID       `json:"jobId,omitempty"`
	UserID      job.UserID   `json:"userId" doc:"Whose thing it is; 0 for the cluster and for scripts"`
	UserName    string       `json:"userName,omitempty"`
	Actor       Actor        `json:"actor"`
	Note        string       `json:"note,omitempty" doc:"The actor's"`
	Detail      string       `json:"detail,omitempty"`
	Differences []Difference `json:"differences" doc:"A value is null where the thing was not there"`
}

// Actor is who made a change.
type Actor struct {
	Via      string     `json:"via" enum:"api,console,thrift,file,data-folder,carillon"`
	UserID   job.UserID `json:"userId" doc:"0 unless it came by the API or the console"`
	Name     string     `json:"name,omitempty" doc:"The user's at the time, or that of the host with the file"`
	KeyID    job.KeyID  `json:"keyId"`
	KeyTitle string     `json:"keyTitle,omitempty"`
}

func (a Actor) String() string {
	return job.Author{Via: job.ParseVia(a.Via), User: a.UserID, Name: a.Name, Key: a.KeyID, KeyTitle: a.KeyTitle}.String()
}

// ChangeOf shows a change. The other arguments are those of JobDifferences.
func ChangeOf(c *job.Change, before, after *job.Job, hide func(*job.Job) *job.Job) RecordedChange {
	by := c.Author
	shown := RecordedChange{
		Revision: c.Revision, Time: c.Time, Action: c.Verb, Subject: c.Subject, Name: c.Name, JobID: c.Job, UserID: c.Owner,
		Actor: Actor{by.Via.String(), by.User, by.Name, by.Key, by.KeyTitle}, Note: by.Note, Detail: c.Detail,
		Differences: JobDifferences(before, after, hide),
	}
	text := func(value string) json.RawMessage {
		if value == "" {
			return null
		}
		return encode(reflect.ValueOf(value))
	}
	for _, d := range c.Differences {
		shown.Differences = append(shown.Differences, Difference{d.Field, text(d.Before), text(d.After)})
	}
	return shown
}

var null = json.RawMessage("null")

// JobDifferences lists what a change did to a job, with its values as hide leaves them. Of a job that was
// made or deleted, and so is nil on one side, it lists the settings that were not at their defaults.
func JobDifferences(before, after *job.Job, hide func(*job.Job) *job.Job) []Difference {
	blank := func(j *job.Job) *job.Job {
		b := job.Usual()
		b.ID, b.User, b.Group, b.Local = j.ID, j.User, j.Group, j.Local
		return &b
	}
	list := []Difference{}
	switch {
	case before != nil && after != nil:
		list = append(list, differences(before, after, hide)...)
	case after != nil:
		for _, d := range differences(blank(after), after, hide) {
			list = append(list, Difference{d.Field, null, d.After})
		}
	case before != nil:
		for _, d := range differences(before, blank(before), hide) {
			list = append(list, Difference{d.Field, d.Before, null})
		}
	}
	return list
}

// InWords gives the two values for people. A side on which the thing was not there is empty.
func (d Difference) InWords() (before, after string) {
	words := func(value json.RawMessage) string {
		var method job.Method
		var at int64
		switch {
		case isNull(value):
			return ""
		case d.Field == "requestMethod" && json.Unmarshal(value, &method) == nil:
			return method.String()
		case d.Field == "schedule.at" && json.Unmarshal(value, &at) == nil && at != 0:
			return job.UTCText(at)
		}
		return string(value)
	}
	if before, after = words(d.Before), words(d.After); before == after {
		after = "another secret"
	}
	return before, after
}

// RevertRequest names the revision to put back.
type RevertRequest struct {
	Revision uint64 `json:"revision" required:"true" doc:"That of a deletion stands for the job as it was until then"`
	Note     string `json:"note,omitempty"`
	DryRun   bool   `json:"dryRun,omitempty"`
}

// Reverted is what a revert did, or in a dry run would do.
type Reverted struct {
	Restored    bool         `json:"restored" doc:"The job had been deleted"`
	Differences []Difference `json:"differences"`
	Warned
}
