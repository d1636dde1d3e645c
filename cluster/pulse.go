package cluster

import (
	"context"
	"time"

	"carillon/fsm"
	"carillon/job"
)

const (
	pulseEvery = 400 * time.Millisecond
	// maxClockOffset stays below fsm.ClaimReach, past which a node's claims would be refused.
	maxClockOffset = 400 * time.Millisecond
	// maxLag is how long a member may take to apply what the leader has, and still get shards.
	maxLag = 8 * time.Second
)

// pulse is a follower's regular word to the leader. It takes the path that claims take, which Raft's
// heartbeats, going the other way, do not test.
type pulse struct {
	Node job.NodeID `cbor:"1,keyasint,omitzero"`
	// Process is set once the follower has applied that process's Hello.
	Process  fsm.ProcessID `cbor:"2,keyasint,omitzero"`
	Applied  uint64        `cbor:"3,keyasint,omitzero"`
	Clock    clockReading  `cbor:"4,keyasint,omitzero"`
	DiskFull bool          `cbor:"5,keyasint,omitzero"`
}

type pulseAnswer struct {
	Leading bool  `cbor:"1,keyasint,omitzero"`
	Now     int64 `cbor:"2,keyasint,omitzero"` // Unix microseconds.
	Behind  bool  `cbor:"3,keyasint,omitzero"`
}

const pulseMethod Method[pulse, pulseAnswer] = "cluster.pulse"

// standing is how a follower stands with its leader.
type standing struct {
	contact  moment // The leader's last message.
	accepted moment // Its last answer to a pulse.
	denials  int    // Answers in a row in which it said that it does not lead.
	behind   bool
	clock    clockReading
}

func (r *reign) standingNow() standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.standing
}

func (r *reign) noteContact(at time.Time, now moment) standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at.After(r.standing.contact.real) {
		r.standing.contact = moment{at, now.awake}
	}
	return r.standing
}

func (n *Node) sendPulses(c *core, r *reign) {
	for r.leader != n.id {
		changed, before := n.changed.next(), r.standingNow()
		p := pulse{Node: n.id, Applied: n.applied.Load(), Clock: before.clock, DiskFull: c.store.problem() != ""}
		if n.introduced.Load() {
			p.Process = n.process
		}
		ctx, cancel := context.WithTimeout(r.ctx, backstop)
		wall, sent := n.config.Now(), time.Now()
		answer, err := pulseMethod.call(ctx, n, r.leader, p)
		took := time.Since(sent)
		cancel()
		if job.Is(err, job.CodeForbidden) {
			n.fail(err)
		}
		wait := tick
		if err == nil {
			after := r.noteAnswer(answer, n.lookout.now(), wall.Sub(time.UnixMicro(answer.Now)), took)
			if after.behind != before.behind || after.clock.Verdict != before.clock.Verdict {
				n.changed.fire()
			}
			if answer.Leading && !after.clock.doubted {
				wait = pulseEvery
			}
		}
		if !pause(r.ctx, wait, changed) {
			return
		}
	}
}

func (r *reign) noteAnswer(answer pulseAnswer, now moment, ahead, took time.Duration) standing {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.standing
	if answer.Leading {
		s.accepted, s.denials, s.behind = now, 0, answer.Behind
		s.clock.measure(ahead, ahead+took)
	} else {
		s.denials++
	}
	return *s
}

func (n *Node) takePulse(_ context.Context, p pulse) (pulseAnswer, error) {
	if n.wasRemoved(p.Node) {
		return pulseAnswer{}, errRemoved
	}
	r := n.currentReign()
	if r.leader != n.id {
		return pulseAnswer{}, nil
	}
	f, now := n.followerOf(r, p.Node), n.lookout.now()
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.Process != f.pulse.Process || p.Clock.Verdict != f.pulse.Clock.Verdict {
		nudge(n.dutyCalls)
	}
	f.pulse, f.pulsedAt = p, now
	if p.Applied >= f.goal {
		f.goal, f.caughtUp = n.applied.Load(), now.awake
	}
	return pulseAnswer{Leading: true, Now: n.config.Now().UnixMicro(), Behind: now.awake-f.caughtUp > maxLag}, nil
}

type clockVerdict uint8

const (
	clockUnknown clockVerdict = iota
	clockRight
	clockWrong
)

// clockReading is how far a node's clock is ahead of the leader's.
type clockReading struct {
	Offset  time.Duration `cbor:"1,keyasint,omitzero"`
	Verdict clockVerdict  `cbor:"2,keyasint,omitzero"`
	doubted bool
}

// measure takes in that the offset lies between low and high. A slow round trip only widens that span,
// and a span that straddles the limit changes nothing, so load cannot make a clock look wrong. It takes
// two bad spans in a row, in case the clocks were being set during one.
func (c *clockReading) measure(low, high time.Duration) {
	const margin = maxClockOffset / 10
	switch {
	case low > maxClockOffset || high < -maxClockOffset:
		if c.doubted || c.Verdict == clockWrong {
			c.Verdict, c.doubted = clockWrong, false
		} else {
			c.doubted = true
		}
	case low > margin-maxClockOffset && high < maxClockOffset-margin:
		c.Verdict, c.doubted = clockRight, false
	case c.Verdict == clockUnknown && high-low < margin:
		c.Verdict = clockRight
	case high-low >= margin:
		return
	}
	c.Offset = low + (high-low)/2
}
