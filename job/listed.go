package job

import "slices"

// Listed is a job as an apply lists it.
type Listed struct {
	Job
	// RenamedFrom is the Key that the job may still have.
	RenamedFrom string
	// FolderTitle, in place of Folder, names a folder that is made if it is missing.
	FolderTitle string
	// KeepPause leaves the job switched off, if it is stored so.
	KeepPause bool
}

// CheckSet refuses what cannot be the name of a set. No name stands for the jobs that are in none.
func CheckSet(field, name string) error {
	if name == "" {
		return nil
	}
	if err := CheckThingName(name); err != nil {
		return Invalid(field, "%s", AsError(err).Message)
	}
	return nil
}

// Renamed returns a copy in which the job itself, and each that it waits for, has its name from newNames if it is there.
func (j *Job) Renamed(newNames map[string]string) *Job {
	renamed := *j
	renamed.After = slices.Clone(j.After)
	rename := func(name *string) {
		if to, ok := newNames[*name]; ok {
			*name = to
		}
	}
	rename(&renamed.Name)
	for i := range renamed.After {
		rename(&renamed.After[i])
	}
	return &renamed
}

// EqualButForPause is Equal for jobs of which either may have been paused or resumed.
func (j *Job) EqualButForPause(other *Job) bool {
	switched := *j
	switched.Enabled, switched.Pause = other.Enabled, other.Pause
	return switched.Equal(other)
}
