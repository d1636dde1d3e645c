package filejobs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"carillon/codec"
)

func TestStatusJSONIsGodoits(t *testing.T) {
	t.Chdir(tempDir(t))
	write(t, "apps/a", "0 0%5 x x x x sync.godoit", "")
	write(t, "apps/a", "--0 0 1 x x x quick.godoit", "#:godoit timeout 500ms")
	write(t, "apps", "README", "")
	must(t, os.MkdirAll("apps/b/not a job.godoit", 0o755))
	at := time.Date(2025, 1, 2, 10, 7, 13, 0, time.FixedZone("", 3600))
	getenv := func(name string) string { return map[string]string{"SET": "1", "CARILLON_KEY": "secret"}[name] }
	equal(t, "status", string(Scan(configFor(t, "apps/*")).statusJSON(at, "web1", []string{"UNSET", "SET", "CARILLON_KEY"}, getenv)),
		`{"time":"20250102T09:07:13Z","hostname":"web1","jobInfo":[{"path":"apps/a","jobs":[`+
			`{"name":"quick","spec":"0 0 1 * * *","timezone":"UTC","path":"apps/a/--0 0 1 x x x quick.godoit","timeout":1,"enabled":false,"errors":[]},`+
			`{"name":"sync","spec":"0 0/5 * * * *","timezone":"UTC","path":"apps/a/0 0%5 x x x x sync.godoit","timeout":0,"enabled":true,"errors":[]}`+
			`]},{"path":"apps/b","jobs":[]}],"environment":{"CARILLON_KEY":"","SET":"1","UNSET":""}}`)
	equal(t, "empty status", string(Report{}.statusJSON(at, "h", nil, getenv)),
		`{"time":"20250102T09:07:13Z","hostname":"h","jobInfo":[],"environment":{}}`)
}

func TestReportSurvivesEncoding(t *testing.T) {
	dir := tempDir(t)
	write(t, dir, "a.godoit", daily+"#:godoit timeout 1s\n#:godoit scope cluster\n#:godoit overlap skip\n#:godoit odd 1")
	write(t, dir, "b.godoit", "")
	sent, received := Scan(configFor(t, dir, "[")), Report{}
	must(t, codec.Decode(codec.Encode(sent), &received))
	equal(t, "report", received, sent)
}

func TestUnsetVariableSpoilsOnlyItsPattern(t *testing.T) {
	dir := tempDir(t)
	write(t, dir, "app/a.godoit", daily)
	t.Setenv("APPS", dir)
	t.Setenv("EMPTY", "")
	r := Scan(configFor(t, "$NO_SUCH_BASE/*", "${EMPTY}/*", "${}/*", "${/*", "${APPS}/*", "$APPS/app/"))
	equal(t, "directories", len(r.Directories), 1)
	equal(t, "jobs", names(r), []string{"a"})
	equal(t, "errors", len(r.Errors), 4)
	contains(t, r.Errors[0], "$NO_SUCH_BASE/*", "variable NO_SUCH_BASE is not set")
	equal(t, "HasErrors", r.HasErrors(), true)
}

func TestHiddenAndNamelessFilesDoNotRun(t *testing.T) {
	dir := tempDir(t)
	for _, name := range []string{"0 30 x x x x a.godoit", "._0 30 x x x x a.godoit", "0 30 x x x x .godoit", "0 30 x x x x b.GODOIT"} {
		write(t, dir, name, "")
	}
	r := Scan(configFor(t, dir))
	equal(t, "jobs", names(r), []string{"a"})
	contains(t, fmt.Sprint(r.Problems()), "Missing job name", "Hidden file '._0 30", "b.GODOIT' is ignored")
}

func TestJobThatAnyUserCouldRewriteIsDisabled(t *testing.T) {
	// The job is reached as jobs/a.godoit -> ../links/hop -> ROOT/store/deep/target.
	for _, c := range []struct {
		path    string
		mode    os.FileMode
		enabled bool
	}{
		{"store/deep/target", 0o664, true},
		{"store/deep/target", 0o666, false},
		{"store/deep", 0o777, false},
		{"store", 0o777, false},
		{"links", 0o777, false},
		{"jobs", 0o777, false},
		{".", 0o777, false},
		{"jobs", 0o777 | os.ModeSticky, true},
	} {
		root := tempDir(t)
		target := write(t, root, "store/deep/target", daily)
		must(t, os.Mkdir(root+"/links", 0o755))
		must(t, os.Mkdir(root+"/jobs", 0o755))
		must(t, os.Symlink(target, root+"/links/hop"))
		must(t, os.Symlink("../links/hop", root+"/jobs/a.godoit"))
		must(t, os.Chmod(filepath.Join(root, c.path), c.mode))
		f := named(t, Scan(configFor(t, root+"/jobs")), "a")
		equal(t, fmt.Sprint(c), f.Enabled, c.enabled)
		if !c.enabled {
			contains(t, fmt.Sprint(f.Errors), "Any user could rewrite", filepath.Join(root, c.path)+" is world-writable")
		}
	}
}

func TestStrangersFileInAStickyDirectoryIsExposed(t *testing.T) {
	var dir, entry place
	dir.stat.Mode, entry.stat.Uid = 0o1777, uint32(os.Geteuid()+1)
	contains(t, exposure(&dir, &entry), "world-writable, and user")
}

func TestOddFilesAreErrorsAndDoNotHoldUpTheScan(t *testing.T) {
	dir := tempDir(t)
	must(t, syscall.Mkfifo(dir+"/"+rarely+"fifo.godoit", 0o644))
	must(t, os.Symlink("nowhere", dir+"/"+rarely+"dangling.godoit"))
	must(t, os.Symlink(rarely+"loop.godoit", dir+"/"+rarely+"loop.godoit"))
	must(t, os.Truncate(write(t, dir, rarely+"one line.godoit", ""), 1<<32))
	must(t, os.Truncate(write(t, dir, rarely+"huge.godoit", strings.Repeat("\n", 10)), 1<<32))
	r := Scan(configFor(t, dir))
	equal(t, "jobs", names(r), []string{"huge"})
	for _, name := range []string{"fifo", "dangling", "loop", "one line"} {
		equal(t, name, named(t, r, name).Errors, []string{"Unable to open file to parse parameters"})
	}
}

func TestWithoutAnExecutorAFileMustBeExecutable(t *testing.T) {
	dir := tempDir(t)
	must(t, os.Chmod(write(t, dir, "a.godoit", daily), 0o644))
	equal(t, "with an executor", names(Scan(configFor(t, dir))), []string{"a"})
	contains(t, fmt.Sprint(Scan(Config{Include: []string{dir}}).Problems()), "not executable")
}

func TestFileRewrittenWithTheSameTimeAndSizeIsReloaded(t *testing.T) {
	dir := tempDir(t)
	path, old := write(t, dir, "a.godoit", daily), time.Unix(1e9, 0)
	must(t, os.Chtimes(path, old, old))
	s, later := scanner{cfg: configFor(t, dir)}, time.Now().Add(time.Hour)
	s.scan(later)
	eventually(t, "the new schedule is seen", func() bool { // The change time moves in ticks.
		write(t, dir, "a.godoit", strings.Replace(daily, "3", "4", 1))
		must(t, os.Chtimes(path, old, old))
		return named(t, s.scan(later).Report, "a").Spec == "0 0 4 * * *"
	})
}

func TestUnreadableDirectoryKeepsItsJobsAndIsReported(t *testing.T) {
	for _, broken := range []string{"apps/a", "apps"} {
		root := tempDir(t)
		write(t, root, "apps/a/a.godoit", daily)
		s := scanner{cfg: configFor(t, root+"/apps/*")}
		s.scan(time.Now())
		// A loop of links stops even root, whom permissions do not.
		path := filepath.Join(root, broken)
		must(t, os.RemoveAll(path))
		must(t, os.Symlink(path, path))
		for range 2 {
			r := s.scan(time.Now()).report(time.Now())
			equal(t, "jobs", names(r), []string{"a"})
			contains(t, r.Directories[0].Error, "Unable to read directory")
			equal(t, "HasErrors", r.HasErrors(), true)
		}
		must(t, os.Remove(path))
		equal(t, "jobs once it is gone", names(s.scan(time.Now()).Report), nil)
	}
}

func TestClusterJobsAreKnownByNameAndOthersByNodeAndPath(t *testing.T) {
	const scope = "#:godoit scope cluster"
	one, two := tempDir(t), tempDir(t)
	write(t, one, "0 0 1 x x x shared.godoit", scope)
	write(t, two, "0 0 2 x x x shared.godoit", scope)
	write(t, one, "own.godoit", daily)
	scan := func(node string, alone bool, dirs ...string) Report {
		return (&scanner{cfg: configFor(t, dirs...), node: node, alone: alone}).scan(time.Now()).Report
	}
	id := named(t, scan("n1", false, one), "shared").ID
	equal(t, "id elsewhere", named(t, scan("n2", false, two), "shared").ID, id)
	equal(t, "within 52 bits", id < 0 && id > -1<<52, true)
	equal(t, "ordinary ids differ", named(t, scan("n1", false, one), "own").ID != named(t, scan("n2", false, one), "own").ID, true)

	both := scan("n1", false, one, two)
	equal(t, "with two of one name", names(both), []string{"own"})
	contains(t, fmt.Sprint(both.Problems()), "this name: "+one, "this name: "+two)
	contains(t, fmt.Sprint(named(t, scan("", true, one), "shared").Errors), "needs a cluster")
}
