package api

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"carillon/job"
	"carillon/job/schedule"
)

// Schedule says when a job fires: by cron text, at one time, or by five sets.
type Schedule struct {
	Timezone  string `json:"timezone"`
	ExpiresAt int64  `json:"expiresAt" doc:"The last time that may fire, as YYYYMMDDhhmmss in the zone; 0 is never"`
	Minutes   Set    `json:"minutes" doc:"0 to 59. In all five sets -1 is every value, and empty is never"`
	Hours     Set    `json:"hours" doc:"0 to 23"`
	MDays     Set    `json:"mdays" doc:"1 to 31"`
	Months    Set    `json:"months" doc:"1 to 12"`
	WDays     Set    `json:"wdays" doc:"0 (Sunday) to 6"`
	Cron      string `json:"cron,omitempty" doc:"Cron text. The sets then show the nearest that they can come"`
	At        int64  `json:"at,omitempty" doc:"The time of a one-off job, in Unix seconds"`
}

// Set is the values that one field of a schedule matches.
type Set []int

// UnmarshalJSONFrom replaces the set whole, unless it is given null.
func (s *Set) UnmarshalJSONFrom(from *jsontext.Decoder) error { return replace(from, (*[]int)(s)) }

// ScheduleOf shows a stored schedule.
func ScheduleOf(spec schedule.Spec) Schedule {
	sets := spec.NearestSets()
	return Schedule{
		Timezone: spec.Zone, ExpiresAt: spec.ExpiresAt, Cron: spec.Cron, At: spec.At,
		Minutes: sets.Minutes.Values(), Hours: sets.Hours.Values(), MDays: sets.MDays.Values(),
		Months: sets.Months.Values(), WDays: sets.WDays.Values(),
	}
}

// Spec is the schedule as it would be stored for a new job.
func (s *Schedule) Spec() (schedule.Spec, error) { return s.over(schedule.Spec{}) }

// over is the schedule to store in place of old. Of the three forms, the one that differs from old counts.
func (s *Schedule) over(old schedule.Spec) (spec schedule.Spec, err error) {
	sets, err := job.NewSets(s.Minutes, s.Hours, s.MDays, s.Months, s.WDays)
	newCron, newAt := s.Cron != old.Cron, s.At != old.At
	switch {
	case newCron && s.Cron != "" && newAt && s.At != 0:
		err = job.Invalid("schedule.at", "cannot go with schedule.cron; give one of them")
	case newCron && s.Cron != "":
		spec.Cron = s.Cron
	case newAt && s.At != 0:
		spec.At = s.At
	case newCron || newAt:
		spec.Sets = sets
	default:
		spec = old.WithSets(sets)
	}
	spec.Zone, spec.ExpiresAt = s.Timezone, s.ExpiresAt
	return spec, err
}

// Clear takes away the times, as for a step of a chain. The zone and the expiry stay.
func (s *Schedule) Clear() {
	*s = ScheduleOf(schedule.Spec{Zone: s.Timezone, ExpiresAt: s.ExpiresAt})
}

// renewed reports whether s names times that shown does not.
func (s *Schedule) renewed(shown *Schedule) bool {
	sets := func(of *Schedule) []Set { return []Set{of.Minutes, of.Hours, of.MDays, of.Months, of.WDays} }
	sameOrEmpty := func(set, before Set) bool { return len(set) == 0 || slices.Equal(set, before) }
	return s.Cron != "" && s.Cron != shown.Cron || s.At != 0 && s.At != shown.At || !slices.EqualFunc(sets(s), sets(shown), sameOrEmpty)
}

func (s *Schedule) tidy(shown *Schedule) {
	trim(&s.Cron, shown.Cron)
	s.Timezone = strings.TrimSpace(s.Timezone)
	s.Minutes.tidy(shown.Minutes)
	s.Hours.tidy(shown.Hours)
	s.MDays.tidy(shown.MDays)
	s.Months.tidy(shown.Months)
	s.WDays.tidy(shown.WDays)
}

func (s *Set) tidy(shown Set) {
	if slices.Contains(*s, -1) && !slices.Equal(*s, shown) {
		*s = Set{-1}
	}
}
