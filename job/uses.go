package job

import (
	"cmp"
	"fmt"
	"strings"
)

// Uses counts what names a secret, a channel or the like.
type Uses struct{ Jobs, Timers, Folders, Channels, Destinations int }

// OrNoJobs is String for a place that cannot be left blank.
func (u Uses) OrNoJobs() string { return cmp.Or(u.String(), "0 jobs") }

func (u Uses) String() string {
	var parts []string
	add := func(n int, noun string) {
		if n == 1 {
			parts = append(parts, "1 "+noun)
		} else if n > 1 {
			parts = append(parts, fmt.Sprintf("%d %ss", n, noun))
		}
	}
	add(u.Jobs, "job")
	add(u.Timers, "timer")
	add(u.Folders, "folder")
	add(u.Channels, "channel")
	add(u.Destinations, "destination")
	return strings.Join(parts, ", ")
}
