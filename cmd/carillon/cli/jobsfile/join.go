package jobsfile

import (
	"cmp"
	"reflect"
	"slices"

	"carillon/job"
	"carillon/web/api"
)

// List is what several files say together.
type List struct {
	Jobs api.JobPatches
	api.Things
	// Sets are those that the files manage, where no name stands for the jobs that are in none.
	Sets []string

	items  map[string][]item // By heading, in the order of the lists above.
	things map[[2]string]int // The index of each thing, by heading and name.
}

// Join puts files together, in their order. It refuses a job's name that is there twice.
func Join(files ...*File) (*List, error) {
	total := 0
	for _, f := range files {
		total += len(f.Jobs)
	}
	l := &List{Jobs: make(api.JobPatches, 0, total), items: map[string][]item{}, things: map[[2]string]int{}}
	jobs, named := make([]item, 0, total), make(map[string]int, total)
	for _, f := range files {
		err := job.First(
			joinEach(l, f.items["destination"], f.Destinations, &l.Destinations), joinEach(l, f.items["calendar"], f.Calendars, &l.Calendars),
			joinEach(l, f.items["channel"], f.Channels, &l.Channels), joinEach(l, f.items["folder"], f.Folders, &l.Folders),
		)
		if err != nil {
			return nil, err
		}
		// A file of shared calendars or channels, beside those of sets, must not have the jobs of no set pruned.
		if shared := f.Set == "" && f.Len() > 0; len(f.Jobs) == 0 && !shared {
			l.Sets = append(l.Sets, f.Set)
		}
		for i, j := range f.Jobs {
			if first, twice := named[j.Name]; twice && j.Name != "" {
				return nil, f.job(i).blame("name", "is also that of the job at "+jobs[first].place("name"))
			}
			named[j.Name], jobs, l.Jobs = len(jobs), append(jobs, f.job(i)), append(l.Jobs, j.Patch)
			if i == 0 || j.Set != f.Jobs[i-1].Set {
				l.Sets = append(l.Sets, j.Set)
			}
		}
	}
	l.items["job"] = jobs
	slices.Sort(l.Sets)
	l.Sets = slices.Compact(l.Sets)
	return l, nil
}

// joinEach takes a thing once if several files have it alike, as the exports of two sets may.
func joinEach[T any](l *List, items []item, things []T, into *[]T) error {
	for i, this := range items {
		key := [2]string{this.heading, this.name}
		first, twice := l.things[key]
		switch {
		case !twice || this.name == "":
			l.things[key], l.items[this.heading], *into = len(*into), append(l.items[this.heading], this), append(*into, things[i])
		case !reflect.DeepEqual((*into)[first], things[i]):
			return this.blame("", "differs from the one of that name at "+l.items[this.heading][first].place(""))
		}
	}
	return nil
}

// Blame gives the file and line of a node's refusal that has an Index.
func (l *List) Blame(refusal *api.Error) error {
	items := l.items[cmp.Or(refusal.Kind, "job")]
	if i := *refusal.Index; i >= 0 && i < len(items) {
		return items[i].blame(refusal.Field, refusal.Message)
	}
	return refusal
}
