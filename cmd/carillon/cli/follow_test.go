package cli_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"carillon/web/api"
)

func TestFollowPrintsEachFiringOnce(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(target))
	t.Cleanup(server.Close)
	addr, dataDir := startNode(t, t.TempDir())
	t.Setenv("CARILLON_ADDR", addr)
	t.Setenv("CARILLON_DATA_DIR", dataDir)
	add := newRoot("job", "add", server.URL, "--cron", "* * * * * *", "--name", "tick")
	add.SetOut(io.Discard)
	if err := add.ExecuteContext(t.Context()); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	in, out := io.Pipe()
	follow, ended := newRoot("job", "history", "tick", "--follow", "--json"), make(chan error, 1)
	follow.SetOut(out)
	go func() {
		ended <- follow.ExecuteContext(ctx)
		out.Close()
	}()
	seen := map[int64]bool{}
	for lines := json.NewDecoder(in); lines.More(); {
		var item api.HistoryItem
		if err := lines.Decode(&item); err != nil || seen[item.DatePlanned] {
			t.Errorf("got %+v again, or %v", item, err)
		}
		if seen[item.DatePlanned] = true; len(seen) == 3 {
			stop()
		}
	}
	if err := <-ended; err != nil || len(seen) < 3 {
		t.Errorf("ended with %v after %d entries", err, len(seen))
	}
}
