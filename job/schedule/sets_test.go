package schedule

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func set(values ...int) (s Set) {
	for _, value := range values {
		s |= 1 << (value + 1)
	}
	return s
}

func TestNewSet(t *testing.T) {
	s, err := NewSet("minutes", []int8{59, -1, 5, 5})
	if err != nil || !slices.Equal(s.Values(), []int{-1, 5, 59}) {
		t.Errorf("got %v, %v", s.Values(), err)
	}
	if Set(0).Values() == nil {
		t.Error("the empty set's values are nil")
	}
	for field, value := range map[string]int64{
		"minutes": 1 << 32, "hours": 24, "mdays": 0, "months": -2, "wdays": 7, "seconds": 1,
	} {
		if _, err := NewSet(field, []int64{value}); err == nil || !strings.HasPrefix(err.Error(), field+": ") {
			t.Errorf("%s %d: got %v", field, value, err)
		}
	}
}

func TestSetsFireLikeCronText(t *testing.T) {
	midnight, start := set(0), utc("2025-01-01 00:00:00")
	for text, sets := range map[string]Sets{
		"* * * * *":  {set(-1, 5), Any, Any, Any, Any},
		"0 0 13 * *": {midnight, midnight, set(13), Any, Any},
		"0 0 * * 5":  {midnight, midnight, set(-1, 13), Any, set(5)},
		"0 0 13 2 5": {midnight, midnight, set(13), set(2), set(5)},
	} {
		s := mustCompile(t, Spec{Sets: sets, Zone: "UTC"})
		if !slices.Equal(upcoming(s, start, 50), upcoming(mustCompile(t, inUTC(text)), start, 50)) {
			t.Errorf("%+v differs from %q", sets, text)
		}
		if s.Sets() != sets {
			t.Errorf("%+v came back as %+v", sets, s.Sets())
		}
	}
	for _, sets := range []Sets{
		{0, Any, Any, Any, Any}, {Any, 0, Any, Any, Any}, {Any, Any, 0, Any, set(1)}, {Any, Any, Any, 0, Any},
		{Any, Any, set(1), Any, 0}, {Any, Any, set(30), set(2), Any},
	} {
		if s := mustCompile(t, Spec{Sets: sets, Zone: "UTC"}); upcoming(s, start, 1) != nil || s.Load(start) != 0 {
			t.Errorf("%+v fires or has a load", sets)
		}
	}
}

func TestNearestSets(t *testing.T) {
	zero := set(0)
	for spec, want := range map[Spec]Sets{
		inUTC("*/10 0-59 * * * *"):   {Any, Any, Any, Any, Any},
		inUTC("0 0 13 * 5,7"):        {zero, zero, set(13), Any, set(0, 5)},
		inUTC("0 0 1-31 * MON"):      {zero, zero, Any, Any, Any},
		inUTC("0 0 */2 * MON"):       {zero, zero, Any, Any, set(1)},
		inUTC("0 0 L 2,4 *"):         {zero, zero, set(28, 29, 30), set(2, 4), Any},
		inUTC("0 0 * * 1#2,5L"):      {zero, zero, Any, Any, set(1, 5)},
		inUTC("@every 5s"):           {Any, Any, Any, Any, Any},
		inUTC("@every 20m"):          {set(0, 20, 40), Any, Any, Any, Any},
		inUTC("@every 12h"):          {zero, set(0, 12), Any, Any, Any},
		{At: 60, Zone: "Asia/Tokyo"}: {set(1), set(9), set(1), set(1), Any},
	} {
		if got := mustCompile(t, spec).Sets(); got != want {
			t.Errorf("%+v: got %+v, want %+v", spec, got, want)
		}
		if got := spec.WithSets(want); got != spec {
			t.Errorf("saving %+v unchanged gave %+v", spec, got)
		}
		want.Minutes = set(7)
		if got := spec.WithSets(want); got != (Spec{Sets: want, Zone: spec.Zone}) {
			t.Errorf("editing %+v gave %+v", spec, got)
		}
	}
}

func TestLoad(t *testing.T) {
	now := utc("2025-01-01 12:00:00")
	days := func(mdays, wdays Set) Spec { return Spec{Zone: "UTC", Sets: Sets{Any, Any, mdays, Any, wdays}} }
	for spec, want := range map[Spec]float64{
		days(Any, Any):                         1,
		days(set(1, 15), Any):                  0.064516,
		days(Any, set(1)):                      0.142857,
		days(set(1), set(1)):                   0.175115,
		days(set(1), set(0, 1, 2, 3, 4, 5, 6)): 1,
		inUTC("*/10 * * * * *"):                6,
		inUTC("* * L * 1#2"):                   2.0 / 31,
		inUTC("@every 2m"):                     0.5,
		{At: now - 1, Zone: "UTC"}:             0,
		{"* * * * *", 0, Sets{}, "Asia/Tokyo", 20250101205959}:       0,
		{"* * * * *", 0, Sets{}, "America/New_York", 20250101070000}: 1,
	} {
		s := mustCompile(t, spec)
		if got := s.Load(now); math.Abs(got-want) > 1e-9 {
			t.Errorf("%+v: got %v, want %v", spec, got, want)
		}
		if got := s.Expired(now); got != (spec.Zone == "Asia/Tokyo") {
			t.Errorf("%+v: Expired = %v", spec, got)
		}
	}
}
