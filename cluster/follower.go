package cluster

import (
	"sync"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/job"
)

// follower is what the leader knows of another node, within one term.
type follower struct {
	id job.NodeID
	// news wakes the goroutine that tells it of commits, and hurry cuts that goroutine's delay short.
	news, hurry chan struct{}

	mu sync.Mutex
	followerHealth
	// match is how far its log is known to match the leader's, and how far it knows that to be committed.
	match logMatch
	// awaited is the highest index that a caller on it is waiting to see applied.
	awaited uint64
}

// followerHealth is what the leader judges a follower by.
type followerHealth struct {
	// answeredAt is when it last answered the leader's Raft, if hasAnswered. Before that it is when the
	// leader first looked at it, and so is heartbeatAt before the first heartbeat.
	answeredAt  moment
	hasAnswered bool
	heartbeatAt moment
	heartbeat   heartbeat // The latest, or zero.

	// A follower of a busy cluster is always a few entries behind, so its lag is measured in time. Each
	// time it reports having applied lagTarget, the target moves up to what the leader has applied by
	// then. caughtUpAt is the last such time, on the awake clock.
	lagTarget  uint64
	caughtUpAt time.Duration
}

// behind reports whether, as of its last heartbeat, it had been chasing its target for too long.
func (h followerHealth) behind() bool { return h.heartbeatAt.awake-h.caughtUpAt > maxLag }

func newFollower(id job.NodeID, now moment) *follower {
	return &follower{
		id: id, news: make(chan struct{}, 1), hurry: make(chan struct{}, 1),
		followerHealth: followerHealth{answeredAt: now, heartbeatAt: now, caughtUpAt: now.awake},
	}
}

func (f *follower) health() followerHealth {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.followerHealth
}

// noteHeartbeat returns the health before and after the heartbeat.
func (f *follower) noteHeartbeat(h heartbeat, now moment, leaderApplied uint64) (before, after followerHealth) {
	f.mu.Lock()
	defer f.mu.Unlock()
	before = f.followerHealth
	f.heartbeat, f.heartbeatAt = h, now
	if h.Applied >= f.lagTarget {
		f.lagTarget, f.caughtUpAt = leaderApplied, now.awake
	}
	return before, f.followerHealth
}

// noteAnswer records an answer to an AppendEntries. m is what that proved, and zero if it was rejected.
func (f *follower) noteAnswer(now moment, m logMatch) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.answeredAt, f.hasAnswered = now, true
	f.match.commit = max(f.match.commit, m.commit)
	if m.index > f.match.index {
		f.match.index, f.match.term = m.index, m.term
		f.wake()
	}
}

// noteCommit records a commit, which a caller on the follower may be waiting for.
func (f *follower) noteCommit(index uint64, awaited bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if awaited {
		f.awaited = max(f.awaited, index)
	}
	f.wake()
}

func (f *follower) wake() {
	if f.awaited > f.match.commit && f.match.index >= f.awaited {
		wait.Nudge(f.hurry)
	}
	wait.Nudge(f.news)
}

// nextNotice says what to tell the follower, given the leader's commit index. It can be told only of
// entries that it holds. due is set if any of that is new to it, and urgent if a caller also waits for it.
func (f *follower) nextNotice(commitIndex uint64) (m logMatch, due, urgent bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m = logMatch{index: f.match.index, term: f.match.term, commit: min(commitIndex, f.match.index)}
	due = m.commit > f.match.commit
	return m, due, due && f.awaited > f.match.commit
}
