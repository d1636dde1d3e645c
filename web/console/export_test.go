package console

import (
	"maps"
	"slices"
)

// Routes lists the patterns of all that needs a session.
func Routes() []string { return slices.Sorted(maps.Keys(routes())) }

// OpenRoutes lists the others.
func OpenRoutes() []string { return slices.Sorted(maps.Keys(openRoutes())) }
