package fetcher

import (
	"bytes"
	"errors"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"carillon/job"
)

// net/http refuses many answers that work with curl, so we read HTTP/1 ourselves. We give curl's verdict, except
// that an answer which may be incomplete never passes. If another reader might see an answer end elsewhere, it is
// ambiguous, and its connection is not kept: what is left of it could pass for the answer to the next run.

var (
	errStatusLine = errors.New("the answer's status line is not valid")
	errNul        = errors.New("the answer has a NUL byte in a header")
	errNoColon    = errors.New("the answer has a header line that is not of the form Name: value")
	errLength     = errors.New("the answer's Content-Length is not a number")
)

// unknownLength is that of a body which has no Content-Length.
const unknownLength = -1

// head is what we take from an answer's status line and headers.
type head struct {
	status int
	reason string
	form   form

	length    int64
	badLength bool // A Content-Length is not a number, which matters only if there can be a body.
	coded     bool // There is a Transfer-Encoding.
	chunked   bool
	transfer  form // The transfer codings other than chunked.

	old                bool // HTTP/1.0.
	closes, keepsAlive bool // What the Connection header says.
	ambiguous          bool
	keepAlive          string
	location           string
	retryAfter, date   string
}

// parseStatusLine starts a head from a line such as "HTTP/1.1 200 OK".
func parseStatusLine(line []byte) (head, error) {
	const digits = 3
	version, rest, _ := bytes.Cut(line[min(len(line), len("HTTP/")):], []byte(" "))
	rest = bytes.TrimLeft(rest, " \t")
	code, reason := cutDigits(rest)
	h := head{length: unknownLength, reason: string(bytes.TrimSpace(reason))}
	switch string(version) {
	case "1.1":
	case "1.0":
		h.old = true
	case "2", "2.0":
		h.ambiguous = true
	default:
		return h, errStatusLine
	}
	if len(code) != digits || code[0] == '0' {
		return h, errStatusLine
	}
	if bytes.IndexByte(line, 0) >= 0 {
		return h, errNul
	}
	h.status, _ = strconv.Atoi(string(code)) // They are digits.
	return h, nil
}

func cutDigits(text []byte) (digits, rest []byte) {
	rest = bytes.TrimLeft(text, "0123456789")
	return text[:len(text)-len(rest)], rest
}

// checkField says what is wrong with a header or a trailer, if anything. Like curl, it takes any name.
func checkField(field []byte) error {
	name, _, found := bytes.Cut(field, []byte(":"))
	switch {
	case bytes.IndexByte(field, 0) >= 0:
		return errNul
	case !found, isBlank(field[0]), bytes.ContainsAny(name, "\r\n"):
		return errNoColon
	}
	return nil
}

// isBlank reports whether a line that starts with b continues the line before it.
func isBlank(b byte) bool { return b == ' ' || b == '\t' }

// addField takes in one header, with its line end and with any lines that continue it.
func (h *head) addField(field []byte) error {
	if err := checkField(field); err != nil {
		return err
	}
	name, value, _ := bytes.Cut(field, []byte(":"))
	value = bytes.TrimRight(value, "\r\n")
	if bytes.ContainsAny(name, " \t") || bytes.ContainsAny(value, "\r\n") {
		h.ambiguous = true
		value = unfold(value)
	}
	value = bytes.Trim(value, " \t")

	// The longest name that we look for fits here, so lower-casing allocates nothing.
	var lower [len("transfer-encoding")]byte
	if len(name) > len(lower) {
		return nil
	}
	for i, c := range name {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	switch string(lower[:len(name)]) {
	case "content-length":
		h.addLengths(value)
	case "transfer-encoding":
		h.addTransferCodings(string(value))
	case "content-encoding":
		h.form.addCodings(string(value))
	case "content-type":
		h.form.contentType = string(value)
	case "connection", "proxy-connection":
		for option := range bytes.SplitSeq(value, []byte(",")) {
			option = bytes.TrimSpace(option)
			h.closes = h.closes || bytes.EqualFold(option, []byte("close"))
			h.keepsAlive = h.keepsAlive || bytes.EqualFold(option, []byte("keep-alive"))
		}
	case "keep-alive":
		h.keepAlive = string(value)
	case "location":
		if h.location == "" {
			h.location = string(value)
		}
	case "retry-after":
		h.retryAfter = string(value)
	case "date":
		if h.status >= http.StatusMultipleChoices {
			h.date = string(value)
		}
	}
	return nil
}

// unfold joins the lines of a value with spaces.
func unfold(value []byte) (joined []byte) {
	for line := range bytes.Lines(value) {
		joined = append(append(joined, bytes.Trim(line, " \t\r\n")...), ' ')
	}
	return joined
}

// addLengths takes the number that a Content-Length starts with, and any that follow it after commas. Of several
// lengths the largest counts, since a body that is shorter than any of them may be incomplete.
func (h *head) addLengths(list []byte) {
	if digits, _ := cutDigits(bytes.TrimPrefix(list, []byte("+"))); len(digits) == 0 {
		h.badLength = true
	}
	for item := range bytes.SplitSeq(list, []byte(",")) {
		digits, _ := cutDigits(bytes.TrimLeft(item, " \t+"))
		length, err := strconv.ParseInt(string(digits), 10, 64) // A number that is too large gives the largest.
		disagrees := h.length != unknownLength && h.length != length
		if err != nil || disagrees || len(digits) != len(list) {
			h.ambiguous = true
		}
		h.length = max(h.length, length)
	}
}

func (h *head) addTransferCodings(value string) {
	if h.coded || h.old || !strings.EqualFold(value, "chunked") {
		h.ambiguous = true
	}
	h.coded = true
	for name := range strings.SplitSeq(strings.ToLower(value), ",") {
		if strings.TrimSpace(name) == "chunked" {
			h.chunked = true
		} else {
			h.transfer.addCodings(name)
		}
	}
}

func (h *head) interim() bool { return h.status/100 == 1 && h.status != http.StatusSwitchingProtocols }

// announcesBody reports whether the headers say that a body follows, whatever the status allows.
func (h *head) announcesBody() bool { return h.coded || h.length > 0 }

// settle works out where the body of a complete head ends.
func (h *head) settle(method job.Method) error {
	leavesHTTP := h.status == http.StatusSwitchingProtocols || method == job.Connect
	framedTwice := h.coded && h.length != unknownLength
	if leavesHTTP || framedTwice || h.status == http.StatusNoContent && h.announcesBody() {
		h.ambiguous = true
	}
	neverHasBody := h.status/100 == 1 || h.status == http.StatusNoContent || h.status == http.StatusNotModified
	if h.badLength && !neverHasBody {
		return errLength
	}
	switch {
	case neverHasBody, method == job.Head:
		h.length, h.chunked, h.transfer = 0, false, form{}
	case h.chunked, h.transfer.packed(): // A Transfer-Encoding overrides the length, unless it is "identity".
		h.length = unknownLength
		h.form.codings = append(h.form.codings, h.transfer.codings...)
	}
	return nil
}

// framed reports whether the body has an end of its own, other than the server's hanging up.
func (h *head) framed() bool { return h.chunked || h.length != unknownLength }

// idleLimit is how long the connection may wait for another request after this answer. It is 0 if it may not.
func (h *head) idleLimit() time.Duration {
	if h.ambiguous || h.closes || h.old && !h.keepsAlive || !h.framed() {
		return 0
	}
	for parameter := range strings.SplitSeq(h.keepAlive, ",") {
		if text, ok := strings.CutPrefix(strings.ToLower(strings.TrimSpace(parameter)), "timeout="); ok {
			if seconds, err := strconv.ParseUint(text, 10, 32); err == nil {
				promised := time.Duration(seconds) * time.Second
				return min(max(promised-time.Second, promised/2), maxIdleLimit)
			}
		}
	}
	return idleLimit
}

// redirects reports whether the answer sends us elsewhere. Like curl, we take any 3xx with a Location for that.
func (h *head) redirects() bool { return h.status/100 == 3 && h.location != "" }

// pause is what Retry-After asks for, or 0 if it asks nothing. A date is read by the server's own clock, if it gave that.
func (h *head) pause(now time.Time) job.Seconds {
	if h.retryAfter == "" {
		return 0
	}
	seconds, err := strconv.ParseUint(h.retryAfter, 10, 31)
	if err == nil || errors.Is(err, strconv.ErrRange) {
		return job.Seconds(max(seconds, 1))
	}
	until, err := http.ParseTime(h.retryAfter)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(h.date); err == nil {
		now = sent
	}
	return job.Seconds(min(max(math.Ceil(until.Sub(now).Seconds()), 1), math.MaxInt32))
}
