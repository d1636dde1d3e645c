package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

// MaxCommand bounds the bytes of a curl or wget command.
const MaxCommand = 80 << 10

// maxBrackets bounds how deep the shell parser can be made to recurse.
const maxBrackets = 1000

var errEmpty = errors.New("the command is empty")

// shell is what reads a command.
type shell uint8

const (
	bash shell = iota
	// plainSh is /bin/sh, which is bash on some systems and dash on others.
	plainSh
)

// splitCommand gives the arguments of one plain command, whose meaning must not depend on where it runs.
func splitCommand(command string, sh shell) ([]string, error) {
	switch {
	case len(command) > MaxCommand:
		return nil, fmt.Errorf("the command has %d bytes; the limit is %d", len(command), MaxCommand)
	case strings.Count(command, "(")+strings.Count(command, "${")+strings.Count(command, "$[") > maxBrackets:
		return nil, fmt.Errorf("the command opens more than %d brackets", maxBrackets)
	case startsForCmd.MatchString(command):
		return nil, errCmd
	}
	command = strings.TrimSpace(strings.TrimPrefix(command, "\ufeff"))
	command = strings.TrimPrefix(strings.ReplaceAll(command, "\r\n", "\n"), "$ ") // A prompt, copied along.
	file, err := syntax.NewParser().Parse(strings.NewReader(command), "")
	if err != nil {
		return nil, fmt.Errorf("the shell could not read the command: %w", err)
	}
	if err := checkQuoting(file, sh); err != nil {
		return nil, err
	}
	call, err := onlyCall(file)
	if err != nil {
		return nil, err
	}
	args, err := literals(call.Args...)
	if err == nil && len(args) == 0 {
		err = errEmpty
	}
	return args, err
}

func onlyCall(file *syntax.File) (*syntax.CallExpr, error) {
	switch {
	case len(file.Stmts) == 0:
		return nil, errEmpty
	case file.Stmts[0].Background:
		return nil, errors.New("an & ends the command; if it is part of the URL, put the URL in quotes")
	case len(file.Stmts) > 1:
		return nil, errors.New("there is more than one command")
	}
	stmt := file.Stmts[0]
	if joined, ok := stmt.Cmd.(*syntax.BinaryCmd); ok {
		return nil, fmt.Errorf("%s joins it to another command", joined.Op)
	}
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	if !ok || stmt.Negated {
		return nil, errors.New("it is not one plain command")
	}
	if len(call.Assigns) > 0 {
		return nil, fmt.Errorf("it sets the variable %s", call.Assigns[0].Name.Value)
	}
	for _, redirect := range stmt.Redirs {
		if err := checkRedirect(redirect); err != nil {
			return nil, err
		}
	}
	return call, nil
}

// checkRedirect lets through only what throws output away.
func checkRedirect(redirect *syntax.Redirect) error {
	words, err := literals(redirect.Word)
	if err != nil {
		return err
	}
	target := strings.Join(words, " ")
	if target == "/dev/null" || redirect.Op == syntax.DplOut && (target == "1" || target == "2" || target == "-") {
		return nil
	}
	return fmt.Errorf("the redirection %s %q needs a file", redirect.Op, target)
}

// literals takes off quotes and escapes. A * or ? in a URL, a header or a pair stays as it is, since it matches no file.
func literals(words ...*syntax.Word) ([]string, error) {
	for _, word := range words {
		if lit, ok := word.Parts[0].(*syntax.Lit); ok && homeFolder.MatchString(lit.Value) {
			return nil, errors.New("~ needs a home folder")
		}
		if fileNames.MatchString(word.Lit()) {
			return nil, errors.New("the shell puts the names of files in place of a * outside quotes")
		}
		if err := checkLiteral(word.Parts, false); err != nil {
			return nil, err
		}
	}
	return expand.Fields(&expand.Config{}, words...)
}

var (
	bareBrace  = regexp.MustCompile(`^(\\.|[^\\])*\{`)
	homeFolder = regexp.MustCompile(`^(\w+=(.*:)?)?~`)
	fileNames  = regexp.MustCompile(`^[^:=\\]*\*[^:=]*$`)
)

func checkLiteral(parts []syntax.WordPart, quoted bool) error {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.SglQuoted:
		case *syntax.Lit:
			if !quoted && bareBrace.MatchString(part.Value) {
				return errors.New("shells differ on a { outside quotes; put it in quotes")
			}
		case *syntax.DblQuoted:
			if err := checkLiteral(part.Parts, true); err != nil {
				return err
			}
		case *syntax.ParamExp:
			if part.Param != nil {
				return fmt.Errorf("it needs the variable $%s", part.Param.Value)
			}
			return errors.New("it needs a variable")
		case *syntax.CmdSubst:
			return errors.New("it needs the output of another command, in $(...) or backquotes")
		default:
			return fmt.Errorf("the shell has to work out the text at column %d", part.Pos().Col())
		}
	}
	return nil
}
