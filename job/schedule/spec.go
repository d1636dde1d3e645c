// Package schedule turns cron text, chronos's five sets and one-off times into planned times.
//
// Every planned time is a whole Unix second. The package knows nothing of jobs, and never reads a clock.
package schedule

import (
	"strconv"
	"time"
)

// Spec is a schedule as it is stored. Cron wins over At, and At over Sets.
// A Spec is plain data: comparing or copying one needs no zone data.
type Spec struct {
	Cron string `cbor:"1,keyasint,omitzero"`
	// At is the single firing of a one-off job, in Unix seconds.
	At   int64  `cbor:"2,keyasint,omitzero"`
	Sets Sets   `cbor:"3,keyasint,omitzero"`
	Zone string `cbor:"4,keyasint,omitzero"`
	// ExpiresAt is the last wall-clock time that may fire, as the number YYYYMMDDhhmmss in Zone. 0 is never.
	ExpiresAt int64 `cbor:"5,keyasint,omitzero"`
}

// ExpiryLayout is the digits of Spec.ExpiresAt, for package time.
const ExpiryLayout = "20060102150405"

// Expiry is the Spec.ExpiresAt for what a clock in t's own zone shows.
func Expiry(t time.Time) int64 {
	n, _ := strconv.ParseInt(t.Format(ExpiryLayout), 10, 64) // The layout gives only digits.
	return n
}

// NearestSets is the schedule in chronos's form. One that does not compile, as on a host that lacks its
// zone, keeps the sets it has.
func (spec Spec) NearestSets() Sets {
	if spec.Cron != "" || spec.At != 0 {
		if s, err := Compile(spec); err == nil {
			return s.Sets()
		}
	}
	return spec.Sets
}

// Sets is chronos's form of a schedule. If any of the five is empty, it never fires.
type Sets struct {
	Minutes Set `cbor:"1,keyasint,omitzero"`
	Hours   Set `cbor:"2,keyasint,omitzero"`
	MDays   Set `cbor:"3,keyasint,omitzero"`
	Months  Set `cbor:"4,keyasint,omitzero"`
	WDays   Set `cbor:"5,keyasint,omitzero"`
}

// Set holds the values -1 to 59: bit n stands for the value n-1.
type Set uint64

// Any is the set {-1}, which matches every value.
const Any Set = 1
