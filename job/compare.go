package job

import (
	"reflect"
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
	a, b := reflect.ValueOf(j).Elem(), reflect.ValueOf(other).Elem()
	for i := range a.NumField() {
		if !sameField(a.Field(i), b.Field(i)) {
			return false
		}
	}
	return true
}

// sameField makes no difference between an empty list and none.
func sameField(a, b reflect.Value) bool {
	if a.Kind() != reflect.Slice {
		return a.Equal(b)
	}
	same := a.Len() == b.Len()
	for i := 0; same && i < a.Len(); i++ {
		same = a.Index(i).Equal(b.Index(i))
	}
	return same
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
