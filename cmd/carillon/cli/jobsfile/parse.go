// Package jobsfile reads and writes the TOML file that keeps jobs under version control. It also owns
// the spellings that the file shares with the command line. It talks to no node.
package jobsfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"carillon/job"
	"carillon/web/api"
)

// Version is the format that this package reads and writes.
const Version = 1

// MaxBytes bounds a file.
const MaxBytes = api.MaxListBytes

// File is a jobs file that has been read.
type File struct {
	// Set is the one that the file names at its top, or empty.
	Set  string
	Jobs []Job
	api.Things

	items map[string][]item // Those of Things, by heading.
	name  string
	data  []byte
}

// Job is one job of a file, as it is sent. That is a fifth of the size of an api.JobDetails.
type Job struct {
	Name, Set string
	Patch     api.Patch[api.JobDetails]
}

// Parse reads a jobs file. Its errors begin with the file's name and, where there is one, the line.
func Parse(name string, data []byte) (*File, error) {
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: is over the limit of %d bytes", name, MaxBytes)
	}
	if bytes.ContainsRune(data, 0) {
		return nil, fmt.Errorf("%s: holds NUL bytes, as UTF-16 does; save it as UTF-8", name)
	}
	// A body of several lines must not change when a checkout changes the line ends.
	data = bytes.ReplaceAll(bytes.TrimPrefix(data, []byte("\uFEFF")), []byte("\r\n"), []byte("\n"))
	problem, line := tidyKeys(data)
	doc := newDocument(min(bytes.Count(data, []byte("[[job]]")), api.MaxListed))
	decoder := toml.NewDecoder(bytes.NewReader(data))
	if line == 0 { // It also sees into inline tables.
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(doc.Addr().Interface())
	switch {
	case doc.head().Version > Version:
		return nil, fmt.Errorf("%s: has version %d, and this carillon reads only version %d", name, doc.head().Version, Version)
	case line > 0:
		return nil, fmt.Errorf("%s:%d: %s", name, line, problem)
	case err != nil:
		return nil, decodeError(name, err)
	case doc.head().Version != Version: // So an empty file, as a failed export leaves, never prunes every job.
		return nil, fmt.Errorf("%s: must begin with the line version = %d", name, Version)
	}
	f := &File{name: name, data: data, items: map[string][]item{}}
	if err := job.First(f.readHead(doc), f.readThings(&doc.head().things)); err != nil {
		return nil, err
	}
	return f, f.readJobs(doc)
}

func (f *File) readHead(doc document) error {
	blame := func(heading, key, message string) error {
		_, line := f.lines(heading, 0, key)
		return fmt.Errorf("%s: %w", f.at(line), job.Invalid(key, "%s", message))
	}
	if set := doc.head().Set; set != nil {
		f.Set = strings.TrimSpace(*set)
		if err := job.CheckThingName(f.Set); err != nil {
			return blame("", "set", job.AsError(err).Message)
		}
	}
	for _, key := range ownKeys {
		if doc.defaults().has(key) {
			return blame("defaults", key, "cannot have a default")
		}
	}
	return nil
}

// readJobs shares a long file among the processors. It reports the first fault in the file's order.
func (f *File) readJobs(doc document) error {
	f.Jobs = make([]Job, doc.jobs())
	faults := make([]error, runtime.GOMAXPROCS(0))
	var reading sync.WaitGroup
	for part := range faults {
		reading.Go(func() { faults[part] = f.readPart(doc, part*len(f.Jobs)/len(faults), (part+1)*len(f.Jobs)/len(faults)) })
	}
	reading.Wait()
	return job.First(faults...)
}

func (f *File) readPart(doc document, from, to int) error {
	defaults, usualSchedule := defaultsOf(doc.defaults()), api.ScheduleOf(usualJob.Schedule)
	var j job.Job
	var d api.JobDetails
	for i := from; i < to; i++ {
		t := doc.job(i)
		defaults.fillIn(t)
		j = usualJob
		e, err := t.entry(), t.storeAll(&j)
		d.Folder, d.Schedule = e.folder(), usualSchedule
		err = job.First(e.complete(&j), e.schedule(&d.Schedule, j.IsStep() || j.Period != 0), err)
		d.SetSettings(&j)
		d.Set, d.RenamedFrom, d.KeepPause = cmp.Or(e.Set, f.Set), strings.TrimSpace(e.RenamedFrom), !t.has("enabled")
		if f.Set != "" && d.Set != f.Set {
			err = job.Invalid("set", "differs from the set of the whole file")
		}
		f.Jobs[i] = Job{d.Name, d.Set, api.BriefPatch(&d)}
		if err != nil {
			return f.job(i).blame(job.AsError(err).Field, job.AsError(err).Message)
		}
	}
	return nil
}

func (f *File) job(index int) item { return item{f, "job", index, f.Jobs[index].Name} }

// tidyKeys spells our own keys, but no header's name, in lower case: the decoder takes any case, but
// would not see that url and URL are one key given twice. It stops at the first unknown key or
// value of the wrong kind. The decoder takes quadratic time to report a misspelling in every job, and
// does not say what a key takes.
func tidyKeys(data []byte) (problem string, line int) {
	known := knownKeys()
	var parser unstable.Parser
	parser.Reset(data)
	for table := ""; parser.NextExpression(); {
		expression := parser.Expression()
		heading, path := expression.Kind != unstable.KeyValue, table
		if heading {
			path = ""
		}
		for parts := expression.Key(); !strings.HasSuffix(path, ".headers") && parts.Next(); {
			part := parts.Node()
			path = strings.TrimPrefix(path+"."+strings.ToLower(string(part.Data)), ".")
			if takes, ok := known[path]; !ok {
				return noSuchKey(path, known), parser.Shape(part.Raw).Start.Line
			} else if !heading && parts.IsLast() && !takes.fits(expression.Value().Kind) {
				return fmt.Sprintf("%s takes %s", part.Data, takes.words), parser.Shape(part.Raw).Start.Line
			} else if path == "defaults" && parts.IsLast() && expression.Kind == unstable.ArrayTable {
				return "a file has one [defaults], in single brackets", parser.Shape(part.Raw).Start.Line
			}
			key := parser.Raw(part.Raw)
			if lower := bytes.ToLower(key); len(lower) == len(key) {
				copy(key, lower)
			}
		}
		if heading {
			table = path
		}
	}
	return "", 0
}

func decodeError(name string, err error) error {
	if strict, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &strict.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("%s:%d: there is no key %s", name, line, strings.Join(first.Key(), "."))
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return fmt.Errorf("%s:%d: %s", name, line, inPlainWords(strings.TrimPrefix(bad.Error(), "toml: ")))
	}
	return fmt.Errorf("%s: %w", name, err)
}
