package jobsfile

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"carillon/job"
	"carillon/web/api"
)

// Write writes jobs as a file that Parse reads back. It does not use the TOML library's encoder,
// which lets through characters that steer a terminal or hide text from whoever reads a diff.
func Write(w io.Writer, jobs []api.JobDetails, folders map[job.FolderID]string) error {
	out := bufio.NewWriter(w)
	fmt.Fprintf(out, "version = %d\n", Version)
	usual := defaults()
	for i := range jobs {
		fmt.Fprint(out, "\n[[job]]\n")
		for field, value := range reflect.ValueOf(entryOf(&jobs[i], &usual, folders[jobs[i].FolderID])).Fields() {
			if !value.IsZero() {
				fmt.Fprintf(out, "%s = %s\n", field.Tag.Get("toml"), literal(reflect.Indirect(value)))
			}
		}
	}
	return out.Flush()
}

func literal(value reflect.Value) string {
	var items []string
	switch v := value.Interface().(type) {
	case string, Span:
		return quote(fmt.Sprint(v))
	case []int, []string:
		for _, item := range value.Seq2() {
			items = append(items, literal(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case map[string]string:
		for _, name := range slices.Sorted(maps.Keys(v)) {
			items = append(items, quote(name)+" = "+quote(v[name]))
		}
		return "{ " + strings.Join(items, ", ") + " }"
	}
	return fmt.Sprint(value)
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
