package api

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"

	"carillon/job"
)

// MaxListed is how many jobs one apply or import takes.
const MaxListed = 200_000

// ListRequest is the body of an apply or an import. Each job starts from NewJob.
type ListRequest struct {
	Jobs     JobPatches `json:"jobs" required:"true"`
	DryRun   bool       `json:"dryRun"`
	Prune    bool       `json:"prune" doc:"Delete the jobs that are not listed. Not for an import"`
	Progress bool       `json:"progress" doc:"Answer in lines of JSON, each a Progress. Not for an import"`

	// An export's answer can be sent back as it is.
	SomeFailed bool   `json:"someFailed,omitempty" readOnly:"true"`
	Total      int    `json:"total,omitempty" readOnly:"true"`
	Next       job.ID `json:"next,omitempty" readOnly:"true"`
}

// JobPatches is a list of jobs that stops being read at its limits.
type JobPatches []Patch[JobDetails]

// PatchesOf lists jobs briefly, by what they change in NewJob.
func PatchesOf(jobs []JobDetails) JobPatches {
	defaults, patches := new(NewJob()).wire(), make(JobPatches, len(jobs))
	for i := range jobs {
		patches[i] = patchOf(defaults, jobs[i].wire())
	}
	return patches
}

// UnmarshalJSON implements json.Unmarshaler.
func (l *JobPatches) UnmarshalJSON(data []byte) error {
	items := json.NewDecoder(bytes.NewReader(data))
	if first, _ := items.Token(); first != json.Delim('[') {
		return job.Invalid("jobs", "needs an array")
	}
	for *l = (JobPatches{}); items.More(); {
		var patch Patch[JobDetails]
		if err := items.Decode(&patch); err != nil || len(patch) > MaxBodyBytes {
			return job.Invalid("jobs", "job %d of the list must be an object of at most %d bytes", len(*l)+1, MaxBodyBytes)
		}
		if *l = append(*l, patch); len(*l) > MaxListed {
			return job.Invalid("jobs", "lists more than %d jobs, which is the limit", MaxListed)
		}
	}
	return nil
}

// Listed is one job of a ListRequest, exactly as it was given, with its id, owner, group and type.
// Its group is 0 if it names none.
func Listed(patch Patch[JobDetails]) (job.Job, error) {
	j := job.New()
	d := newDetails(&j)
	strict := json.NewDecoder(bytes.NewReader(patch))
	strict.DisallowUnknownFields()
	var err error
	if d.Decode(strict) != nil { // The slower ways, which a long list cannot afford for each job, name the member at fault.
		err = job.First(patch.Onto(d), CheckMembers[JobDetails](patch))
	}
	err = job.First(err, d.Store(&j))
	j.ID, j.User, j.Group, j.Type = d.JobID, d.UserID, d.GroupID, d.Type
	return j, err
}

// Applied is what an apply or import did, or in a dry run would do.
type Applied struct {
	Created   int      `json:"created"`
	Updated   int      `json:"updated"`
	Deleted   int      `json:"deleted"`
	Unchanged int      `json:"unchanged"`
	Changes   []Change `json:"changes" doc:"Unchanged jobs are left out"`
	Warned
}

// Change is one job's part in an apply or import.
type Change struct {
	Action      string       `json:"action" enum:"create,update,delete"`
	Name        string       `json:"name" doc:"Its name, or job- and its id"`
	JobID       job.ID       `json:"jobId" doc:"0 for a job that a dry run would create"`
	Differences []Difference `json:"differences,omitempty" doc:"Of an update"`
}

// Difference is one changed member, with its secrets hidden.
type Difference struct {
	Field  string          `json:"field"`
	Before json.RawMessage `json:"before"`
	After  json.RawMessage `json:"after"`
}

// Differences lists what differs between two jobs. A changed secret is listed, but not shown.
func Differences(before, after *job.Job) []Difference {
	return differences(before, after, (*job.Job).WithoutSecrets)
}

func differences(before, after *job.Job, hide func(*job.Job) *job.Job) (list []Difference) {
	members := func(j *job.Job) reflect.Value {
		d := newDetails(j)
		if s := d.Schedule; s.Cron != "" || s.At != 0 { // The sets only echo these.
			d.Schedule = ScheduleOf(job.New().Schedule)
			d.Schedule.Cron, d.Schedule.At, d.Schedule.Timezone, d.Schedule.ExpiresAt = s.Cron, s.At, s.Timezone, s.ExpiresAt
		}
		return d.wire()
	}
	shownBefore, shownAfter := members(hide(before)), members(hide(after))
	for m := range changes(members(before), members(after)) {
		list = append(list, Difference{
			Field: strings.Join(m.path, "."), Before: encode(shownBefore.FieldByIndex(m.index)), After: encode(shownAfter.FieldByIndex(m.index)),
		})
	}
	return list
}

func encode(member reflect.Value) json.RawMessage {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(member.Interface()) // This package's types always encode.
	return bytes.TrimSpace(out.Bytes())
}

// Progress is one line of the answer to an apply that asked for it. The last has Result or Error.
type Progress struct {
	Done   int      `json:"done"`
	Total  int      `json:"total"`
	Result *Applied `json:"result,omitempty"`
	Error  *Error   `json:"error,omitempty"`
}
