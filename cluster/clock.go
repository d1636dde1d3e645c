package cluster

import "time"

// maxClockOffset stays below fsm.ClaimReach, past which a node's claims would be refused.
const maxClockOffset = 400 * time.Millisecond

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
	// doubted is set after one bad measurement, until the next confirms or clears it.
	doubted bool
}

// measure records that the offset lies between low and high. A slow round trip only widens that span,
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
