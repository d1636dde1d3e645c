package cli

import (
	"net/http"
	"time"
)

// patient repeats a read that a node's --rate-limits turned away. One command may make many: it looks
// up each job that it is given, and polls for a result.
type patient struct{ http.RoundTripper }

func (p patient) RoundTrip(r *http.Request) (*http.Response, error) {
	const tries, pause = 8, 250 * time.Millisecond
	for try := 1; ; try++ {
		resp, err := p.RoundTripper.RoundTrip(r)
		if err != nil || r.Method != http.MethodGet || resp.StatusCode != http.StatusTooManyRequests || try == tries {
			return resp, err
		}
		resp.Body.Close()
		select {
		case <-time.After(pause):
		case <-r.Context().Done():
			return nil, r.Context().Err()
		}
	}
}
