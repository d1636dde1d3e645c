package notify

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"carillon/job"
)

// message is a letter in English, before any markup. Every string in it is one line of plain text.
type message struct {
	Subject string
	Items   []item
	More    string // Sums up the alerts that are not listed, if any.
	Link    string // To the console, if its address is known.
	omitted tally
}

// item is one alert in words.
type item struct {
	Headline string
	Facts    []fact
	Link     string
	event    job.Event
}

type fact struct{ Label, Value string }

// maxName keeps a subject readable whatever the job is called.
const maxName = 80

func (s *Sender) compose(letter job.Letter) message {
	m := message{omitted: letter.More, More: tally(letter.More).more(), Link: s.consoleLink(letter.Channel.User)}
	all := tallyOf(letter)
	for _, a := range letter.Alerts {
		m.Items = append(m.Items, item{Headline: headline(a), Facts: facts(a), Link: s.jobLink(a), event: a.Event})
	}
	m.Subject = m.Items[0].Headline
	if n := all.total(); n > 1 {
		m.Subject = fmt.Sprintf("%d alerts: %s", n, all)
	}
	return m
}

func (s *Sender) consoleLink(user job.UserID) string {
	switch {
	case s.cfg.PublicURL == "":
		return ""
	case user > job.FirstAdmin: // For a team's members the plain link leads to their own pages.
		return fmt.Sprintf("%s/ui/as/%d/", s.cfg.PublicURL, user)
	}
	return s.cfg.PublicURL + "/ui/"
}

func (s *Sender) jobLink(a job.Alert) string {
	if s.cfg.PublicURL == "" || a.Event == job.EventTest || a.Event.OfNode() || a.Run.Kind() == job.Script && a.Run.User == job.System {
		return ""
	}
	if a.Run.Timer != "" {
		return s.consoleLink(a.Run.User) + "timers/" + url.PathEscape(a.Run.Timer)
	}
	return fmt.Sprintf("%s/ui/jobs/%d", s.cfg.PublicURL, a.Run.Job.ID)
}

func headline(a job.Alert) string {
	if a.Run.Kind() == job.CheckIn {
		return checkInHeadline(a)
	}
	if a.Run.Timer != "" {
		return timerHeadline(a)
	}
	who := "Job"
	switch {
	case a.Run.Kind() == job.Script:
		who = "Script"
	case a.Event.OfNode() && a.Run.Node.OfAgent():
		who = "Agent"
	case a.Event.OfNode():
		who = "Node"
	}
	who += ` "` + job.Clip(name(a), maxName) + `"`
	switch a.Event {
	case job.EventFailure:
		if a.Streak > 1 {
			return fmt.Sprintf("%s failed %d times in a row", who, a.Streak)
		}
		return who + " failed"
	case job.EventRecovery:
		return who + " works again"
	case job.EventDisabled:
		return who + " was disabled after repeated failures"
	case job.EventCertExpiry:
		verb := " expires on "
		if a.Run.CertExpiry <= a.Time {
			verb = " expired on "
		}
		return who + " calls a server whose certificate" + verb + time.Unix(a.Run.CertExpiry, 0).UTC().Format(time.DateOnly)
	case job.EventMissed:
		return who + lapse(a.Run)
	case job.EventSlow:
		return who + slowHeadline(a.Run)
	case job.EventFilesDiffer:
		return who + differHeadline
	case job.EventMemberDown:
		return who + " is down"
	case job.EventMemberBack:
		return who + " is back"
	case job.EventHistoryDropped:
		return who + " drops history"
	default:
		return "Test alert: this channel works"
	}
}

func lapse(r job.Run) string {
	firings := "a firing"
	if r.Count > 1 {
		firings = fmt.Sprintf("%d firings", r.Count)
	}
	switch r.Outcome {
	case job.Unknown:
		return " has no known result for " + firings
	case job.Cancelled:
		return " was broken off by a shutdown of its node"
	case job.Refused:
		return " was not allowed to start"
	default:
		return " missed " + firings
	}
}

func facts(a job.Alert) []fact {
	r := a.Run
	if a.Event == job.EventTest {
		return []fact{{"Sent", date(a.Time)}}
	}
	if a.Event == job.EventFilesDiffer {
		return differFacts(r)
	}
	if a.Event.OfNode() {
		return []fact{{"Detail", oneLine(r.Text)}, {"Noticed", date(a.Time)}, {"See", "carillon cluster status"}}
	}
	if r.Outcome == job.Running {
		return runningFacts(a)
	}
	if r.Kind() == job.CheckIn {
		return checkInFacts(r)
	}
	list := []fact{{"URL", target(r)}, {"Result", result(r)}, {"Planned", date(r.Planned)}}
	if r.Kind() == job.Script {
		list[0].Label = "File"
	}
	if r.Count > 1 {
		list[2].Value = date(r.First) + " to " + date(r.Planned)
	}
	list = append(list, fact{"Trigger", triggerWords(r)})
	if r.Outcome == job.Ran {
		list = append(list, fact{"Started", date(r.Started / 1000)}, fact{"Took", fmt.Sprintf("%d ms", r.Millis())})
	}
	if a.Event == job.EventCertExpiry {
		list = append(list, fact{"Certificate valid until", date(r.CertExpiry)})
	}
	if r.Kind() != job.Script {
		list = append(list, whichJob(a)...)
	}
	return slices.DeleteFunc(list, func(f fact) bool { return f.Value == "" })
}

func jobID(r job.Run) fact { return fact{"Job id", strconv.FormatInt(int64(r.Job.ID), 10)} }

// triggerWords is empty for a planned firing.
func triggerWords(r job.Run) string {
	if r.Trigger == job.After && r.Asked != 0 {
		return "after another job, in a replay"
	}
	return map[job.Trigger]string{job.Manual: "manual", job.Replay: "replay", job.After: "after another job"}[r.Trigger]
}

var failures = map[job.Status]string{
	job.FailedDNS:     "name not found",
	job.FailedConnect: "could not connect",
	job.FailedTimeout: "timed out",
	job.FailedSize:    "answer too large",
	job.FailedURL:     "bad URL",
}

func result(r job.Run) string {
	var summary string
	text := oneLine(r.Text)
	switch {
	case r.Outcome != job.Ran:
		summary = r.Outcome.String()
	case r.HTTPStatus != 0:
		return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.HTTPStatus, text))
	case r.Kind() == job.HTTP && text != "" && (r.Status == job.FailedTimeout || r.Status == job.FailedSize):
		return fmt.Sprintf("%s, in an answer that began %q", failures[r.Status], text) // The text is only the server's reason phrase.
	case r.Kind() == job.Script && (r.ExitCode > 0 || r.Status == job.OK):
		summary = fmt.Sprintf("exit code %d", r.ExitCode)
	default:
		summary = cmp.Or(failures[r.Status], "failed")
	}
	if text == "" || strings.HasPrefix(text, summary) {
		return cmp.Or(text, summary)
	}
	return summary + ": " + text
}

func name(a job.Alert) string {
	return cmp.Or(oneLine(a.Title), target(a.Run), strconv.FormatInt(int64(a.Run.Job.ID), 10))
}

// target is a script's path, or a URL without its query, which often holds a token.
func target(r job.Run) string {
	if r.Kind() == job.Script {
		return oneLine(r.URL)
	}
	return oneLine(job.HideQuery(r.URL))
}

func date(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04:05 UTC") }

// oneLine keeps a user's text from starting a header or a line, or reversing the text around it.
func oneLine(text string) string {
	return strings.TrimSpace(strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return ' '
		}
		return r
	}, text))
}

// tally counts alerts by event.
type tally map[job.Event]int

func tallyOf(letter job.Letter) tally {
	all := tally{}
	maps.Copy(all, letter.More)
	for _, a := range letter.Alerts {
		all[a.Event]++
	}
	return all
}

var eventNouns = map[job.Event][2]string{
	job.EventFailure:    {"failure", "failures"},
	job.EventRecovery:   {"recovery", "recoveries"},
	job.EventDisabled:   {"job disabled", "jobs disabled"},
	job.EventCertExpiry: {"expiring certificate", "expiring certificates"},
	job.EventMissed:     {"missed", "missed"},
	job.EventSlow:       {"slow run", "slow runs"},
	job.EventTest:       {"test", "tests"},

	job.EventFilesDiffer:    {"script whose files differ", "scripts whose files differ"},
	job.EventMemberDown:     {"node down", "nodes down"},
	job.EventMemberBack:     {"node back", "nodes back"},
	job.EventHistoryDropped: {"node that drops history", "nodes that drop history"},
}

func (t tally) total() (n int) {
	for _, count := range t {
		n += count
	}
	return n
}

func (t tally) String() string {
	var parts []string
	for _, event := range slices.Sorted(maps.Keys(t)) {
		if n := t[event]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, eventNouns[event][min(n-1, 1)]))
		}
	}
	return strings.Join(parts, ", ")
}

func (t tally) more() string {
	if t.total() == 0 {
		return ""
	}
	return fmt.Sprintf("And %d more: %s.", t.total(), t)
}
