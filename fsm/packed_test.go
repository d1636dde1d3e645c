package fsm

import (
	"reflect"
	"testing"

	"carillon/codec"
	"carillon/job"
)

func TestClaimsAndReportsArePackedOnlyFromVersion2(t *testing.T) {
	for _, op := range []Op{
		Claim{Node: "a", Made: 5, Firings: []Firing{{Job: -3, Planned: 7, Missed: job.Stretch{Count: 2}}}, Resume: []Resume{{Run: 9}}},
		Report{Node: "a", Runs: []job.Run{{ID: 4, Result: job.Result{URL: "http://x/", Text: "\xff", Stats: job.Stats{Total: 8}}}, {}}},
	} {
		for version := 1; version <= 2; version++ {
			c := commandFor(op, version)
			if got, err := c.op(); err != nil || !reflect.DeepEqual(got, op) || c.Version != version || codec.IsBytes(c.Body) != (version == 2) {
				t.Errorf("under version %d, %+v is %+v, and comes back as %+v, %v", version, op, c, got, err)
			}
		}
		packed := op.(packable).pack()
		for _, damaged := range [][]byte{packed[:len(packed)-1], append(packed, 0)} {
			if _, err := (&Command{Kind: op.kind(), Body: codec.Encode(damaged)}).op(); err == nil {
				t.Errorf("%x was taken for a %T", damaged, op)
			}
		}
	}
}
