package crontab

import (
	"errors"
	"regexp"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

var errCmd = errors.New("the command seems to be quoted for Windows's cmd; copy it for bash, or use single quotes")

var (
	// startsForCmd finds what may keep a shell from reading the command at all.
	startsForCmd = regexp.MustCompile(`^\s*curl(\.exe)?\s+\^"`)
	// caretEscape finds cmd's escapes as browsers write them inside double quotes. It spares the ^ of a regular expression.
	caretEscape = regexp.MustCompile(`\^([]&%}|<>\n]|\\\^|$)`)
	// oddEscape finds \c, an octal number that is too large or runs into an 8 or 9, and half of a UTF-16 pair.
	oddEscape = regexp.MustCompile(`(?s)^(\\.|[^\\])*\\(c|[4-7][0-7]{2}|[0-7]{1,2}[89]|(u|U0000)[dD][89a-fA-F])`)
)

// checkQuoting refuses quotes that the shell would read otherwise than their writer meant.
func checkQuoting(file *syntax.File, sh shell) error {
	for node := range syntax.Preorder(file) {
		word, ok := node.(*syntax.Word)
		if !ok {
			continue
		}
		for i, part := range word.Parts {
			if isForCmd(word, i) {
				return errCmd
			}
			if quoted, ok := part.(*syntax.SglQuoted); ok && quoted.Dollar && oddEscape.MatchString(quoted.Value) {
				return errors.New(`$'...' has an escape that shells read differently; write its bytes as \xHH`)
			}
			if sh != bash && isForBash(part) {
				return errors.New("$'...' and $\"...\" are bash's quotes, and SHELL is not bash")
			}
		}
	}
	return nil
}

// isForCmd judges one part of a word. To cmd, "" is a quote inside quotes, and ^ escapes what follows it.
func isForCmd(word *syntax.Word, i int) bool {
	switch part := word.Parts[i].(type) {
	case *syntax.Lit:
		return strings.HasSuffix(part.Value, "^") && (part.Value == "^" || i+1 < len(word.Parts))
	case *syntax.DblQuoted:
		if i > 0 {
			if _, doubled := word.Parts[i-1].(*syntax.DblQuoted); doubled {
				return true
			}
		}
		for _, inner := range part.Parts {
			if lit, ok := inner.(*syntax.Lit); ok && caretEscape.MatchString(lit.Value) {
				return true
			}
		}
	}
	return false
}

func isForBash(part syntax.WordPart) bool {
	switch part := part.(type) {
	case *syntax.SglQuoted:
		return part.Dollar
	case *syntax.DblQuoted:
		return part.Dollar
	}
	return false
}
