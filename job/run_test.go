package job

import (
	"math"
	"testing"
)

func TestAVeryLongRunHasNoNegativeDuration(t *testing.T) {
	r := Result{Stats: Stats{Total: MaxGrace.Duration().Microseconds()}}
	if got := r.Millis(); got != math.MaxInt32 {
		t.Errorf("it took %d ms", got)
	}
}
