package job

import "cmp"

// MaxSlow bounds Notify.Slow. No run but a script's can last longer.
const MaxSlow Seconds = 366 * 24 * 60 * 60

// Outlasts reports whether the attempt took longer than a job's Notify.Slow, if that is set.
func (r *Result) Outlasts(slow Seconds) bool {
	return slow > 0 && r.Stats.Total > slow.Duration().Microseconds()
}

// addSlow refuses a time for the slow alert that no run can reach.
func (l *unheededList) addSlow(j *Job, limits Limits) {
	longest, why := Seconds(limits.TimeoutOf(j).Seconds()), "its timeout"
	switch {
	case j.Kind() == CheckIn:
		longest, why = cmp.Or(j.Grace, DefaultGrace), "its grace"
	case j.AwaitResult > 0:
		longest, why = longest+j.AwaitResult, "its timeout and the wait for its result"
	}
	if slow := j.Notify.Slow; slow > 0 && slow >= longest {
		l.mistake("notification.onSlowSeconds", "is %s, which no run can pass: after %s it has failed by %s", slow.Brief(), longest.Brief(), why)
	}
}
