package fetcher

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"carillon/job"
)

// Work on an answer is counted in bytes: those read, those unpacked, and those converted to UTF-8.
const (
	// freeWork is what any answer may take without waiting for a turn.
	freeWork = 256 << 10
	// workRate is what all answers together may take beyond that, each second and for each processor.
	workRate = 64 << 20
	turnSize = 64 << 10
	// workBurst lets an answer make up for a timer that woke it late.
	workBurst = 64 * turnSize
	// readCost is the least that a read counts for, since a stream of tiny packets is work too.
	readCost = 2 << 10

	// A brotli or zstd decoder may hold 16 MiB, so each needs a seat.
	nodeSeats = 16
	userSeats = 4
)

var errNoSeat = errors.New("the body was not checked in time: too many br or zstd answers are being unpacked")

// interrupted reports whether work ended because its time was up or its run was cancelled.
func interrupted(err error) bool { return isTimeout(err) || errors.Is(err, context.Canceled) }

// budget shares processor time and memory among costly answers, so that endless ones and
// compression bombs delay neither firings nor other users' answers.
type budget struct {
	work  *rate.Limiter
	seats semaphore

	mu    sync.Mutex
	users map[job.UserID]*userBudget // Those who have a costly answer now.
}

type userBudget struct {
	answers int
	// turn lets one of the user's answers at a time wait for work, so that users get equal shares.
	turn  semaphore
	seats semaphore
}

func newBudget() *budget {
	return &budget{
		work:  rate.NewLimiter(rate.Limit(workRate*runtime.GOMAXPROCS(0)), workBurst),
		seats: make(semaphore, nodeSeats),
		users: make(map[job.UserID]*userBudget),
	}
}

func (b *budget) join(user job.UserID) *userBudget {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.users[user] == nil {
		b.users[user] = &userBudget{turn: make(semaphore, 1), seats: make(semaphore, userSeats)}
	}
	b.users[user].answers++
	return b.users[user]
}

func (b *budget) leave(user job.UserID) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.users[user].answers--; b.users[user].answers == 0 {
		delete(b.users, user)
	}
}

// effort is one answer's draw on the budget. A short answer never touches anything shared.
type effort struct {
	budget   *budget
	user     job.UserID
	deadline time.Time
	call     *call // Cancelling it ends any wait. It may be nil.

	spent, granted int
	seated         bool

	// The rest is set once the answer turns out to be costly.
	own    *userBudget
	ctx    context.Context
	cancel context.CancelFunc
}

func (e *effort) begin() {
	if e.own != nil {
		return
	}
	e.own = e.budget.join(e.user)
	e.ctx, e.cancel = context.WithDeadline(context.Background(), e.deadline)
	// Closing the socket stops neither a wait nor a decoder, so they are interrupted as a dial is.
	if e.call != nil && !e.call.allowDial(e.cancel) {
		e.cancel()
	}
}

func (e *effort) end() {
	if e.own != nil {
		e.leaveSeat()
		e.cancel()
		e.budget.leave(e.user)
	}
}

// spend counts n bytes of work, and waits until the budget covers them.
func (e *effort) spend(n int) error {
	for e.spent += n; e.spent > freeWork+e.granted; e.granted += turnSize {
		e.begin()
		if !e.own.turn.take(e.ctx) {
			return e.ctx.Err()
		}
		err := e.budget.work.WaitN(e.ctx, turnSize)
		e.own.turn.release()
		if err != nil { // It gives up at once if the turn would come after the deadline.
			return cmp.Or(e.ctx.Err(), context.DeadlineExceeded)
		}
	}
	return nil
}

func (e *effort) takeSeat() error {
	e.begin()
	if e.own.seats.take(e.ctx) {
		if e.seated = e.budget.seats.take(e.ctx); e.seated {
			return nil
		}
		e.own.seats.release()
	}
	return errNoSeat
}

func (e *effort) leaveSeat() {
	if e.seated {
		e.seated = false
		e.budget.seats.release()
		e.own.seats.release()
	}
}

// semaphore admits as many holders as its capacity, in the order in which they came.
type semaphore chan struct{}

func (s semaphore) take(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) release() { <-s }
