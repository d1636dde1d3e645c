package fetcher

import "testing"

func TestAFewAnswersAreReadBeforeAnotherUsersMany(t *testing.T) {
	var ready readyCalls
	heavy := &share{held: manySlots + 1}
	for range heavy.held {
		ready.push(&call{slot: heavy})
	}
	light := &call{slot: &share{held: 1}}
	ready.push(light)
	if ready.pop() != light || ready.len() != heavy.held {
		t.Error("the lone call is not first, or others were lost")
	}
}

func TestCallsThatNeverGotToConnectAheadDoNotPileUp(t *testing.T) {
	var p pool
	for range 100 {
		c := &call{}
		p.book(c)
		c.due = true
	}
	if p.ahead.len() != 1 {
		t.Errorf("%d calls are kept", p.ahead.len())
	}
}
