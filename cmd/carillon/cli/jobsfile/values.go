package jobsfile

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"carillon/job"
	"carillon/web/api"
)

// Span is a length of time as people write it: seconds, or a number with a unit, as in 1h30m or 7d.
type Span job.Seconds

const day = 24 * 60 * 60

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Span) UnmarshalText(data []byte) error {
	text := strings.ToLower(strings.ReplaceAll(string(data), " ", ""))
	digits, inDays := strings.CutSuffix(text, "d")
	seconds, err := strconv.ParseInt(digits, 10, 32)
	if err == nil && inDays {
		seconds *= day
	} else if span, spanErr := time.ParseDuration(text); spanErr == nil && span%time.Second == 0 {
		seconds, err = int64(span/time.Second), nil
	}
	if err != nil || seconds < math.MinInt32 || seconds > math.MaxInt32 {
		return fmt.Errorf("%.40q is not a time in whole seconds, such as 30s, 1h30m or 7d", data)
	}
	*s = Span(seconds)
	return nil
}

func (s Span) String() string {
	for _, unit := range []struct {
		size Span
		name string
	}{{day, "d"}, {60 * 60, "h"}, {60, "m"}} {
		if s != 0 && s%unit.size == 0 {
			return fmt.Sprintf("%d%s", s/unit.size, unit.name)
		}
	}
	return fmt.Sprintf("%ds", s)
}

// ParseTime reads an RFC 3339 time, or one without an offset in the given zone.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	tidy := strings.Replace(strings.ToUpper(strings.TrimSpace(text)), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if at, err := time.ParseInLocation(layout, tidy, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%.40q is not a time such as '2030-01-31 09:00' or 2030-01-31T09:00:00Z", text)
}

const wallClockLayout = "20060102150405"

// WallClock is the time in its own zone, as the number that a schedule's expiresAt is.
func WallClock(at time.Time) int64 {
	n, _ := strconv.ParseInt(at.Format(wallClockLayout), 10, 64)
	return n
}

// SwitchOn gives a new job the defaults of a jobs file and of the command line: it fires, and every alert is on.
func SwitchOn(d *api.JobDetails) {
	d.Enabled = true
	for _, on := range alertSwitches(&d.Notification) {
		*on = true
	}
}

// alertSwitches is indexed by job.Event.
func alertSwitches(n *api.Notification) []*bool {
	return []*bool{
		job.EventFailure: &n.OnFailure, job.EventRecovery: &n.OnSuccess, job.EventDisabled: &n.OnDisable,
		job.EventCertExpiry: &n.OnCertExpiry, job.EventMissed: &n.OnMissed,
	}
}

const noAlerts = "none"

// Alerts names the events that are on, or says "none".
func Alerts(n api.Notification) (names []string) {
	for event, on := range alertSwitches(&n) {
		if *on {
			names = append(names, job.Event(event).String())
		}
	}
	if names == nil {
		return []string{noAlerts}
	}
	return names
}

// SetAlerts switches on the named events, and the others off.
func SetAlerts(n *api.Notification, names []string) error {
	switches := alertSwitches(n)
	var known []string
	for event, on := range switches {
		*on, known = false, append(known, job.Event(event).String())
	}
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if event := slices.Index(known, name); event >= 0 {
			*switches[event] = true
		} else if name != noAlerts {
			return errors.New(strconv.Quote(name) + " is none of " + strings.Join(known, ", "))
		}
	}
	return nil
}
