package console_test

import (
	"net/http"
	"strings"
	"testing"

	"carillon/job"
)

func TestTheRunPageShowsTheStartOfAFailureAndSaysThatItWasCut(t *testing.T) {
	t.Parallel()
	s := startSite(t)
	target := s.target(answering("First words" + strings.Repeat(".", 99_984) + "Fatal"))
	id := s.addJob(s.admin, "Long page", target, func(j *job.Job) { j.SaveResponses, j.Success.BodyLacks = false, "Fatal" })
	s.agentWith(s.AdminKey).get(s.run(s.admin, id)).
		expect(t, http.StatusOK, "First words", "Only the start of the answer was kept; 100000 bytes of its body arrived.")
}
