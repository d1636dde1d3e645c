package cli_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// The node is made up, since a real one would need minutes to bury a waiting run under a page of later firings.
func TestWaitFollowsARunThroughItsQueueAndAnOutage(t *testing.T) {
	const entry = `{"jobLogId":7,"datePlanned":100,"identifier":"1-1-0-7","outcome":"ran","status":1}`
	var looks atomic.Int32
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch path := strings.TrimPrefix(r.URL.Path, "/jobs/1"); {
		case path == "/run", path == "":
			fmt.Fprint(w, `{"jobLogId":7}`)
		case path == "/attempts":
			switch looks.Add(1) {
			case 1, 2:
				fmt.Fprint(w, `{"attempts":[{"jobLogId":7,"datePlanned":100,"waitingFor":"shop"}]}`)
			case 3:
				http.Error(w, `{"code":"unavailable","message":"no majority"}`, http.StatusServiceUnavailable)
			case 4, 5, 6: // The client repeats a call once by itself.
				panic(http.ErrAbortHandler)
			default:
				fmt.Fprint(w, `{"attempts":[]}`)
			}
		case path == "/history/1-1-0-7":
			fmt.Fprint(w, `{"jobHistoryDetails":`+entry+`}`)
		case r.URL.Query().Get("before") == "older":
			fmt.Fprint(w, `{"history":[`+entry+`]}`)
		default:
			fmt.Fprint(w, `{"history":[{"jobLogId":9,"datePlanned":900,"outcome":"skipped"}],"next":"older"}`)
		}
	}))
	defer node.Close()
	t.Setenv("CARILLON_KEY", "key")
	var notes, result strings.Builder
	run := newRoot("job", "run", "1", "--wait", "--json", "--addr", node.URL)
	run.SetOut(&result)
	run.SetErr(&notes)
	err := run.ExecuteContext(t.Context())
	if err != nil || !strings.Contains(result.String(), `"jobLogId": 7`) || notes.String() != "The run is waiting for shop.\nno majority\n" {
		t.Errorf("got %v, with the notes %q and the result %s", err, &notes, &result)
	}
}
