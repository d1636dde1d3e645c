package fetcher

import (
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/time/rate"

	"carillon/job"
)

func TestALongAnswerIsReadToItsEnd(t *testing.T) {
	t.Parallel()
	const size = 16 << 20 // More than the sockets' buffers hold.
	written := make(chan error, 1)
	s := serve(t, func(s *server, conn net.Conn) {
		reply("HTTP/1.1 200 OK\r\n\r\n")(s, conn)
		_, err := conn.Write(make([]byte, size))
		written <- err
	})
	result, kept := newFetcher(t, Config{}).Do(t.Context(), standardTask(job.Job{URL: s.url}), Options{})
	wantResult(t, result, job.OK, job.Ran)
	if err := await(t, written); err != nil || !kept.Cut || kept.Received != size || len(kept.Headers)+len(kept.Body) != 64<<10 {
		t.Errorf("the server got %v; kept %d bytes of %d, cut %t", err, len(kept.Body), kept.Received, kept.Cut)
	}
}

// bomb is a short answer that unpacks to 64 GiB.
var bomb = sync.OnceValue(func() string {
	megabyte := packers["zstd"](strings.Repeat("x", 1<<20))
	return page("Content-Encoding: zstd, zstd", strings.Repeat(packers["zstd"](strings.Repeat(megabyte, 1<<10)), 64))
})

func TestEndlessWorkEndsAtTheTimeoutOrWhenCancelled(t *testing.T) {
	endless := func(s *server, conn net.Conn) {
		reply("HTTP/1.1 200 OK\r\n\r\n")(s, conn)
		for block, err := make([]byte, 64<<10), error(nil); err == nil; {
			_, err = conn.Write(block)
		}
	}
	for name, handle := range map[string]func(*server, net.Conn){"stream": endless, "bomb": stall(bomb())} {
		t.Run(name, func(t *testing.T) {
			f := newFetcher(t, Config{})
			f.budget.work.SetLimit(1 << 20)
			costly := func() int {
				f.budget.mu.Lock()
				defer f.budget.mu.Unlock()
				return len(f.budget.users)
			}
			j := job.Job{URL: serve(t, handle).url, Timeout: 1, Success: job.Success{BodyLacks: "Fatal"}}
			result, _ := f.Do(t.Context(), standardTask(j), Options{})
			wantResult(t, result, job.FailedTimeout, job.Ran)

			j.Timeout = 3600
			calls := f.Prepare([]job.Task{standardTask(j)})
			w := startAll(calls)
			eventually(t, "the answer draws on the budget", func() bool { return costly() == 1 })
			calls[0].Cancel()
			w.expect(t, 1, job.StatusUnknown, job.Cancelled)
			if costly() != 0 || len(f.budget.seats) != 0 {
				t.Errorf("%d users and %d seats are left in the budget", costly(), len(f.budget.seats))
			}
		})
	}
}

func TestUsersShareTheBudgetEqually(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const turns = 1000
		b, deadline := newBudget(), time.Now().Add(time.Second)
		b.work = rate.NewLimiter(turns*turnSize, turnSize)
		var running sync.WaitGroup
		efforts := make([]effort, 50)
		for i := range efforts {
			e := &efforts[i]
			*e = effort{budget: b, user: job.UserID(min(i, 1)), deadline: deadline}
			running.Go(func() {
				defer e.end()
				if err := e.spend(1 << 30); !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
			})
		}
		running.Wait()
		if got := efforts[0].granted / turnSize; got < turns*4/10 || got > turns*6/10 {
			t.Errorf("a user with one answer got %d of %d turns, beside one with 49", got, turns)
		}
	})
}

func TestOneUserCannotTakeEverySeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBudget()
		for i := range userSeats + 2 {
			e := &effort{budget: b, user: job.UserID(i / (userSeats + 1)), deadline: time.Now().Add(time.Second)}
			defer e.end()
			_, err := applyRules(strings.NewReader(packers["br"]("ok")), form{codings: []string{"br"}}, job.Success{BodyLacks: "bad"}, e)
			if errors.Is(err, errNoSeat) != (i == userSeats) {
				t.Errorf("answer %d got %v", i, err)
			}
		}
	})
}

// keeper is a Watcher that passes on what is to be saved.
type keeper chan *job.Response

func (keeper) Permit() bool { return true }

func (k keeper) Done(_ job.Result, response *job.Response) { k <- response }

func TestAFailureKeepsTheStartOfItsAnswerUnasked(t *testing.T) {
	text := numbered(5000)
	failed := func(header, body string) string { return strings.Replace(page(header, body), "200 OK", "500 Oops", 1) }
	for name, c := range map[string]struct {
		answer, reject, want string
		cut                  bool
	}{
		"success":     {answer: page("A: b", text)},
		"no answer":   {},
		"short":       {answer: failed("A: b", "why"), want: "why"},
		"long":        {answer: failed("A: b", text), want: text[:failureExcerpt], cut: true},
		"gzip":        {answer: failed("Content-Encoding: gzip", gzipped(text)), want: text[:failureExcerpt], cut: true},
		"br":          {answer: failed("Content-Encoding: br", packers["br"](text)), want: text[:failureExcerpt], cut: true},
		"zstd":        {answer: failed("Content-Encoding: zstd", packers["zstd"](text)), want: text[:failureExcerpt], cut: true},
		"broken rule": {answer: page("A: b", "bad"), reject: "bad", want: "bad"},
		"broken off":  {answer: okAnswer[:len(okAnswer)-1], want: "o"},
	} {
		t.Run(name, func(t *testing.T) {
			k, j := make(keeper, 1), job.Job{URL: serve(t, reply(c.answer)).url, Success: job.Success{BodyLacks: c.reject}}
			newFetcher(t, Config{}).Prepare([]job.Task{standardTask(j)})[0].Start(k)
			switch kept := await(t, k); {
			case (kept == nil) != (c.want == ""):
				t.Errorf("kept an answer: %t", kept != nil)
			case kept != nil && (string(kept.Body) != c.want || kept.Cut != c.cut || !strings.Contains(string(kept.Headers), "Content-Length")):
				t.Errorf("kept %q and %d bytes, cut %t: %.20q", kept.Headers, len(kept.Body), kept.Cut, kept.Body)
			}
		})
	}
}

func TestFailuresKeepABoundedAmount(t *testing.T) {
	a, now, id := newAllowance(), time.Now(), job.ID(0)
	kept := func(users ...job.UserID) (bytes int) {
		for _, user := range users {
			for range 10_000 {
				id++
				if a.allow(&job.Job{ID: id, User: user}, failureExcerpt, now) {
					bytes += failureExcerpt
				}
			}
		}
		return bytes
	}
	if one, other, rest := kept(1), kept(2), kept(3, 4, 5); one != userExcerptBurst || other != one || one+other+rest != nodeExcerptBurst {
		t.Errorf("one user kept %d bytes, another %d, and three more %d", one, other, rest)
	}
	now = now.Add(time.Second)
	if got := kept(1); got != userExcerptRate {
		t.Errorf("a second later the first kept %d bytes", got)
	}
}

func TestAJobThatKeepsFailingLeavesRoomForAnother(t *testing.T) {
	a, now, repeats := newAllowance(), time.Now(), 0
	for a.allow(&job.Job{ID: 1}, failureExcerpt, now) {
		repeats++
	}
	if repeats*failureExcerpt != userExcerptBurst/2 || !a.allow(&job.Job{ID: 2}, failureExcerpt, now) {
		t.Errorf("after %d answers of one job, the other's was not kept", repeats)
	}
}
