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
	switch strings.ToLower(name) {
	case "user-agent", "connection", "x-forwarded-for", "content-length", "transfer-encoding":
		return true
	}
	return false
}
