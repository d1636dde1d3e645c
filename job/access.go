package job

import "slices"

// Access is what a request needs of its owner's things, as they stood at one moment. A nil one holds nothing.
type Access struct {
	// Destination is nil if the job names none, or one that does not exist.
	Destination *Destination
	// Secrets are those that the job or its destination names, as far as they exist.
	Secrets []*Secret
}

// Secret finds one of the secrets, or nil.
func (a *Access) Secret(name string) *Secret {
	if a != nil {
		if i := slices.IndexFunc(a.Secrets, func(s *Secret) bool { return s.Name == name }); i >= 0 {
			return a.Secrets[i]
		}
	}
	return nil
}

// Via is the destination, or nil.
func (a *Access) Via() *Destination {
	if a == nil {
		return nil
	}
	return a.Destination
}

// Revision is the newest among the things, so it changes whenever one of them does.
func (a *Access) Revision() (newest Revision) {
	if a == nil {
		return 0
	}
	if a.Destination != nil {
		newest = a.Destination.Revision
	}
	for _, s := range a.Secrets {
		newest = max(newest, s.Revision)
	}
	return newest
}
