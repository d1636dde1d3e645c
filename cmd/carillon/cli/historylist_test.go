package cli

import (
	"strings"
	"testing"

	"carillon/web/api"
)

func TestNoAllClearOverAGap(t *testing.T) {
	page := api.History{Gaps: []string{"Some entries were deleted."}}
	if said := noEntries(api.HistoryQuery{Problems: true}, &page); !strings.Contains(said, "incomplete") {
		t.Errorf("got %q", said)
	}
}
