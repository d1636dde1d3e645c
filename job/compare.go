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
	a.Headers, b.Headers, a.After, b.After, a.Except, b.Except = nil, nil, nil, nil, nil, nil
	a.Channels, b.Channels = nil, nil
	return slices.Equal(j.Headers, other.Headers) && slices.Equal(j.After, other.After) && slices.Equal(j.Except, other.Except) &&
		slices.Equal(j.Channels, other.Channels) && reflect.DeepEqual(a, b)
}

// sized is a value whose length varies.
type sized interface{ size(j *Job) int }

var sizedValues = valuesThatAre[sized]()

// fieldBytes is enough for a field's number with a 32-bit value, or with the length of a text.
const fieldBytes = 8

// Size is at least the number of bytes that the job takes when encoded.
func (j *Job) Size() int {
	const wider = 96 // For the ids, times and sets, which have 64 bits, and the fields that are no setting.
	size := wider + fieldBytes*len(Settings) + len(j.Schedule.Cron) + len(j.Schedule.Zone) + len(j.Set)
	for _, v := range sizedValues {
		size += v.value.size(j)
	}
	return size
}
