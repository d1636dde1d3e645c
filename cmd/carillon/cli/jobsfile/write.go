package jobsfile

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"carillon/job"
	"carillon/web/api"
)

// Writer makes a file that Parse reads back. It does not use the TOML library's encoder, which lets through
// characters that steer a terminal or hide text from whoever reads a diff.
//
// It takes the jobs one by one and keeps only their text, since what is at the top of the file is known last.
type Writer struct {
	// Folders has the titles of the folders that the jobs are in.
	Folders map[job.FolderID]string

	jobs []written
	text []byte // That of the job in hand.
}

type written struct{ text, set string }

var usualJob = job.Usual()

// Add adds a job.
func (w *Writer) Add(d *api.JobDetails) {
	x := exported{job: d.Settings(), usual: &usualJob, schedule: &d.Schedule, folder: w.Folders[d.FolderID]}
	x.job.ID = d.JobID
	if s := d.Schedule; s.Cron == "" && s.At != 0 && s.At <= time.Now().Unix() && d.NextExecution == nil {
		x.job.Enabled = false // Another cluster would refuse to wait for a time that has passed.
	}
	w.text = append(w.text[:0], "\n[[job]]\n"...)
	for _, s := range job.Settings {
		if key, value := x.line(s); key != "" && value != "" {
			w.text = append(w.text, key+" = "+value+"\n"...)
		}
	}
	w.jobs = append(w.jobs, written{string(w.text), d.Set})
}

// Finish writes the file, with the things that its jobs may name.
func (w *Writer) Finish(to io.Writer, things api.Things) error {
	out := bufio.NewWriterSize(to, 64<<10)
	fmt.Fprintf(out, "version = %d\n", Version)
	oneSet := len(w.jobs) > 0 && !slices.ContainsFunc(w.jobs, func(j written) bool { return j.set != w.jobs[0].set })
	if oneSet && w.jobs[0].set != "" {
		fmt.Fprintf(out, "set = %s\n", quote(w.jobs[0].set))
	}
	writeThings(out, &things)
	for _, j := range w.jobs {
		_, _ = out.WriteString(j.text) // Flush reports it.
		if j.set != "" && !oneSet {
			fmt.Fprintf(out, "set = %s\n", quote(j.set))
		}
	}
	return out.Flush()
}

// exported is one job on its way into a file.
type exported struct {
	job, usual *job.Job
	schedule   *api.Schedule
	folder     string
}

// line gives a setting's key and its value in TOML. The value is empty if Parse would assume it.
func (x *exported) line(s *job.Setting) (key, value string) {
	j := x.job
	switch s.Key {
	case "name":
		value = quote(j.Key())
	case "folder":
		if x.folder != "" {
			value = quote(x.folder)
		} else if j.Folder != 0 {
			return "folder_id", fmt.Sprint(j.Folder)
		}
	case "method":
		if j.Method != job.Get || j.Body != "" {
			value = quote(j.Method.String())
		}
	case "headers":
		if len(j.Headers) > 0 {
			value = "{ " + joined(j.Headers, func(h job.Header) string { return quote(h.Name) + " = " + quote(h.Value) }) + " }"
		}
	case "auth_enabled":
		if j.Auth.Enable != hasLogin(j) {
			value = strconv.FormatBool(j.Auth.Enable)
		}
	case "alerts":
		if !slices.EqualFunc(j.Notify.Switches(), x.usual.Notify.Switches(), func(a, b *bool) bool { return *a == *b }) {
			value = "[" + joined(Alerts(j.Notify), quote) + "]"
		}
	default:
		if plain, ok := s.Value.(job.Plain); !ok {
			value = x.scheduleLiteral(s.Key)
		} else if !plain.Same(j, x.usual) {
			value = literal(plain, j)
		}
	}
	return s.Key, value
}

func literal(value job.Plain, j *job.Job) string {
	switch v := value.(type) {
	case *job.Switch:
		return strconv.FormatBool(v.Get(j))
	case *job.Number:
		return v.Format(j)
	case *job.Names:
		return "[" + joined(v.Get(j), quote) + "]"
	}
	return quote(value.Format(j))
}

func (x *exported) scheduleLiteral(key string) string {
	s := x.schedule
	switch set := slices.Index([]string{"minutes", "hours", "mdays", "months", "wdays"}, key); {
	case key == "cron" && s.Cron != "":
		return quote(s.Cron)
	case key == "at" && s.Cron == "" && s.At != 0:
		return quote(time.Unix(s.At, 0).UTC().Format(time.RFC3339))
	case set >= 0 && x.job.Period == 0 && s.Cron == "" && s.At == 0 && !x.job.IsStep():
		return "[" + joined([]api.Set{s.Minutes, s.Hours, s.MDays, s.Months, s.WDays}[set], strconv.Itoa) + "]"
	case key == "timezone" && s.Timezone != x.usual.Schedule.Zone:
		return quote(s.Timezone)
	case key == "expires" && s.ExpiresAt != 0:
		n := s.ExpiresAt
		return fmt.Sprintf(`"%04d-%02d-%02d %02d:%02d:%02d"`, n/1e10, n/1e8%100, n/1e6%100, n/1e4%100, n/100%100, n%100)
	}
	return ""
}

func joined[T any](items []T, spell func(T) string) string {
	spelt := make([]string, len(items))
	for i, item := range items {
		spelt[i] = spell(item)
	}
	return strings.Join(spelt, ", ")
}

var escapes = map[rune]string{'"': `\"`, '\\': `\\`, '\n': `\n`, '\r': `\r`, '\t': `\t`}

func quote(text string) string {
	hidden := func(r rune) bool { return !unicode.IsGraphic(r) }
	switch plain := utf8.ValidString(text) && !strings.ContainsFunc(text, hidden); {
	case plain && !strings.ContainsAny(text, `"\`):
		return `"` + text + `"`
	case plain && !strings.Contains(text, "'"):
		return "'" + text + "'" // JSON reads better without backslashes.
	}
	var out strings.Builder
	for _, r := range text {
		switch escape := escapes[r]; {
		case escape != "":
			out.WriteString(escape)
		case hidden(r) && r > 0xFFFF:
			fmt.Fprintf(&out, `\U%08X`, r)
		case hidden(r):
			fmt.Fprintf(&out, `\u%04X`, r)
		default:
			out.WriteRune(r)
		}
	}
	return `"` + out.String() + `"`
}
