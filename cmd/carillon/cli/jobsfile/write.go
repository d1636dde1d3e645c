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

	"carillon/job"
	"carillon/web/api"
)

// Write writes jobs as a file that Parse reads back. It does not use the TOML library's encoder,
// which lets through characters that steer a terminal or hide text from whoever reads a diff.
func Write(w io.Writer, jobs []api.JobDetails, things api.Things, folders map[job.FolderID]string) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "version = %d\n", Version)
	oneSet := len(jobs) > 0 && !slices.ContainsFunc(jobs, func(d api.JobDetails) bool { return d.Set != jobs[0].Set })
	if oneSet && jobs[0].Set != "" {
		fmt.Fprintf(out, "set = %s\n", quote(jobs[0].Set))
	}
	writeThings(out, &things)
	usual := job.Usual()
	for i := range jobs {
		d := &jobs[i]
		x := exported{job: d.Settings(), usual: &usual, schedule: &d.Schedule, folder: folders[d.FolderID]}
		x.job.ID = d.JobID
		if s := d.Schedule; s.Cron == "" && s.At != 0 && s.At <= time.Now().Unix() && d.NextExecution == nil {
			x.job.Enabled = false // Another cluster would refuse to wait for a time that has passed.
		}
		fmt.Fprint(out, "\n[[job]]\n")
		for _, s := range job.Settings {
			if key, value := x.line(s); key != "" && value != "" {
				fmt.Fprintf(out, "%s = %s\n", key, value)
			}
		}
		if d.Set != "" && !oneSet {
			fmt.Fprintf(out, "set = %s\n", quote(d.Set))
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
		if alerts := Alerts(j.Notify); !slices.Equal(alerts, Alerts(x.usual.Notify)) {
			value = "[" + joined(alerts, quote) + "]"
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
	if strings.ContainsAny(text, `"\`) && !strings.Contains(text, "'") && !strings.ContainsFunc(text, hidden) {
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
