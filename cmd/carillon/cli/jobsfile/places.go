package jobsfile

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"carillon/job"
)

// item is one [[job]], or another such table, of a file.
type item struct {
	file    *File
	heading string
	index   int // Among those with its heading.
	name    string
}

// blame makes the error for a fault in the item, with its line. The field may be a member of the REST API.
func (i item) blame(field, message string) error {
	key, label := KeyOf(field), fmt.Sprintf("%s %d", i.heading, i.index+1)
	if i.name != "" {
		label = fmt.Sprintf("%s %q", i.heading, i.name)
	}
	return fmt.Errorf("%s: %s: %w", i.place(key), label, job.Invalid(key, "%s", message))
}

// place is the file and line of one of the item's keys, which a job may have from [defaults], or else of its heading.
func (i item) place(key string) string {
	heading, line := i.file.lines(i.heading, i.index, key)
	if line == 0 && i.heading == "job" {
		_, line = i.file.lines("defaults", 0, key)
	}
	return i.file.at(cmp.Or(line, heading))
}

// at names a line of the file, or with 0 the file alone.
func (f *File) at(line int) string {
	if line == 0 {
		return f.name
	}
	return fmt.Sprintf("%s:%d", f.name, line)
}

// lines finds a table's heading, and a key within it. No heading stands for the top of the file. Either
// line is 0 if there is none, as when the tables are written as one inline array.
func (f *File) lines(heading string, index int, key string) (ofHeading, ofKey int) {
	var parser unstable.Parser
	parser.Reset(f.data)
	for within, seen := heading == "", 0; parser.NextExpression(); {
		expression := parser.Expression()
		parts := expression.Key()
		parts.Next()
		if expression.Kind != unstable.KeyValue {
			ours := strings.EqualFold(string(parts.Node().Data), heading)
			if ours && (expression.Kind == unstable.ArrayTable || seen == 0) {
				if seen++; seen == index+1 {
					ofHeading = parser.Shape(parts.Node().Raw).Start.Line
				}
			}
			if within = ours && seen == index+1; !parts.Next() {
				continue
			}
		}
		if within && strings.EqualFold(string(parts.Node().Data), key) {
			return ofHeading, parser.Shape(parts.Node().Raw).Start.Line
		}
	}
	return ofHeading, 0
}
