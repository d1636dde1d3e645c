package crontab

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"carillon/job"
	"carillon/job/schedule"
)

const sample = `# m h dom mon dow command
MAILTO=ops@example.test
*/5 * * * * curl -fsm 10 https://a.test/ping?x=\%20 >/dev/null 2>&1

CRON_TZ=Europe/Berlin
30 2 * * mon /usr/local/bin/backup.sh --all
@daily curl -m 10 https://a.test/dump | gzip >/tmp/dump.gz
@reboot start-things
0 0 30 2 * never
0 0 12 * * * six-fields
0 * * * * curl -m 10 https://a.test/a%20b
@hourly curl -m 10 https://a.test/
https_proxy=http://proxy.test
@hourly curl -m 10 https://a.test/
A-B=1
CRON_TZ=Mars/Olympus
@daily true
nonsense
`

func (l *Line) result() string {
	switch {
	case l.Job != nil:
		return "job " + l.Job.Schedule.Cron + " " + l.Job.Schedule.Zone + " " + l.Job.URL
	case l.Script != nil:
		header := strings.Split(strings.ReplaceAll(l.Script.Content, "#:godoit ", ""), "\n")
		return header[1] + " " + header[2]
	case l.Skipped:
		return "skipped"
	}
	return "variable"
}

func (l *Line) name() string {
	if l.Script != nil {
		return strings.TrimSuffix(l.Script.FileName, ".godoit")
	}
	if l.Job != nil {
		return l.Job.Name
	}
	return ""
}

func TestParse(t *testing.T) {
	want := []struct {
		number int
		result string
		notes  []string
	}{
		{2, "variable", []string{"MAILTO"}},
		{3, "job */5 * * * * Asia/Tokyo https://a.test/ping?x=%20", nil},
		{6, "cronspec 0 30 2 * * mon timezone Europe/Berlin", nil},
		{7, "cronspec @daily timezone Europe/Berlin", []string{"| joins"}},
		{8, "skipped", []string{"@reboot"}},
		{9, "skipped", []string{"never fire"}},
		{10, "skipped", []string{"six fields"}},
		{11, "cronspec 0 0 * * * * timezone Europe/Berlin", []string{"at a %", "input"}},
		{12, "job @hourly Europe/Berlin https://a.test/", nil},
		{14, "cronspec @hourly timezone Europe/Berlin", []string{"https_proxy"}},
		{15, "skipped", []string{"A-B"}},
		{17, "skipped", []string{"Mars/Olympus"}},
		{18, "skipped", []string{"neither"}},
	}
	lines := Parse([]byte(sample), Options{Zone: "Asia/Tokyo"})
	if len(lines) != len(want) {
		t.Fatalf("got %d lines, want %d", len(lines), len(want))
	}
	for i, line := range lines {
		if line.Number != want[i].number || line.result() != want[i].result || line.Job != nil && !line.Job.Enabled ||
			line.Source != strings.Split(sample, "\n")[line.Number-1] {
			t.Errorf("got %q from %+v, want %+v", line.result(), line, want[i])
		}
		checkNotes(t, line.Source, line.Notes, want[i].notes...)
	}
}

func TestSystemCrontab(t *testing.T) {
	lines := Parse([]byte("17 * * * *\troot ~/tidy\n@daily www curl -m9 a.test\n@daily root"), Options{System: true})
	checkNotes(t, "script", lines[0].Notes, `"root"`, "home folder")
	if lines[1].result() != "job @daily UTC a.test" || !lines[2].Skipped {
		t.Errorf("got %+v", lines)
	}
}

func TestLocalZoneMakesNoHTTPJob(t *testing.T) {
	if line := Parse([]byte("@daily curl a.test"), Options{Zone: schedule.Local})[0]; line.Script == nil {
		t.Errorf("got %+v", line)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	parse := func(text string) []Line {
		lines := Parse([]byte(text), Options{})
		for i := range lines {
			lines[i].Source = ""
		}
		return lines
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"CRLF":           strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":             strings.ReplaceAll(sample, "\n", "\r"),
		"BOM":            "\ufeff" + sample,
		"UTF-16":         utf16,
		"blanks":         strings.ReplaceAll(sample, "\n", " \t\n  "),
		"tabs":           strings.ReplaceAll(sample, "* ", "*\t "),
		"no last break":  strings.TrimSpace(sample),
		"spaced, quoted": strings.ReplaceAll(sample, "=Europe/Berlin", ` = "Europe/Berlin"`),
	} {
		if !reflect.DeepEqual(parse(text), parse(sample)) {
			t.Errorf("%s changes the result", name)
		}
	}
}

func TestNamesAreStableAndUnique(t *testing.T) {
	const ping = "@daily curl https://a.test/secret\n"
	alone := Parse([]byte(ping), Options{})[0].name()
	lines := Parse([]byte("A=1\n@hourly curl https://a.test/secret\n"+ping+ping), Options{Zone: "Asia/Tokyo"})
	if !regexp.MustCompile(`^a-test-[0-9a-f]{10}$`).MatchString(alone) ||
		lines[0].name() == alone || lines[1].name() != alone || lines[2].name() != alone+"-2" {
		t.Errorf("%q alone, but %q, %q and %q together", alone, lines[0].name(), lines[1].name(), lines[2].name())
	}
}

func TestLimits(t *testing.T) {
	for want, text := range map[string]string{
		"bytes; the limit": strings.Repeat("#", MaxSize+1),
		"lines":            strings.Repeat("@daily true\n", MaxLines+1),
		"variables":        "@daily true\nA=" + strings.Repeat("x", MaxVariables),
	} {
		lines := Parse([]byte(text), Options{})
		if len(lines) != 1 || !lines[0].Skipped {
			t.Fatalf("%s: got %d lines", want, len(lines))
		}
		checkNotes(t, want, lines[0].Notes, want)
	}
}

func TestScriptsRunAsCronWould(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]string{
		"@daily pwd": home + "\n",
		"A=old\nA = \" it's $(id) `id`\t$HOME \"\n@daily echo \"$A\"": " it's $(id) `id`\t$HOME \n",
		`@daily printf '\%s|' a\ b 'c\d' # note`:                      `a b|c\d|`,
		`@daily cat%it's 5\%%%$A\n`:                                   "it's 5%\n\n$A\\n\n",
		`@daily cat%one%`:                                             "one\n",
		"SHELL=/bin/echo\n@daily a  b":                                "-c a  b\n",
		"@daily echo $SHELL; exit 3":                                  "/bin/sh\nexit status 3",
		"@daily cat; exit 4%x":                                        "x\nexit status 4",
	} {
		script := Parse([]byte("HOME="+home+"\n"+text), Options{})[0].Script
		file := filepath.Join(home, script.FileName)
		if err := os.WriteFile(file, []byte(script.Content), 0o600); err != nil {
			t.Fatal(err)
		}
		out, err := exec.CommandContext(t.Context(), "sh", file).CombinedOutput()
		if err != nil {
			out = append(out, err.Error()...)
		}
		if string(out) != want {
			t.Errorf("%q gave %q, want %q", text, out, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample), false)
	f.Add([]byte("@daily root ../cat%#:godoit timeout 1s"), true)
	safeName := regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	f.Fuzz(func(t *testing.T, text []byte, system bool) {
		names := map[string]bool{}
		for _, line := range Parse(text, Options{System: system}) {
			if line.Job == nil && line.Script == nil {
				if len(line.Notes) == 0 {
					t.Errorf("line %d is lost without a word", line.Number)
				}
				continue
			}
			if names[line.name()] || !safeName.MatchString(line.name()) {
				t.Errorf("the name %q is unsafe or taken", line.name())
			}
			names[line.name()] = true
			if line.Job != nil {
				if err := job.First(line.Job.Validate(), job.CheckURL(line.Job.URL)); err != nil {
					t.Error(err)
				}
			} else if strings.Count(line.Script.Content, "\n#") != 2 {
				t.Errorf("the header is wrong in %q", line.Script.Content)
			}
		}
	})
}

func TestAnImportedJobRaisesAlerts(t *testing.T) {
	j := Parse([]byte("0 3 * * * curl https://example.com/\n"), Options{})[0].Job
	if n := j.Notify; !n.OnFailure || !n.OnSuccess || !n.OnDisable || !n.OnCertExpiry || !n.OnMissed {
		t.Errorf("its alerts are %+v", n)
	}
}
