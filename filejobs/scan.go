package filejobs

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/sys/unix"

	"carillon/job"
	"carillon/job/schedule"
)

// timestampGrain is the coarsest that file systems keep times. A file changed more recently than
// this could change again without its times showing it.
const timestampGrain = 2 * time.Second

// maxDigested is how much of a cluster-scoped file is compared between nodes, besides its size.
const maxDigested = 16 << 20

// Scan looks at the job files once.
func Scan(cfg Config) Report {
	now := time.Now()
	return (&scanner{cfg: cfg}).scan(now).report(now)
}

// scanner makes one survey after another, and reads again only the files that changed.
type scanner struct {
	cfg   Config
	node  string
	alone bool // There is no cluster to run cluster-scoped jobs.
	last  survey
}

// survey is the result of one scan. It does not change afterwards.
type survey struct {
	Report
	walker    *walker
	schedules schedules
	programs  programs
	accounts  accounts
	files     map[string]parsed    // By path.
	dirs      map[string]Directory // By clean path, before the checks that compare files.
	matched   map[string][]string  // Directories, by include pattern.
	// patternError is one of the errors that may have hidden directories from the scan.
	patternError string
}

// parsed is what a file's name and contents say.
type parsed struct {
	file     File
	schedule *schedule.Schedule
	start    fileStart
	digest   uint64
	version  version // Zero if the file must be read again.
}

// version changes with a file's contents. Unlike the modification time, the change time cannot be set.
type version struct {
	inode             uint64
	size              int64
	modified, changed unix.Timespec
}

func (s *scanner) scan(now time.Time) survey {
	next := survey{
		Report:    Report{Scanned: now.Unix(), Warnings: slices.Clone(s.cfg.Warnings)},
		walker:    newWalker(),
		schedules: schedules{},
		programs:  programs{},
		accounts:  accounts{},
		files:     make(map[string]parsed, len(s.last.files)),
		dirs:      map[string]Directory{},
		matched:   map[string][]string{},
	}
	if s.cfg.Executor != "" {
		if why := next.programs.fault(s.cfg.Executor, 0); why != "" {
			next.Errors = append(next.Errors, "jobExecutorScript cannot be run: "+why)
		}
	}
	for _, pattern := range s.cfg.Include {
		s.scanPattern(&next, pattern, now)
	}
	for _, key := range slices.Sorted(maps.Keys(next.dirs)) {
		dir := next.dirs[key]
		dir.Jobs = slices.Clone(dir.Jobs)
		next.Directories = append(next.Directories, dir)
	}
	s.checkClusterJobs(next.Report)
	s.last = next
	return next
}

func (s *scanner) scanPattern(next *survey, pattern string, now time.Time) {
	var paths []string
	expanded, err := Expand(pattern, os.Getenv)
	if err == nil && expanded != "" {
		paths, err = next.walker.glob(expanded)
	}
	if err != nil {
		next.patternError = fmt.Sprintf("include '%s': %v", pattern, err)
		next.Errors = append(next.Errors, next.patternError)
		paths = slices.Compact(slices.Sorted(slices.Values(append(paths, s.last.matched[pattern]...))))
	}
	for _, path := range paths {
		// One directory is one set of jobs, however many patterns match it.
		key, absErr := filepath.Abs(path)
		if absErr != nil {
			key = path
		}
		if _, done := next.dirs[key]; done || s.scanDirectory(next, key, path, now) {
			next.matched[pattern] = append(next.matched[pattern], path)
		}
	}
	if err == nil && len(next.matched[pattern]) == 0 {
		next.Warnings = append(next.Warnings, fmt.Sprintf("include '%s' matches no directory", pattern))
	}
}

// scanDirectory adds the directory at path to the survey, and reports whether there is one.
func (s *scanner) scanDirectory(next *survey, key, path string, now time.Time) bool {
	at, entries, err := next.walker.list(path, "*"+extension)
	if isGone(err) {
		return false
	}
	dir := Directory{Path: path}
	if err == nil && len(entries) > 0 {
		err = unix.Access(at.real, unix.X_OK) // Without this right, names can be listed but no file opened.
	}
	if err != nil {
		dir.Error = fmt.Sprintf("Unable to read directory: %v", cause(err))
		dir.Jobs, entries = s.last.dirs[key].Jobs, nil
		for _, f := range dir.Jobs {
			next.files[f.Path] = s.last.files[f.Path]
		}
	}
	for _, entry := range entries {
		switch base := entry.Name(); {
		case entry.IsDir() || !strings.EqualFold(filepath.Ext(strings.TrimSpace(base)), extension):
		case strings.HasPrefix(base, "."):
			dir.Warnings = append(dir.Warnings, fmt.Sprintf("Hidden file '%s' is ignored", base))
		case !strings.HasSuffix(base, extension):
			dir.Warnings = append(dir.Warnings, fmt.Sprintf("File '%s' is ignored: a job's name ends in exactly %s", base, extension))
		default:
			if f, exists := s.scanFile(next, at, filepath.Join(path, base), now); exists {
				f.ID = idOf(&f, job.NodeID(s.node), filepath.Join(key, base))
				dir.Jobs = append(dir.Jobs, f)
			}
		}
	}
	next.dirs[key] = dir
	return true
}

func (s *scanner) scanFile(next *survey, dir place, path string, now time.Time) (f File, exists bool) {
	base, links := filepath.Base(path), 0
	at, err := next.walker.follow(dir, base, &links)
	if isGone(err) && links == 0 {
		return File{}, false
	}
	current := version{at.stat.Ino, at.stat.Size, at.stat.Mtim, at.stat.Ctim}
	p := s.last.files[path]
	if err != nil || p.version != current {
		if err == nil {
			p, err = next.schedules.read(base, &at)
		}
		if err != nil {
			p = parsed{}
			p.file, p.schedule = next.schedules.parse(base, nil)
			p.file.fail("Unable to open file to parse parameters")
			p.file.warn("Reading the file: %v", cause(err))
		} else if now.Sub(time.Unix(at.stat.Ctim.Unix())) > timestampGrain {
			p.version = current
		}
	}
	next.files[path] = p
	f = p.file
	f.Path = path
	if err == nil {
		s.checkPermissions(&f, &at)
		s.checkStart(&f, p.start, next.programs)
		s.checkAccount(&f, &at, next)
	}
	s.checkOwner(&f)
	return f, true
}

// read parses the job file that is at the given place, and goes by the name base.
func (s schedules) read(base string, at *place) (p parsed, err error) {
	file, err := at.open()
	if err != nil {
		return p, err
	}
	defer file.Close()
	header, err := readHeader(file)
	if err != nil {
		return p, err
	}
	p.file, p.schedule = s.parse(base, header)
	if p.start, err = readStart(file); err != nil || !p.file.Cluster {
		return p, err
	}
	digest := xxhash.New()
	fmt.Fprintln(digest, p.file.Spec, at.stat.Size) // The schedule may be in the name.
	_, err = io.Copy(digest, io.NewSectionReader(file, 0, maxDigested))
	p.digest = digest.Sum64()
	return p, err
}

func (s *scanner) checkPermissions(f *File, at *place) {
	switch {
	case at.worldWritable():
		f.fail("Any user could rewrite this job: %s is world-writable", at.real)
	case at.exposed != "":
		f.fail("Any user could rewrite this job: %s", at.exposed)
	}
	if s.cfg.Executor == "" && f.Enabled && unix.Access(at.real, unix.X_OK) != nil {
		f.fail("File is not executable, and no jobExecutorScript is set")
	}
}

// checkOwner takes away an owner that this machine does not allow. It is no error: godoit ignores the line, so
// there are files that have it as a note.
func (s *scanner) checkOwner(f *File) {
	allowed := func(name string) bool { return strings.EqualFold(name, f.Owner) }
	if f.Owner != "" && !slices.ContainsFunc(s.cfg.Owners, allowed) {
		f.warn("Owner '%s' is not among this machine's script-owners, so the job stays with the administrators", f.Owner)
		f.Owner = ""
	}
}

func (s *scanner) checkClusterJobs(r Report) {
	byName := map[string][]*File{}
	for f := range r.Files() {
		if f.Cluster && f.Enabled {
			byName[f.Name] = append(byName[f.Name], f)
		}
	}
	for _, files := range byName {
		for i, f := range files {
			if s.alone {
				f.fail("Scope cluster needs a cluster: run this node with 'carillon serve'")
			} else if len(files) > 1 {
				f.fail("Another cluster-scoped job has this name: %s", files[(i+1)%len(files)].Path)
			}
		}
	}
}

// report copies the survey's Report, and adds each job's next run.
func (s survey) report(now time.Time) Report {
	return s.withNext(now, func(f *File) *schedule.Schedule { return s.files[f.Path].schedule })
}
