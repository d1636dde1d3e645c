package filejobs

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	headerLines = 10
	// lookAhead is how many lines are searched for parameters that were put too low to count.
	lookAhead = 30
	// maxHeader bounds what is read of a file, and maxParameter what is kept of a line.
	maxHeader    = 1 << 20
	maxParameter = 1024
)

var (
	errHeaderSize    = errors.New("the first ten lines exceed 1 MiB")
	errParameterSize = errors.New("a #:godoit line exceeds 1024 bytes")

	headerMark = regexp.MustCompile(`(?i)^#\s*:\s*godoit(?:[\s\p{Zs}]+|$)`)
)

// parameter is one "#:godoit NAME VALUE" line, with the name in lower case and blanks made single.
type parameter struct {
	name, value string
	line        int
	// mismarked is set if the line only resembles a parameter: its mark is not quite "#:godoit".
	mismarked bool
	// runsOn is set if it is below the header's last line, but there have been only parameters since that line.
	runsOn bool
}

// counts reports whether the parameter is high enough in its file. There are more parameters than fit into
// godoit's ten lines, so those that godoit lacks may run on.
func (p parameter) counts() bool {
	return p.line <= headerLines || p.runsOn && !slices.Contains(godoitParameters, p.name)
}

// readHeader returns the parameters near the top of a job file.
func readHeader(file io.Reader) ([]parameter, error) {
	limited := &io.LimitedReader{R: file, N: maxHeader + 1}
	lines := bufio.NewScanner(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, 4*maxHeader) // Decoding can triple a line.
	lines.Split(splitLines)
	var found []parameter
	unbroken := true
	for number := 1; number <= lookAhead && lines.Scan(); number++ {
		counts := number <= headerLines
		if counts && limited.N == 0 {
			return nil, errHeaderSize
		}
		line := bytes.TrimSpace(lines.Bytes())
		mark := headerMark.Find(line)
		runsOn := !counts && unbroken
		unbroken = number < headerLines || unbroken && mark != nil
		switch {
		case mark == nil:
			if p, ok := mismarked(line); ok && (counts || runsOn) {
				p.line = number
				found = append(found, p)
			}
		case len(line) <= maxParameter:
			name, value := cutWord(string(line[len(mark):]))
			found = append(found, parameter{name: strings.ToLower(name), value: singleBlanks(value), line: number, runsOn: runsOn})
		case counts || runsOn:
			return nil, errParameterSize
		}
	}
	return found, lines.Err()
}

func singleBlanks(text string) string { return strings.Join(strings.Fields(text), " ") }

// splitLines is bufio.ScanLines, except that a CR alone also ends a line.
func splitLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && i+1 < len(data) && data[i] == '\r' && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}
