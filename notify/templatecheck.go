package notify

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"
	"unicode/utf8"

	"carillon/job"
)

// A template can loop only over a letter's alerts, and not within such a loop. It can call no template, keep no
// value, and use no function whose result is longer than its argument.
// With maxCommands, that bounds its time.
const maxCommands = 200

var allowedFuncs = []string{"and", "clip", "eq", "gt", "len", "lt", "markdown", "ne", "not", "or"}

const escapeFunc = "_escape"

// compile parses and checks a template, and has each of its actions print by way of out.escape.
func compile(source string, out *output) (*template.Template, error) {
	t, err := template.New("").Funcs(templateFuncs).Parse(source)
	switch {
	case err != nil:
		return nil, err
	case len(t.Templates()) > 1 || t.Tree == nil:
		return nil, errors.New("define and block are not allowed")
	}
	c := checker{source: source, out: out, dot: reflect.TypeFor[letterData]()}
	if err := c.check(t.Root); err != nil {
		return nil, err
	}
	return t.Funcs(template.FuncMap{escapeFunc: out.escape}), nil
}

// checker walks a template, also the branches that no sample takes.
type checker struct {
	source   string
	out      *output
	dot      reflect.Type
	index    string // The variable that counts the alerts of the range, if any.
	commands int
}

func (c *checker) refuse(at parse.Node, format string, args ...any) error {
	return fmt.Errorf("%s: %s", placeIn(c.source, int(at.Position())), fmt.Sprintf(format, args...))
}

func placeIn(source string, offset int) string {
	before := source[:min(offset, len(source))]
	return fmt.Sprintf("line %d, column %d", 1+strings.Count(before, "\n"), 1+utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]))
}

func checkEach[N parse.Node](c *checker, nodes ...N) error {
	for _, n := range nodes {
		if err := c.check(n); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) check(node parse.Node) error {
	switch n := node.(type) {
	case *parse.StringNode, *parse.NumberNode, *parse.BoolNode:
	case *parse.TextNode:
		if len(n.Text) > 0 {
			c.out.places[&n.Text[0]] = n.Pos
		}
	case *parse.ListNode:
		if n != nil {
			return checkEach(c, n.Nodes...)
		}
	case *parse.ActionNode:
		err := c.check(n.Pipe)
		escape := parse.NewIdentifier(escapeFunc).SetPos(n.Pos)
		n.Pipe.Cmds = append(n.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: n.Pos, Args: []parse.Node{escape}})
		return err
	case *parse.IfNode:
		return checkEach[parse.Node](c, n.Pipe, n.List, n.ElseList)
	case *parse.RangeNode:
		return c.checkRange(n)
	case *parse.PipeNode:
		if len(n.Decl) > 0 {
			return c.refuse(n, "only range can set a variable")
		}
		return checkEach(c, n.Cmds...)
	case *parse.CommandNode:
		if c.commands++; c.commands > maxCommands {
			return c.refuse(n, "a template can have at most %d values and calls", maxCommands)
		}
		return checkEach(c, n.Args...)
	case *parse.IdentifierNode:
		if !slices.Contains(allowedFuncs, n.Ident) {
			return c.refuse(n, "%s is none of %s; values are escaped without a function", n.Ident, strings.Join(allowedFuncs, ", "))
		}
	case *parse.FieldNode:
		return c.checkField(n, c.dot, n.Ident)
	case *parse.VariableNode:
		return c.checkVariable(n)
	default:
		return c.refuse(n, "%.30s is not allowed; a template has fields, if, and range .Alerts", n)
	}
	return nil
}

func (c *checker) checkRange(n *parse.RangeNode) error {
	outer := c.dot
	if len(n.Pipe.Cmds) != 1 || n.Pipe.Cmds[0].String() != ".Alerts" || n.Pipe.IsAssign || outer != reflect.TypeFor[letterData]() {
		return c.refuse(n, "range goes only over .Alerts, and not within another range")
	}
	c.dot, c.index = reflect.TypeFor[alertData](), ""
	if len(n.Pipe.Decl) == 2 {
		c.index = n.Pipe.Decl[0].Ident[0]
	}
	err := c.check(n.List)
	c.dot = outer
	return job.First(err, c.check(n.ElseList))
}

func (c *checker) checkVariable(n *parse.VariableNode) error {
	switch name, path := n.Ident[0], n.Ident[1:]; {
	case name == c.index && len(path) == 0:
		return nil
	case name == c.index:
		return c.refuse(n, "%s is a number", name)
	case name == "$":
		return c.checkField(n, reflect.TypeFor[letterData](), path)
	default:
		return c.checkField(n, reflect.TypeFor[alertData](), path)
	}
}

func (c *checker) checkField(at parse.Node, of reflect.Type, path []string) error {
	var known []string
	for field := range of.Fields() {
		known = append(known, "."+field.Name)
	}
	if slices.Contains(known, "."+strings.Join(path, ".")) {
		return nil
	}
	hint := ""
	if of == reflect.TypeFor[letterData]() {
		hint = "; each alert's fields are within {{range .Alerts}}"
	}
	return c.refuse(at, "%.40s is none of %s%s", at, strings.Join(known, ", "), hint)
}

// libraryPlace is how text/template starts an error.
var libraryPlace = regexp.MustCompile(`^template: :(\d+)(?::\d+)?: (?:executing "" at <[^>]*>: )?(?:error calling _escape: )?`)

// checkTemplate tries a template on one alert of each event, and on all of them in one letter.
func checkTemplate(source string) error {
	const field = "template"
	switch {
	case source == "" || IsReady(source):
		return nil
	case len(source) > job.MaxTemplate:
		return job.Invalid(field, "is %d bytes long; the limit is %d", len(source), job.MaxTemplate)
	case !strings.Contains(source, "{"):
		return job.Invalid(field, "is none of %s, and has no field such as {{.Text}}", strings.Join(slices.Sorted(maps.Keys(readyTemplates)), ", "))
	}
	if err := job.CheckText(field, source, job.MaxTemplate); err != nil {
		return err
	}
	var all []job.Alert
	var samples [][]job.Alert
	for _, event := range append([]job.Event{job.EventTest}, job.ChannelEvents...) {
		alert := job.Alert{Event: event, Title: "Sample", Streak: 1, Run: job.Run{Job: job.Ref{ID: 1}}}
		all, samples = append(all, alert), append(samples, []job.Alert{alert})
	}
	for _, alerts := range append(samples, all[:2], all) {
		letter := job.Letter{Alerts: alerts}
		_, err := render(source, dataOf(letter, new(Sender).compose(letter)), nil)
		if err == nil || errors.Is(err, errTooLong) && len(alerts) > 1 {
			continue
		}
		why := libraryPlace.ReplaceAllString(err.Error(), "line $1: ")
		if len(alerts) > 1 {
			why += fmt.Sprintf(" (with %d alerts; {{range $i, $a := .Alerts}}{{if $i}},{{end}} puts commas between them)", len(alerts))
		}
		return job.Invalid(field, "%s", why)
	}
	return nil
}
