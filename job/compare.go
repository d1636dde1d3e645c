package job

import (
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Key is what a jobs file calls the job: its name, or for want of one "job-" and its id.
func (j *Job) Key() string {
	if j.Name != "" {
		return j.Name
	}
	return "job-" + strconv.FormatInt(int64(j.ID), 10)
}

// IDInKey is the id in the Key of a job without a name, or 0.
func IDInKey(key string) ID {
	id, _ := strconv.ParseInt(strings.TrimPrefix(key, "job-"), 10, 64)
	if unnamed := (Job{ID: ID(id)}); unnamed.Key() != key {
		return 0
	}
	return ID(id)
}

// Equal reports whether two jobs have the same settings.
func (j *Job) Equal(other *Job) bool {
	a, b := *j, *other
	a.Headers, b.Headers = nil, nil
	return slices.Equal(j.Headers, other.Headers) && reflect.DeepEqual(a, b)
}

// Size is at least the number of bytes that the job takes when encoded.
func (j *Job) Size() int {
	const fixed = 256
	size := fixed + len(j.Title) + len(j.Name) + len(j.URL) + len(j.Body) + len(j.SigningSecret) +
		len(j.Auth.User) + len(j.Auth.Password) + len(j.Schedule.Cron) + len(j.Schedule.Zone) +
		len(j.Success.Codes) + len(j.Success.BodyContains) + len(j.Success.BodyLacks)
	for _, h := range j.Headers {
		size += len(h.Name) + len(h.Value) + 16
	}
	return size
}
