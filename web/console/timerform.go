package console

import (
	"errors"
	"strings"
	"time"

	"carillon/job"
)

// The form has the few settings that a person needs to try a timer, or to put one right. The rest stay as they are.

func (v *visit) timerBindings(j *job.Job) []binding {
	when := binding{name: "at", set: func(text string) (err error) {
		j.Schedule.At, err = v.clock.parseWhen(text)
		return err
	}}
	if j.Schedule.At != 0 {
		when.text = time.Unix(j.SetFor(), 0).In(v.clock.zone).Format(time.DateTime)
	}
	return []binding{bindText("name", &j.Name), bindText("url", &j.URL), when, bindBody("body", &j.Body)}
}

var errWhen = errors.New("write now, a length of time such as 10m or 3d, or a time such as 2030-01-31 09:00")

// parseWhen refuses a time that has passed, which from a person is more likely a slip than a wish to fire now.
func (c clock) parseWhen(text string) (int64, error) {
	if text = strings.TrimSpace(text); strings.EqualFold(text, "now") {
		return c.now.Unix(), nil
	}
	if seconds, err := job.ParseSpan(text); err == nil {
		return job.TimerIn(float64(seconds), c.now)
	}
	text = strings.Replace(text, " ", "T", 1)
	if _, err := parseWall(text); err != nil {
		return 0, errWhen
	}
	return comingTime(text, c.zone)
}

// setTimer stores the form's changes to a timer. If that is refused, show has the form again.
func (v *visit) setTimer(f *form, from *job.Job, show func(*form) error) error {
	set, err := v.svc.SetTimer(v.ctx, v.caller, func(j *job.Job) error {
		user, group := j.User, j.Group
		*j = *from
		j.ID, j.User, j.Group, j.Schedule.At, j.Delayed = 0, user, group, from.SetFor(), 0
		if err := f.apply(v.timerBindings(j)); err != nil {
			return err
		}
		if j.Schedule.At == 0 {
			return job.Invalid("at", "%v", errWhen)
		}
		if from.Body == "" && j.Body != "" && j.Method == job.Get {
			j.Method = job.Post
		}
		return nil
	})
	if err != nil {
		return v.refuse(f, err, show)
	}
	at := v.clock.at(set.At).Full()
	return v.finish(nil, v.timerLink(set.Name), map[job.TimerChange]string{
		job.TimerCreated:   "The timer was set for " + at + ".",
		job.TimerMoved:     "The timer was moved to " + at + ".",
		job.TimerChanged:   "The timer was changed, and keeps its time.",
		job.TimerUnchanged: "Nothing was changed.",
		job.TimerFired:     "Nothing was changed: this timer has already fired for " + at + ".",
		job.TimerFailed:    "The timer was saved, and is still failed. Send it again, or give it another time.",
	}[set.Change])
}

// setNewTimer refuses a name that is taken, since that timer would lose the settings that the form lacks.
func (v *visit) setNewTimer() error {
	if err := v.need(job.RoleEditor); err != nil {
		return err
	}
	f := v.submitted()
	name := strings.TrimSpace(f.values.Get("name"))
	_, err := v.svc.Timer(v.ctx, v.caller, name)
	switch {
	case job.Is(err, job.CodeNotFound):
		return v.setTimer(f, new(job.NewTimer()), v.timersPage)
	case err == nil:
		err = job.Clash("name", "there is a timer named %s already; find it to move it", name)
	}
	return v.refuse(f, err, v.timersPage)
}

// moveTimer refuses a timer that has fired since its page was shown, so that it does not fire a second time.
func (v *visit) moveTimer(name string) error {
	if err := v.need(job.RoleEditor); err != nil {
		return err
	}
	f := v.submitted()
	f.values.Del("name")
	t, err := v.svc.Timer(v.ctx, v.caller, name)
	if err != nil {
		return v.refuse(f, err, v.timerPage)
	}
	return v.setTimer(f, t.Job, v.timerPage)
}
