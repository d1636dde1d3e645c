package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"carillon/job"
)

const (
	maxFileSize = 1 << 20
	// maxKeyCompared bounds the search for the nearest key.
	maxKeyCompared = 64
)

var errNoFile = errors.New("no configuration file is named")

// notTOML matches "//" comments and no-break spaces. It also matches TOML's four kinds of string and
// its own comments, so that nothing inside one is taken for either.
var notTOML = regexp.MustCompile(
	`"""(?s:\\.|[^\\])*?"{3,5}|'''(?s:.*?)'{3,5}|"(?:\\.|[^"\\\n])*"|'[^'\n]*'|#.*|//.*|\x{a0}`)

// tidy makes TOML of godoit's sample, which has "//" comments, and of text pasted from a web page.
func tidy(document []byte) []byte {
	return []byte(notTOML.ReplaceAllStringFunc(job.LineFeeds(string(document)), func(match string) string {
		if strings.HasPrefix(match, "//") || match == "\u00a0" {
			return " "
		}
		return match
	}))
}

func applyFile(settings []setting, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("read configuration: %w", err)
	}
	defer file.Close()
	document, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileSize+1))
	if err != nil {
		return fmt.Errorf("read configuration: %w", err)
	}
	if len(document) > maxFileSize {
		return fmt.Errorf("%s: a configuration file may hold at most 1 MiB", path)
	}
	if err := applyTOML(settings, document); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// applyTOML uses the parser beneath toml.Unmarshal, which alone tells each key's line.
func applyTOML(settings []setting, document []byte) error {
	var parser unstable.Parser
	parser.Reset(tidy(document))
	lines := map[string]int{}
	for parser.NextExpression() {
		entry := parser.Expression()
		var parts []string
		line := 0
		for keys := entry.Key(); keys.Next(); {
			if parts = append(parts, string(keys.Node().Data)); line == 0 {
				line = parser.Shape(keys.Node().Raw).Start.Line
			}
		}
		key := strings.Join(parts, ".")
		i := slices.IndexFunc(settings, func(s setting) bool { return fold(s.name) == fold(key) })
		switch {
		case entry.Kind != unstable.KeyValue:
			return fmt.Errorf("line %d: unknown section %q: all keys go at the top level", line, key)
		case i < 0:
			return fmt.Errorf("line %d: unknown key %q; the nearest is %q", line, key, nearest(settings, key))
		case lines[fold(key)] != 0:
			return fmt.Errorf("line %d: %s was already set on line %d", line, key, lines[fold(key)])
		}
		lines[fold(key)] = line
		if err := settings[i].value.setNode(entry.Value()); err != nil {
			return fmt.Errorf("line %d: %s: %w", line, key, err)
		}
	}
	if e, ok := errors.AsType[*unstable.ParserError](parser.Error()); ok {
		return fmt.Errorf("line %d is not valid TOML: %w", parser.Shape(parser.Range(e.Highlight)).Start.Line, e)
	}
	return parser.Error()
}

func (v value) setNode(node *unstable.Node) error {
	switch {
	case node.Kind == unstable.Array && v.list:
		var items []string
		for children := node.Children(); children.Next(); {
			if children.Node().Kind != unstable.String {
				return errors.New("the list may hold only quoted strings")
			}
			items = append(items, string(children.Node().Data))
		}
		return v.set(items)
	case node.Kind == unstable.String, node.Kind == unstable.Bool && !v.list:
		return v.setText(string(node.Data))
	case v.list:
		return errors.New("takes a list of quoted strings")
	case node.Kind == unstable.Integer, node.Kind == unstable.Float:
		return v.setText(strings.ReplaceAll(string(node.Data), "_", ""))
	default:
		return errors.New("takes one string, number or boolean")
	}
}

var separators = strings.NewReplacer("-", "", "_", "")

// fold makes scanTime, scan-time and SCAN_TIME one key.
func fold(key string) string { return strings.ToLower(separators.Replace(key)) }

// nearest names the setting that key is most like: by the edits between them, with a key that is
// part of a name, such as "executor", counted as close to it.
func nearest(settings []setting, key string) string {
	key = fold(key)
	key = key[:min(len(key), maxKeyCompared)]
	distance := func(s setting) int {
		edits := job.EditDistance(fold(s.name), key)
		if strings.Contains(fold(s.name), key) {
			return min(edits, 2)
		}
		return edits
	}
	return slices.MinFunc(settings, func(a, b setting) int { return distance(a) - distance(b) }).name
}
