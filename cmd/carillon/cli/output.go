package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"carillon/job"
)

// Everything that a command prints passes through this file, which spells out control characters.

func printLine(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, job.Printable(fmt.Sprintf(format, args...)))
}

// say prints one line of the result.
func (s *session) say(format string, args ...any) { printLine(s.cmd.OutOrStdout(), format, args...) }

// note prints one line that is not part of the result.
func (s *session) note(format string, args ...any) { printLine(s.cmd.ErrOrStderr(), format, args...) }

// block prints text of several lines under a heading, unless it is empty.
func (s *session) block(heading, text string) {
	if text = strings.TrimRight(text, "\r\n"); text == "" {
		return
	}
	s.say("")
	s.say("%s:", heading)
	for line := range strings.Lines(text) {
		s.say("  %s", strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    "))
	}
}

// show prints the result: as JSON with --json, and otherwise through forPeople.
func show[T any](s *session, result T, forPeople func()) error {
	if !s.json {
		forPeople()
		return nil
	}
	return printJSON(s, result, "  ")
}

// tell is show for a result that people get as one line.
func tell[T any](s *session, result T, format string, args ...any) error {
	return show(s, result, func() { s.say(format, args...) })
}

// done reports a change that has no result but its error.
func (s *session) done(err error, format string, args ...any) error {
	if err != nil {
		return err
	}
	return tell(s, struct{}{}, format, args...)
}

func printJSON[T any](s *session, value T, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	out := bufio.NewWriter(s.cmd.OutOrStdout())
	for _, r := range text.String() {
		if r == '\n' || unicode.IsGraphic(r) {
			_, _ = out.WriteRune(r) // Flush reports it.
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) { // The encoder escapes only the controls below a blank.
			fmt.Fprintf(out, `\u%04x`, unit)
		}
	}
	return out.Flush()
}

type row []any

// table prints rows in columns. An empty cell shows as a dash.
func (s *session) table(rows ...row) {
	out := bufio.NewWriter(s.cmd.OutOrStdout())
	columns := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, r := range rows {
		cells := make([]string, len(r))
		for i, cell := range r {
			if cells[i] = job.Printable(fmt.Sprint(cell)); cells[i] == "" {
				cells[i] = "-"
			}
		}
		fmt.Fprintln(columns, strings.Join(cells, "\t"))
	}
	columns.Flush()
	out.Flush()
}

// growingTable lines up rows that are printed as they come. It holds each column's width so far.
type growingTable []int

func (widths *growingTable) line(r row) string {
	var line strings.Builder
	for i, cell := range r {
		if i == len(*widths) {
			*widths = append(*widths, 0)
		}
		text := cmp.Or(fmt.Sprint(cell), "-")
		(*widths)[i] = max((*widths)[i], utf8.RuneCountInString(text))
		fmt.Fprintf(&line, "%-*s  ", (*widths)[i], text)
	}
	return strings.TrimRight(line.String(), " ")
}

// list shows items as a JSON array or a table. People are told ifNone in place of an empty table.
func list[T any](s *session, items []T, ifNone string, heading row, each func(T) row) error {
	return show(s, items, func() {
		if len(items) == 0 {
			s.note("%s", ifNone)
			return
		}
		rows := []row{heading}
		for _, item := range items {
			rows = append(rows, each(item))
		}
		s.table(rows...)
	})
}

// when shows a Unix time in this machine's zone, and the time 0 as nothing.
func when(unix int64) string {
	if unix == 0 {
		return ""
	}
	return time.Unix(unix, 0).Format(time.DateTime + " MST")
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

func count[T ~int | ~int32 | ~int64](n T, noun string) string {
	return fmt.Sprintf("%d %s%s", n, noun, choose(n == 1, "", "s"))
}
