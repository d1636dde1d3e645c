package fetcher

import (
	"runtime/metrics"
	"sync"
	"time"
)

// A goroutine for every due call would cost a flood its memory, and overrun listen queues. A fixed
// pool would let slow targets delay everyone. So the pool grows only while work is waiting and the
// processors have nothing to run, which means that its workers are waiting for the network.
const (
	baseWorkers = 128 // Started on demand, and then kept for the sake of their grown stacks.
	growStep    = 64
	growEvery   = 2 * time.Millisecond
	// With busyQueue goroutines waiting for a processor, the pool grows by only a trickle.
	busyQueue   = 8
	trickleStep = 1
)

// pool is the state of a Fetcher's workers. It is guarded by Fetcher.mu.
type pool struct {
	ready fifo[*call] // Active calls, which need no new slot.
	ahead fifo[*call] // Calls that may now connect ahead.

	work, gone sync.Cond
	workers    int
	asleep     int
	growing    bool
	readyFirst bool
}

func (f *Fetcher) hasWork() bool {
	return f.pool.ready.len() > 0 || f.pool.ahead.len() > 0 || f.slots.hasTurn()
}

// wake gets one more worker going if there is work. That worker wakes the next.
func (f *Fetcher) wake() {
	switch p := &f.pool; {
	case !f.hasWork():
	case p.asleep > 0:
		p.asleep--
		p.work.Signal()
	case p.workers < baseWorkers:
		f.hire(1)
	case !p.growing:
		p.growing = true
		go f.grow()
	}
}

func (f *Fetcher) hire(n int) {
	f.pool.workers += n
	for range n {
		go f.work()
	}
}

func (f *Fetcher) work() {
	p := &f.pool
	f.mu.Lock()
	defer f.mu.Unlock()
	for {
		if c := f.next(); c != nil {
			f.wake()
			f.mu.Unlock()
			c.run()
			f.mu.Lock()
			continue
		}
		if f.closed || p.asleep >= baseWorkers {
			p.workers--
			p.gone.Broadcast()
			return
		}
		p.asleep++
		p.work.Wait()
	}
}

// next picks a call for a worker. Ready calls and due ones take turns, so that neither a mass of
// answers nor a mass of dials holds up the other. Connecting ahead comes last.
func (f *Fetcher) next() *call {
	p := &f.pool
	if p.readyFirst = !p.readyFirst; p.readyFirst && p.ready.len() > 0 {
		return p.ready.pop()
	}
	if c := f.slots.admit(); c != nil {
		c.setStage(active)
		return c
	}
	if p.ready.len() > 0 {
		return p.ready.pop()
	}
	for p.ahead.len() > 0 {
		if c := p.ahead.pop(); c.stage == idle && !c.due && !c.stopped() && f.slots.admitEarly(c) {
			c.setStage(active)
			return c
		}
	}
	return nil
}

// grow adds workers for as long as work is waiting.
func (f *Fetcher) grow() {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for ; ; time.Sleep(growEvery) {
		step := growStep
		if metrics.Read(runnable); runnable[0].Value.Uint64() >= busyQueue {
			step = trickleStep
		}
		f.mu.Lock()
		if !f.hasWork() {
			f.pool.growing = false
			f.pool.gone.Broadcast()
			f.mu.Unlock()
			return
		}
		f.hire(step)
		f.mu.Unlock()
	}
}

// stopWorkers waits for the workers of a closed Fetcher to finish what is left.
func (f *Fetcher) stopWorkers() {
	p := &f.pool
	f.mu.Lock()
	defer f.mu.Unlock()
	p.asleep = 0
	p.work.Broadcast()
	for p.workers > 0 || p.growing {
		p.gone.Wait()
	}
}

// fifo is a queue. Its zero value is empty.
type fifo[T any] struct{ items []T }

func (q *fifo[T]) len() int { return len(q.items) }

func (q *fifo[T]) push(item T) { q.items = append(q.items, item) }

func (q *fifo[T]) pop() T {
	item := q.items[0]
	clear(q.items[:1])
	q.items = q.items[1:]
	return item
}
