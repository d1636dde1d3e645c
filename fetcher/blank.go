package fetcher

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"carillon/job"
)

// notText stands for what may hold a secret in a form in which it cannot be found, such as a packed file.
const notText = "[Not shown: this is not text, so secrets in it could not be blanked.]"

var emptyLine = regexp.MustCompile(`\n\r?\n`)

// blankHead blanks an answer's head. One that is not complete may have broken off within a secret, or may be
// malformed and so have run on into a body, which would be in chunks or packed.
func blankHead(hidden job.Blanker, head []byte, complete bool) []byte {
	if complete {
		return hidden.Blank(head)
	}
	if end := emptyLine.FindIndex(head); end != nil {
		head = head[:end[1]]
	}
	if !isText(head) {
		return []byte(notText)
	}
	return hidden.BlankStart(head)
}

// isText allows for a few bytes of an undeclared charset.
func isText(text []byte) bool {
	const strayOneIn = 10
	stray := 0
	for rest := text; len(rest) > 0; {
		c, size := utf8.DecodeRune(rest)
		if c < ' ' && !bytes.ContainsRune([]byte("\t\n\f\r\x1b"), c) {
			return false
		}
		if c == utf8.RuneError {
			stray++
		}
		rest = rest[size:]
	}
	return stray <= len(text)/strayOneIn
}
