package api

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"carillon/job"
)

// MaxListed is how many jobs one apply or import takes.
const MaxListed = 200_000

// ListRequest is the body of an apply or an import. Each job starts from NewJob.
type ListRequest struct {
	Jobs JobPatches `json:"jobs" required:"true"`
	Things
	DryRun   bool     `json:"dryRun"`
	Prune    bool     `json:"prune" doc:"Delete the jobs that are not listed, within the sets. Not for an import"`
	Sets     []string `json:"sets,omitzero" doc:"The sets that prune covers, with an empty name for the jobs that are in none. Without it, those of the listed jobs"`
	TakeOver bool     `json:"takeOver,omitzero" doc:"Let a listed job leave another set. Not for an import"`
	Note     string   `json:"note,omitzero" doc:"Is kept with each change, such as a commit"`
	Progress bool     `json:"progress" doc:"Answer in lines of JSON, each a Progress. Not for an import"`

	// An export's answer can be sent back as it is.
	SomeFailed bool   `json:"someFailed,omitempty" readOnly:"true"`
	Total      int    `json:"total,omitempty" readOnly:"true"`
	Next       job.ID `json:"next,omitempty" readOnly:"true"`
}

// JobPatches is a list of jobs that stops being read at its limits.
type JobPatches []Patch[JobDetails]

// PatchesOf lists jobs briefly, by what they change in NewJob.
func PatchesOf(jobs []JobDetails) JobPatches {
	patches := make(JobPatches, len(jobs))
	for i := range jobs {
		patches[i] = BriefPatch(&jobs[i])
	}
	return patches
}

var newJobMembers = sync.OnceValue(func() []leafValue { return membersOf(new(NewJob())) })

// BriefPatch is PatchOf from NewJob.
func BriefPatch(d *JobDetails) Patch[JobDetails] {
	w := wireValues.Get().(*wireValue)
	defer wireValues.Put(w)
	w.changed = changes(w.changed[:0], newJobMembers(), w.show(d).leaves)
	return encodeMembers(w.changed)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (l *JobPatches) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	if first, err := from.ReadToken(); err != nil || first.Kind() != '[' {
		return job.First(err, job.Invalid("jobs", "needs an array"))
	}
	for *l = (JobPatches{}); from.PeekKind() != ']'; {
		item, err := from.ReadValue()
		if err != nil {
			return err
		}
		var patch Patch[JobDetails]
		if len(item) > MaxBodyBytes || patch.UnmarshalJSON(item) != nil {
			return job.Invalid("jobs", "job %d of the list must be an object of at most %d bytes", len(*l)+1, MaxBodyBytes)
		}
		if *l = append(*l, patch); len(*l) > MaxListed {
			return job.Invalid("jobs", "lists more than %d jobs, which is the limit", MaxListed)
		}
	}
	_, err := from.ReadToken()
	return err
}

// listing is the room that Listed works in.
type listing struct {
	details JobDetails
	job     job.Job
}

var (
	listings = sync.Pool{New: func() any { return new(listing) }}
	// newListing can be shared, since decoding replaces its lists and its map, and never changes them.
	newListing = listing{NewJob(), job.New()}
)

// Listed is one job of a ListRequest, exactly as it was given, with its id, owner, group and type.
// Its group is 0 if it names none.
func Listed(patch Patch[JobDetails]) (job.Listed, error) {
	l := listings.Get().(*listing)
	defer listings.Put(l)
	*l = newListing
	d, j := &l.details, &l.job
	var err error
	if len(patch) > 0 {
		err = decode(patch, d, readingStrictly)
	}
	err = job.First(err, d.Store(j))
	j.ID, j.User, j.Group, j.Type = d.JobID, d.UserID, d.GroupID, d.Type
	return d.Listing(*j), err
}

// Listing is j with the members that count only in an apply.
func (d *JobDetails) Listing(j job.Job) job.Listed {
	j.Set = d.Set
	return job.Listed{Job: j, RenamedFrom: d.RenamedFrom, FolderTitle: d.Folder, KeepPause: d.KeepPause}
}

// Applied is what an apply or import did, or in a dry run would do.
type Applied struct {
	Created    int           `json:"created"`
	Updated    int           `json:"updated"`
	Deleted    int           `json:"deleted"`
	Unchanged  int           `json:"unchanged"`
	Changes    []Change      `json:"changes" doc:"Unchanged jobs are left out"`
	Things     []ThingChange `json:"things,omitempty" doc:"The changes to what is no job. The counts leave them out"`
	Paused     []Paused      `json:"paused,omitempty" doc:"The listed jobs that stay paused, though the list does not switch them off"`
	Uncompared bool          `json:"uncompared,omitzero" doc:"Only in a dry run: the list has values that the caller may not see. They count as unchanged"`
	Warned
}

// Differs reports whether anything was changed, or would be.
func (a *Applied) Differs() bool { return len(a.Changes)+len(a.Things) > 0 }

// Paused is a job whose pause an apply has left alone.
type Paused struct {
	Name  string `json:"name"`
	JobID job.ID `json:"jobId"`
	Until int64  `json:"until,omitzero" doc:"Unix seconds: the end of a timed pause. Without it, the job is switched off"`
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

func differences(before, after *job.Job, hide func(*job.Job) *job.Job) []Difference {
	var used []*wireValue
	defer func() {
		for _, w := range used {
			wireValues.Put(w)
		}
	}()
	members := func(j *job.Job) []leafValue {
		d := new(JobDetails).Show(j)
		if s := d.Schedule; s.Cron != "" || s.At != 0 { // The sets only echo these.
			d.Schedule = ScheduleOf(job.New().Schedule)
			d.Schedule.Cron, d.Schedule.At, d.Schedule.Timezone, d.Schedule.ExpiresAt = s.Cron, s.At, s.Timezone, s.ExpiresAt
		}
		w := wireValues.Get().(*wireValue)
		used = append(used, w)
		return w.show(d).leaves
	}
	return memberDifferences(members(before), members(after), members(hide(before)), members(hide(after)))
}

func memberDifferences(before, after, shownBefore, shownAfter []leafValue) (list []Difference) {
	for i, m := range after {
		if !same(before[i].value, m.value) {
			list = append(list, Difference{Field: strings.Join(m.path, "."), Before: encode(shownBefore[i].value), After: encode(shownAfter[i].value)})
		}
	}
	return list
}

func encode(member reflect.Value) json.RawMessage {
	text, _ := jsonv2.Marshal(member.Interface(), Writing) // This package's types always encode.
	return text
}

// Progress is one line of the answer to an apply that asked for it. The last has Result or Error.
type Progress struct {
	Done   int      `json:"done"`
	Total  int      `json:"total"`
	Result *Applied `json:"result,omitempty"`
	Error  *Error   `json:"error,omitempty"`
}
