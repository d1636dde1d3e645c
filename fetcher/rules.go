package fetcher

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/transform"

	"carillon/job"
)

// errRejected stops the search once the rest of the text cannot change the verdict.
var errRejected = errors.New("the rejected text was found")

// applyRules says why a body fails the rules, if it does. A body that cannot be decoded fails them,
// since nobody knows what it says.
func applyRules(body io.Reader, form form, rules job.Success, e *effort) (objection string, err error) {
	found := findings{expect: []byte(rules.BodyContains), reject: []byte(rules.BodyLacks)}
	switch err := found.search(body, form, e); {
	case found.rejected:
		return fmt.Sprintf("the body contains %q", rules.BodyLacks), nil
	case errors.Is(err, errNoSeat):
		return "", failure{job.FailedTimeout, err}
	case errors.Is(err, io.ErrUnexpectedEOF), interrupted(err):
		return "", err
	case err != nil:
		return fmt.Sprintf("the body cannot be checked: %v", err), nil
	case rules.BodyContains != "" && !found.expected:
		return fmt.Sprintf("the body does not contain %q", rules.BodyContains), nil
	}
	return "", nil
}

// findings is which of a job's two texts have been seen.
type findings struct {
	expect, reject     []byte
	expected, rejected bool
}

// search looks through the unpacked body both as it is and converted from the charset that it
// declares, because that declaration is often wrong.
func (f *findings) search(body io.Reader, form form, e *effort) error {
	unpacked, err := form.unpack(body, e)
	if err != nil {
		return err
	}
	text := bufio.NewReaderSize(unpacked, 2*bufferSize)
	start, _ := text.Peek(sniffSize) // An error comes again below.
	decoder, charsetErr := form.charset(start)
	if len(start) == 0 {
		charsetErr = nil
	}

	var to io.Writer = &window{findings: f}
	if decoder != nil {
		to = io.MultiWriter(to, transform.NewWriter(charged{&window{findings: f}, e}, decoder))
	}
	_, err = text.WriteTo(to)
	// In a charset that we cannot read, finding a text proves something, but not finding it does not.
	if err == nil && (len(f.reject) > 0 || !f.expected) {
		return charsetErr
	}
	return err
}

// window searches a text that is written to it in pieces. It holds back just enough of each piece to
// see a match that ends in the next.
type window struct {
	*findings
	text []byte
}

func (w *window) Write(p []byte) (int, error) {
	w.text = append(w.text, p...)
	w.expected = w.expected || bytes.Contains(w.text, w.expect)
	if len(w.reject) > 0 && bytes.Contains(w.text, w.reject) {
		w.rejected = true
		return len(p), errRejected
	}
	overlap := min(max(len(w.expect), len(w.reject)), len(w.text))
	w.text = append(w.text[:0], w.text[len(w.text)-overlap:]...)
	return len(p), nil
}

// charged counts what is written through it as work done.
type charged struct {
	to     io.Writer
	effort *effort
}

func (c charged) Write(p []byte) (int, error) {
	if err := c.effort.spend(len(p)); err != nil {
		return 0, err
	}
	return c.to.Write(p)
}
