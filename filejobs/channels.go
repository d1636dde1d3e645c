package filejobs

import (
	"slices"
	"strings"

	"carillon/job"
)

// setChannels takes the names on a "channels" line. A mistake in it must not stop the job, and leaves its alerts
// with the usual channels.
func (f *File) setChannels(value string) {
	names := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.ReplaceAll(value, ",", " "))))
	if err := job.CheckChannelNames(names); err != nil {
		f.warn("Parameter 'channels' is ignored, and alerts go to the usual channels: %s", job.AsError(err).Message)
		names = nil
	}
	f.Channels = names
}
