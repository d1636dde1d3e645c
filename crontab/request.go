package crontab

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"carillon/job"
)

// ParseCurl reads one curl or wget command, as a POSIX shell or bash would. The job is job.New() with the
// request filled in, so it is switched off and has no schedule. The notes name what the job does differently.
// Whatever needs a file, a variable, another command or an unknown option is an error.
func ParseCurl(command string) (job.Job, []string, error) {
	args, err := splitCommand(command)
	if err != nil {
		return job.Job{}, nil, err
	}
	var c *client
	switch program := path.Base(args[0]); program {
	case "curl", "curl.exe":
		c = &curl
	case "wget":
		c = &wget
	default:
		return job.Job{}, nil, fmt.Errorf("the command is %q, not curl or wget", program)
	}
	r := request{job: job.New(), follows: c.follows}
	if err = c.read(&r, args[1:]); err == nil {
		err = r.finish(c)
	}
	if err != nil {
		return job.Job{}, nil, err
	}
	return r.job, r.notes, nil
}

// request gathers a command's options, some of which mean nothing until all are known.
type request struct {
	job   job.Job
	notes []string
	urls  []string

	method        string
	body          []byte
	hasBody, head bool
	follows       bool // The client follows redirects.

	json, bodyInQuery, noGlob bool // Only curl's options set these,

	discards, triesGiven, hasPassword, eagerAuth bool // and only wget's these.
}

func (r *request) note(text string) {
	if !slices.Contains(r.notes, text) {
		r.notes = append(r.notes, text)
	}
}

func (r *request) finish(c *client) error {
	if len(r.urls) != 1 {
		return fmt.Errorf("a job has one URL, and the command has %d", len(r.urls))
	}
	r.job.URL = r.urls[0]
	if err := job.First(c.finish(r), r.chooseMethod(), job.CheckURL(r.job.URL)); err != nil {
		return err
	}
	r.job.Body = string(r.body)
	r.job.Tidy()
	if r.job.Body != string(r.body) {
		r.note("a body of nothing but blanks is sent as an empty one")
	}
	r.noteDifferences()
	return r.job.Validate()
}

func (r *request) chooseMethod() (err error) {
	switch {
	case r.method != "":
		r.job.Method, err = job.ParseMethod(r.method)
	case r.head:
		r.job.Method = job.Head
	case r.hasBody:
		r.job.Method = job.Post
	}
	if err == nil && len(r.body) > 0 && !r.job.Method.SendsBody() {
		return fmt.Errorf("a job sends no body with %s", r.job.Method)
	}
	return err
}

func (r *request) noteDifferences() {
	if r.follows {
		r.note("redirects are not followed and count as failures; give the final URL")
	}
	if r.job.Timeout < 1 {
		r.note("the command had no time limit; the job has the default timeout")
	}
	if target, err := job.ParseURL(r.job.URL); err == nil && isInternal(target.Host) {
		r.note("the address is local or private: any node may send the request, and its address guard must allow it")
	}
	texts := []string{r.job.URL, r.job.Body}
	for _, h := range r.job.Headers {
		texts = append(texts, h.Value)
	}
	if all := strings.Join(texts, "\n"); strings.Contains(all, "%cjo:") || strings.Contains(all, "%carillon:") {
		r.note("variables such as %cjo:unixtime% are filled in, where the command sent them as written")
	}
}

func isInternal(host string) bool {
	addr, err := netip.ParseAddr(host)
	return job.IsLoopback(host) || err == nil && (!addr.IsGlobalUnicast() || addr.IsPrivate())
}

func (r *request) headerIndex(name string) int {
	return slices.IndexFunc(r.job.Headers, func(h job.Header) bool { return strings.EqualFold(h.Name, name) })
}

func (r *request) defaultHeader(name, value string) {
	if r.headerIndex(name) < 0 {
		r.job.Headers = append(r.job.Headers, job.Header{Name: name, Value: value})
	}
}

// addHeader takes "Name: value". With no value, curl and a job alike leave the header out.
func (r *request) addHeader(line string) error {
	name, value, ok := strings.Cut(line, ":")
	if !ok {
		name, ok = strings.CutSuffix(line, ";")
		r.note(fmt.Sprintf("the empty header %q is not sent", name))
	}
	value = strings.Trim(value, " \t")
	if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return errors.New(`needs a header of the form "Name: value", on one line`)
	}
	if job.IsReservedHeader(name) {
		r.note("the header " + name + " is dropped: a job cannot set it")
		return nil
	}
	separator := ", "
	if strings.EqualFold(name, "cookie") {
		separator = "; "
	}
	switch i := r.headerIndex(name); {
	case len(r.job.Headers) > job.MaxHeaders:
		return fmt.Errorf("a job has at most %d headers", job.MaxHeaders)
	case i < 0:
		r.defaultHeader(name, value)
	case r.job.Headers[i].Value == "":
		r.job.Headers[i].Value = value
	case value != "":
		r.job.Headers[i].Value += separator + value
		r.note("the " + r.job.Headers[i].Name + " headers are joined into one")
	}
	return nil
}

func (r *request) setMethod(name string) error {
	r.method = name
	return nil
}

func (r *request) setTimeout(text string) (err error) {
	if r.job.Timeout, err = parseSeconds(text); r.job.Timeout == 0 {
		r.job.Timeout = job.New().Timeout
	}
	return err
}

func (r *request) setRetries(count uint64) {
	r.job.Retry.Count = int32(min(count, job.MaxRetries))
	if count > job.MaxRetries {
		r.note(fmt.Sprintf("a job retries at most %d times", job.MaxRetries))
	}
	if count > 0 {
		r.note("any failure is retried, not only a passing one, and each wait is twice the last")
	}
}

// parseSeconds rounds up.
func parseSeconds(text string) (job.Seconds, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > math.MaxInt32 {
		return 0, fmt.Errorf("%q is not a number of seconds", text)
	}
	return job.Seconds(math.Ceil(seconds)), nil
}

func parseCount(text string) (uint64, error) {
	count, err := strconv.ParseUint(text, 10, 32)
	if err != nil {
		return 0, fmt.Errorf("%q is not a count", text)
	}
	return count, nil
}
