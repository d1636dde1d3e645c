package crontab

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"carillon/job"
)

// headerList has each name once. A header with no value is left out, by curl and by a job alike.
type headerList []job.Header

func (l *headerList) index(name string) int {
	return slices.IndexFunc(*l, func(h job.Header) bool { return strings.EqualFold(h.Name, name) })
}

func (l *headerList) get(name string) (value string, there bool) {
	if i := l.index(name); i >= 0 {
		return (*l)[i].Value, true
	}
	return "", false
}

func (l *headerList) set(name, value string) {
	if i := l.index(name); i >= 0 {
		*l = slices.Delete(*l, i, i+1)
	}
	*l = append(*l, job.Header{Name: name, Value: strings.Trim(value, " \t")})
}

func (l *headerList) setDefault(name, value string) {
	if l.index(name) < 0 {
		l.set(name, value)
	}
}

// cutHeader takes "Name: value".
func cutHeader(line string) (name, value string, err error) {
	name, value, ok := strings.Cut(line, ":")
	if !ok || !httpguts.ValidHeaderFieldName(name) {
		return "", "", errors.New(`needs a header of the form "Name: value"`)
	}
	return name, strings.Trim(value, " \t"), nil
}

func errEmptyHeader(name string) error {
	return fmt.Errorf("a job cannot send the header %s with no value; take it out if the server can do without", name)
}

// implies makes an option that sets a header. The last such option counts.
func implies(name, prefix string) func(*request, string) error {
	return func(r *request, value string) error {
		if value = prefix + value; value != "" && strings.TrimSpace(value) == "" {
			return errEmptyHeader(name)
		}
		r.implied.set(name, value)
		return nil
	}
}

// setHeaders expects the method and the body to be settled.
func (r *request) setHeaders() error {
	if !r.hasBody && r.job.Method.SendsBody() {
		r.implied.setDefault("Content-Type", "")
	}
	all := slices.Clone(r.spelt)
	for _, h := range r.implied {
		all.setDefault(h.Name, h.Value)
	}
	for _, h := range all {
		keep, err := r.admit(h)
		if err != nil {
			return err
		}
		if keep {
			r.job.Headers = append(r.job.Headers, h)
		}
	}
	return nil
}

// admit reports whether the job needs the header, and fails if it would not send it as the command did.
func (r *request) admit(h job.Header) (keep bool, err error) {
	switch name := strings.ToLower(h.Name); {
	case !httpguts.ValidHeaderFieldValue(h.Value) || strings.TrimSpace(h.Value) != h.Value:
		return false, fmt.Errorf("the header %s must be plain text on one line", h.Name)
	case name == "content-length" && h.Value == strconv.Itoa(len(r.body)) && r.job.SendsBody():
		return false, nil
	case name == "connection" && strings.EqualFold(h.Value, "close"):
		return false, nil
	case name == "connection" && strings.EqualFold(h.Value, "keep-alive"):
		r.note("the header " + h.Name + " is dropped: the node decides whether a connection is kept")
		return false, nil
	case h.Value == "" && name != "content-length": // It matters only where a job has a default.
		return slices.Contains([]string{"host", "user-agent", "accept", "content-type"}, name), nil
	case job.IsReservedHeader(name):
		return false, fmt.Errorf("a job cannot set the header %s; take it out if the server can do without", h.Name)
	}
	return true, nil
}
