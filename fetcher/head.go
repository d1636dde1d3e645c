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

// net/http refuses many answers that work with curl, so we read HTTP/1 ourselves. The rule is curl's verdict,
// with two reservations: an answer that may be incomplete never passes, and after an odd one we hang up.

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
	badLength bool
	coded     bool // There is a Transfer-Encoding, which overrides the length.
	chunked   bool
	transfer  form // The transfer codings other than chunked.

	old                bool // HTTP/1.0.
	closes, keepsAlive bool // What the Connection header says.
	odd                bool // Another reader might see the answer end elsewhere.
	fields             int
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
		h.odd = true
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

// checkField judges a line of a head or a trailer that is not empty. folded says that it continues the last.
func checkField(line []byte, first bool) (folded bool, err error) {
	folded = line[0] == ' ' || line[0] == '\t'
	switch {
	case bytes.IndexByte(line, 0) >= 0:
		return folded, errNul
	case folded && first, !folded && bytes.IndexByte(line, ':') < 0:
		return folded, errNoColon
	}
	return folded, nil
}

// addLine takes in one header line. Any name will do, and of a folded header only the first line counts.
func (h *head) addLine(line []byte) error {
	folded, err := checkField(line, h.fields == 0)
	h.fields++
	name, value, _ := bytes.Cut(line, []byte(":"))
	if err != nil || folded || bytes.ContainsAny(name, " \t") || bytes.IndexByte(bytes.TrimRight(line, "\r\n"), '\r') >= 0 {
		h.odd = true
	}
	var lower [len("transfer-encoding")]byte
	if err != nil || len(name) > len(lower) {
		return err
	}
	for i, c := range name {
		if lower[i] = c; 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	value = bytes.Trim(value, " \t\r\n")
	switch string(lower[:len(name)]) {
	case "content-length":
		h.setLength(value)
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

// setLength takes the number that the value starts with. Of several lengths the last counts.
func (h *head) setLength(value []byte) {
	digits, _ := cutDigits(bytes.TrimPrefix(value, []byte("+")))
	length, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		length = unknownLength
	}
	h.badLength = h.badLength || len(digits) == 0
	h.odd = h.odd || err != nil || len(digits) != len(value) || h.length != unknownLength && h.length != length
	h.length = length
}

func (h *head) addTransferCodings(value string) {
	h.odd = h.odd || h.coded || h.old || !strings.EqualFold(value, "chunked")
	h.coded = true
	for name := range strings.SplitSeq(strings.ToLower(value), ",") {
		if name = strings.TrimSpace(name); name == "chunked" {
			h.chunked = true
		} else {
			h.transfer.addCodings(name)
		}
	}
}

func (h *head) interim() bool { return h.status/100 == 1 && h.status != http.StatusSwitchingProtocols }

// settle works out where the body of a complete head ends.
func (h *head) settle(method job.Method) error {
	empty := h.status/100 == 1 || h.status == http.StatusNoContent
	h.odd = h.odd || h.status/100 == 1 || method == job.Connect || h.coded && h.length != unknownLength ||
		empty && (h.coded || h.length > 0)
	switch {
	case empty, h.status == http.StatusNotModified:
	case h.badLength:
		return errLength
	case method != job.Head:
		if h.coded {
			h.length = unknownLength
			h.form.codings = append(h.form.codings, h.transfer.codings...)
		}
		return nil
	}
	h.length, h.chunked, h.transfer = 0, false, form{}
	return nil
}

// framed reports whether the body has an end of its own, other than the server's hanging up.
func (h *head) framed() bool { return h.chunked || h.length != unknownLength }

// idleLimit is how long the connection may wait for another request after this answer. It is 0 if it may not.
func (h *head) idleLimit() time.Duration {
	if h.odd || h.closes || h.old && !h.keepsAlive || !h.framed() {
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
