package api

// Things are what an apply and an export can hold besides jobs. Each is given whole, and an apply deletes none.
type Things struct {
	Destinations []Destination `json:"destinations,omitempty"`
	Calendars    []Calendar    `json:"calendars,omitempty"`
	Channels     []Channel     `json:"channels,omitempty" doc:"Each needs a name"`
	Folders      []Folder      `json:"folders,omitempty" doc:"They go by their titles"`
}

// Len counts them all.
func (t *Things) Len() int {
	return len(t.Destinations) + len(t.Calendars) + len(t.Channels) + len(t.Folders)
}

// ThingChange is one thing's part in an apply.
type ThingChange struct {
	Kind        string       `json:"kind" enum:"destination,calendar,channel,folder"`
	Action      string       `json:"action" enum:"create,update"`
	Name        string       `json:"name"`
	Differences []Difference `json:"differences,omitempty" doc:"Of an update"`
}

// DifferencesOf is Differences for one of the types in Things. shown has the same two with their secrets hidden.
func DifferencesOf[T any](pair, shown [2]T) []Difference {
	return memberDifferences(membersOf(&pair[0]), membersOf(&pair[1]), membersOf(&shown[0]), membersOf(&shown[1]))
}
