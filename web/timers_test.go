package web_test

import (
	"carillon/web/api"
	"carillon/web/client"
)

// awaitTimer waits for a timer's state, which is "gone" once it has deleted itself.
func (s *site) awaitTimer(c *client.Client, name, state string) (t api.Timer) {
	s.Helper()
	s.await(name+" to be "+state, func() bool {
		answer, err := c.Timer(s.Context(), name)
		t = answer.Timer
		return t.State == state || state == "gone" && client.Is(err, api.NotFound)
	})
	return t
}
