package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/web/api"
)

// changesShown bounds each list in the report of a real run. A dry run shows everything.
const changesShown = 50

var changeSigns = map[string]string{"create": "+", "update": "~", "delete": "-"}

func (s *session) showApplied(applied api.Applied, dryRun bool) error {
	return show(s, applied, func() {
		sayEach(s, applied.Things, dryRun, func(change api.ThingChange) { s.sayThing(change, dryRun) })
		sayEach(s, applied.Changes, dryRun, s.sayChange)
		sayEach(s, applied.Paused, dryRun, s.sayPaused)
		besides := ""
		if n := len(slices.DeleteFunc(slices.Clone(applied.Things), isNewFolder)); n > 0 {
			besides = " Besides jobs: " + count(n, "change") + "."
		}
		s.say(choose(dryRun, "Would create %d, update %d and delete %d; %d unchanged.%s", "Created %d, updated %d and deleted %d; %d unchanged.%s"),
			applied.Created, applied.Updated, applied.Deleted, applied.Unchanged, besides)
	})
}

func sayEach[T any](s *session, items []T, all bool, say func(T)) {
	for i, item := range items {
		if i == changesShown && !all {
			s.say("… and %d more", len(items)-i)
			return
		}
		say(item)
	}
}

func (s *session) sayChange(change api.Change) {
	s.say("%s %s", changeSigns[change.Action], change.Name)
	s.sayDifferences(change.Differences)
}

func isNewFolder(change api.ThingChange) bool {
	return change.Kind == "folder" && change.Action == "create"
}

func (s *session) sayThing(change api.ThingChange, dryRun bool) {
	if isNewFolder(change) {
		s.note("%s folder %s.", choose(dryRun, "Would add", "Added"), change.Name)
		return
	}
	s.say("%s %s %s", changeSigns[change.Action], change.Kind, change.Name)
	if change.Kind != "calendar" {
		s.sayDifferences(change.Differences)
		return
	}
	for _, d := range change.Differences { // A calendar may have thousands of dates, so only those that come or go are shown.
		before, after := datesIn(d.Field, d.Before), datesIn(d.Field, d.After)
		gone, added := before, after
		gone.Remove(&after)
		added.Remove(&before)
		s.sayDates(d.Field+" removed", &gone)
		s.sayDates(d.Field+" added", &added)
	}
}

// datesIn is a calendar with one member, as the node has sent that.
func datesIn(member string, value json.RawMessage) job.Calendar {
	var dates api.Dates
	_ = json.Unmarshal(fmt.Appendf(nil, "{%q: %s}", member, value), &dates)
	calendar, _ := dates.Stored()
	return calendar
}

func (s *session) sayDates(label string, c *job.Calendar) {
	if dates := slices.AppendSeq(job.FormatDays(c.Days), strings.Lines(c.FormatSpans(time.UTC))); len(dates) > 0 {
		s.say("    %s: %s", label, strings.ReplaceAll(strings.Join(dates, ", "), "\n", ""))
	}
}

// sayDifferences prints one line for each. One of a thing that was made or deleted has only one side.
func (s *session) sayDifferences(differences []api.Difference) {
	const noSet = `""`
	for _, d := range differences {
		key := jobsfile.KeyOf(d.Field)
		before, after := d.InWords()
		switch id, _ := number[job.FolderID](after); {
		case before == "":
			s.say("    + %s: %s", key, after)
			continue
		case after == "":
			s.say("    - %s: %s", key, before)
			continue
		case d.Field == "folderId" && id == job.FolderToBeMade:
			after = "a new folder"
		case d.Field == "set" && before == noSet:
			after += " (adopted)"
		case d.Field == "set":
			after += choose(after == noSet, " (taken out)", " (taken over)")
		}
		s.say("    %s: %s -> %s", key, before, after)
	}
}

func (s *session) sayPaused(p api.Paused) {
	if p.Until != 0 {
		s.say("! %s stays paused until %s; `carillon job resume %d` ends that", p.Name, when(p.Until), p.JobID)
	} else {
		s.say("! %s is paused, and stays off; `carillon job resume %d`, or enabled = true in the file, switches it on", p.Name, p.JobID)
	}
}
