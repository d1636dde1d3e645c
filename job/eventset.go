package job

import (
	"slices"
	"strings"
)

// ChannelEvents are the events among which a channel can choose. It must not be changed.
var ChannelEvents = []Event{
	EventFailure, EventRecovery, EventDisabled, EventMissed, EventSlow, EventCertExpiry, EventFilesDiffer,
	EventMemberDown, EventMemberBack, EventHistoryDropped,
}

// EventSet has a bit for each event that a channel takes. The zero set takes all, also those of later releases.
type EventSet uint64

// EventsOf is the set of the given events.
func EventsOf(events ...Event) (set EventSet) {
	for _, e := range events {
		set |= 1 << e
	}
	return set
}

// Takes reports whether the event is let through.
func (s EventSet) Takes(e Event) bool { return s == 0 || s&EventsOf(e) != 0 }

// Names lists the chosen events. It is empty, and not nil, for the zero set.
func (s EventSet) Names() []string {
	list := []string{}
	for _, e := range ChannelEvents {
		if s&EventsOf(e) != 0 {
			list = append(list, e.String())
		}
	}
	return list
}

// ParseEvents is the inverse of Names. It also takes "all".
func ParseEvents(names []string) (set EventSet, _ error) {
	for _, name := range names {
		name = strings.ToLower(strings.TrimSpace(name))
		if name == "all" && len(names) == 1 {
			return 0, nil
		}
		i := slices.IndexFunc(ChannelEvents, func(e Event) bool { return e.String() == name })
		if i < 0 {
			return 0, Invalid("events", "%.40q is none of %s", name, strings.Join(EventsOf(ChannelEvents...).Names(), ", "))
		}
		set |= EventsOf(ChannelEvents[i])
	}
	return set, nil
}
