// Package jobsfile reads and writes the TOML file that keeps jobs under version control. It also owns
// the spellings that the file shares with the command line. It talks to no node.
package jobsfile

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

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
	Jobs []api.JobDetails
	// Folders has the title of each job's folder, or "". Such a job's FolderID is left for the caller to set.
	Folders []string

	name string
	data []byte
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
	doc := newDocument()
	decoder := toml.NewDecoder(bytes.NewReader(data))
	if line == 0 { // It also sees into inline tables.
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(doc.Addr().Interface())
	switch {
	case doc.version() > Version:
		return nil, fmt.Errorf("%s: has version %d, and this carillon reads only version %d", name, doc.version(), Version)
	case line > 0:
		return nil, fmt.Errorf("%s:%d: %s", name, line, problem)
	case err != nil:
		return nil, decodeError(name, err)
	case doc.version() != Version: // So an empty file, as a failed export leaves, never prunes every job.
		return nil, fmt.Errorf("%s: must begin with the line version = %d", name, Version)
	}
	f := &File{Jobs: make([]api.JobDetails, doc.jobs()), Folders: make([]string, doc.jobs()), name: name, data: data}
	usual := job.Usual()
	usualSchedule := api.ScheduleOf(usual.Schedule)
	var j job.Job
	for i := range f.Jobs {
		d := &f.Jobs[i]
		j = usual
		e, err := doc.read(i, &j)
		f.Folders[i], d.Schedule = strings.TrimSpace(e.Folder), usualSchedule
		err = job.First(e.complete(&j), e.schedule(&d.Schedule, j.IsStep() || j.Period != 0), err)
		d.SetSettings(&j)
		if err != nil {
			return nil, f.Blame(i, job.AsError(err).Field, job.AsError(err).Message)
		}
	}
	return f, nil
}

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
		for parts := expression.Key(); path != "job.headers" && parts.Next(); {
			part := parts.Node()
			path = strings.TrimPrefix(path+"."+strings.ToLower(string(part.Data)), ".")
			if takes, ok := known[path]; !ok {
				return noSuchKey(path, known), parser.Shape(part.Raw).Start.Line
			} else if !heading && parts.IsLast() && !takes.fits(expression.Value().Kind) {
				return fmt.Sprintf("%s takes %s", part.Data, takes.words), parser.Shape(part.Raw).Start.Line
			}
			if key := parser.Raw(part.Raw); len(bytes.ToLower(key)) == len(key) {
				copy(key, bytes.ToLower(key))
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

// Blame makes the error for a fault in one job, with its line. The field may be a member of the REST API.
func (f *File) Blame(index int, field, message string) error {
	key, place, label := KeyOf(field), f.name, fmt.Sprintf("job %d", index+1)
	if line := f.lineOf(index, key); line > 0 {
		place = fmt.Sprintf("%s:%d", f.name, line)
	}
	if name := f.Jobs[index].Name; name != "" {
		label = fmt.Sprintf("job %q", name)
	}
	return fmt.Errorf("%s: %s: %w", place, label, job.Invalid(key, "%s", message))
}

// lineOf finds a job's key, or else the job's heading. It is 0 if the jobs are one inline array.
func (f *File) lineOf(index int, key string) int {
	var parser unstable.Parser
	var found *unstable.Range
	parser.Reset(f.data)
	for current := -1; current <= index && parser.NextExpression(); {
		expression := parser.Expression()
		if expression.Kind == unstable.ArrayTable {
			current++
		}
		for parts := expression.Key(); current == index && parts.Next(); {
			if part := parts.Node(); found == nil || strings.EqualFold(string(part.Data), key) {
				found = new(part.Raw)
			}
		}
	}
	if found == nil {
		return 0
	}
	return parser.Shape(*found).Start.Line
}
