package job

import (
	"math"
	"time"

	"carillon/job/schedule"
)

// MaxTimerYears is how far ahead a timer can be set.
const MaxTimerYears = 10

const maxTimerAhead = MaxTimerYears * 366 * 24 * 60 * 60

// earliestTimer is the first Unix second with ten digits. A smaller number is a delay, or a date such as 20300131.
// Taken for a time that has passed, it would fire at once.
const earliestTimer = 1_000_000_000

// CheckTimerName refuses a name that could not be the last part of a URL's path, even when escaped.
func CheckTimerName(name string) error {
	switch name {
	case "":
		return Invalid("name", "is missing")
	case ".", "..", "/":
		return Invalid("name", "cannot be %q, which has a meaning of its own in a path", name)
	}
	return CheckText("name", name, MaxName)
}

// TimerIn is the first Unix second that is at least so many seconds after now. For 0 it is the second that has begun.
func TimerIn(seconds float64, now time.Time) (int64, error) {
	switch {
	case seconds < 0:
		return 0, Invalid("in", "cannot be below 0, which is now")
	case seconds > maxTimerAhead:
		return 0, Invalid("in", "is over %d years; it counts seconds, not milliseconds", MaxTimerYears)
	case seconds == 0:
		return now.Unix(), nil
	}
	return now.Unix() + int64(math.Ceil(float64(now.Nanosecond())/1e9+seconds)), nil
}

func checkTimerAt(at int64, now time.Time) error {
	switch latest := now.Unix() + maxTimerAhead + 1; {
	case at < earliestTimer:
		return Invalid("at", "is before September 2001; it counts seconds since 1970, and in counts them from now")
	case at > latest && at/1000 > now.Unix()-maxTimerAhead && at/1000 <= latest:
		return Invalid("at", "%d looks like milliseconds; give Unix seconds", at)
	case at > latest:
		return Invalid("at", "is over %d years ahead", MaxTimerYears)
	}
	return nil
}

// NotForTimers refuses a member of a job.
func NotForTimers(member string) error { return Invalid(member, "has no meaning for a timer") }

// ScheduleNotForTimers refuses a job's way to say when.
func ScheduleNotForTimers() error {
	return Invalid("schedule", "a timer fires once, as at or in says, so only the timezone can be set here")
}

// CheckTimer refuses a timer's name, its time, or a setting that only a job can have. Validate checks the rest.
func (j *Job) CheckTimer(now time.Time) error {
	switch {
	case j.Schedule != schedule.Spec{Zone: j.Schedule.Zone, At: j.Schedule.At}:
		return ScheduleNotForTimers()
	case j.Kind() != HTTP:
		return NotForTimers("kind")
	case len(j.After) > 0:
		return NotForTimers("after")
	case j.AfterWhen != 0:
		return NotForTimers("afterWhen")
	case j.Grace != 0:
		return NotForTimers("grace")
	case j.Period != 0:
		return NotForTimers("period")
	case j.PingID != "":
		return NotForTimers("pingId")
	}
	return First(CheckTimerName(j.Name), checkTimerAt(j.Schedule.At, now))
}

func (l *unheededList) addTimer(j *Job) {
	if !j.Timer {
		return
	}
	if !j.Enabled {
		l.oddity("enabled", "is off, so the timer does not fire unless it is set again")
	}
	if j.SkipOverlap {
		l.oddity("overlap", "has no effect, since a timer fires once")
	}
	if j.Notify.FailureCount > 1 {
		l.oddity("notification.onFailureCount", "has no effect: a timer alerts once, when it has failed for good")
	}
	if j.Notify.OnDisable {
		l.oddity("notification.onDisable", "has no effect, since failures never switch a timer off")
	}
	if j.Notify.OnCertExpiry {
		l.oddity("notification.onSslCertExpiry", "has no effect: only jobs watch certificates")
	}
}
