package fsm

import (
	"math/rand/v2"
	"testing"
)

func TestALedgerStaysSmallAndForgetsNoGrant(t *testing.T) {
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ledger Ledger
		var granted []int64
		for range 60 {
			planned := 1 + random.Int64N(1000)
			if random.IntN(2) == 0 {
				ledger.Through = random.Int64N(1000) // Some were missed, or the clock came back.
			}
			ledger, granted = ledger.grant(planned), append(granted, planned)
			for _, old := range granted {
				if _, spent := ledger.SpentUntil(old); !spent || len(ledger.Spent) > maxSpans {
					t.Fatalf("seed %d: %v after granting %v", seed, ledger, granted)
				}
			}
		}
	}
}
