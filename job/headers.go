package job

import (
	"reflect"
	"slices"
	"strings"
)

// headerList is the value of the setting for a request's headers.
type headerList struct{}

func (headerList) addresses(j *Job) []reflect.Value {
	return []reflect.Value{reflect.ValueOf(&j.Headers)}
}

func (headerList) size(j *Job) (size int) {
	for _, h := range j.Headers {
		size += len(h.Name) + len(h.Value) + 2*fieldBytes
	}
	return size
}

func (headerList) check(j *Job, member string) error {
	if len(j.Headers) > MaxHeaders {
		return Invalid(member, "has %d headers; the limit is %d", len(j.Headers), MaxHeaders)
	}
	total := 0
	for _, h := range j.Headers {
		if err := First(CheckText(member, h.Name, MaxHeaderName), CheckText(member, h.Value, MaxBody),
			checkBytes(member, len(h.Value), MaxBody)); err != nil {
			return err
		}
		total += len(h.Name) + len(h.Value)
	}
	return checkBytes(member, total, MaxHeaderBytes)
}

func (headerList) Same(a, b *Job) bool { return slices.Equal(a.Headers, b.Headers) }
func (headerList) Copy(to, from *Job)  { to.Headers = from.Headers }

// isHarmlessHeader reports whether HTTP leaves no room for a secret in the header's value.
func isHarmlessHeader(name string) bool {
	switch strings.ToLower(name) {
	case "accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "content-encoding",
		"content-language", "content-type", "pragma":
		return true
	}
	return false
}

func (headerList) hide(j *Job, to audience) {
	j.Headers = slices.Clone(j.Headers)
	for i, h := range j.Headers {
		if to == viewer || !isHarmlessHeader(h.Name) {
			j.Headers[i].Value = mask(h.Value, wholeText, to)
		}
	}
}

func (headerList) restore(j, stored *Job) bool {
	j.Headers = slices.Clone(j.Headers)
	unused := slices.Clone(stored.Headers)
	for i, h := range j.Headers {
		var secret string
		if at := slices.IndexFunc(unused, func(old Header) bool { return old.Name == h.Name }); at >= 0 {
			secret = unused[at].Value
			unused = slices.Delete(unused, at, at+1)
		}
		if !restore(&j.Headers[i].Value, secret, wholeText) {
			return false
		}
	}
	return true
}

// IsReservedHeader reports whether a job may not set a header. With a length or an encoding of its own,
// a job could pass off its body as a second request.
func IsReservedHeader(name string) bool {
	return isOneOf(name, "Connection", "X-Forwarded-For", "Content-Length", "Transfer-Encoding")
}

// isForOwnOrigin reports whether a header stays behind when a redirect leads to another origin.
func isForOwnOrigin(name string) bool { return isOneOf(name, "Authorization", "Cookie", "Host") }

func isOneOf(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// SendsHeader reports whether one of the job's own headers is sent, going by its name.
func (j *Job) SendsHeader(name string) bool {
	return name != "" && !IsReservedHeader(name) && (j.OwnAgent || !isOneOf(name, "User-Agent"))
}

// HasHeader reports whether the job has a header of that name, in any case.
func (j *Job) HasHeader(name string) bool {
	return slices.ContainsFunc(j.Headers, func(h Header) bool { return strings.EqualFold(h.Name, name) })
}

// HeaderName drops from a header's name what HTTP does not allow there, as chronos does.
func HeaderName(typed string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == 0x7f || strings.ContainsRune(`()<>@,;:\"/[]?={}`, r) {
			return -1
		}
		return r
	}, typed)
}

// HeaderValue drops the line breaks from a header's value, and the blanks around it.
func HeaderValue(typed string) string {
	return strings.Trim(strings.ReplaceAll(strings.ReplaceAll(typed, "\r", ""), "\n", ""), " \t")
}
