package cli

import (
	"slices"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/web/api"
)

// warn passes on that a setting is not obeyed. It does so once, though a command may check before it stores.
func (s *session) warn(w api.Warning) {
	if slices.Contains(s.warned, w) {
		return
	}
	s.warned = append(s.warned, w)
	if flag := flagFor(s.cmd, w.Field); flag != "" {
		w.Field = "--" + flag
	} else {
		w.Field = jobsfile.KeyOf(w.Field)
	}
	s.note("Warning: %s.", w.String())
}
