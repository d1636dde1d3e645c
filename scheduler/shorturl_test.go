package scheduler

import (
	"strings"
	"testing"

	"carillon/job"
)

func TestAResultLeavesWithAShortURL(t *testing.T) {
	long := "http://example.com/" + strings.Repeat("x", 4000)
	var c core
	c.finish(job.Run{Result: job.Result{URL: long}}, nil, false)
	if got := c.inbox.take().runs[0].URL; got != job.ShortURL(long) {
		t.Errorf("a URL of %d bytes would go into the log", len(got))
	}
}
