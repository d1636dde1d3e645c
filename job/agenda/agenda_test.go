package agenda

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAnAgendaAgreesWithAMap(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	a, model := New[int64](), map[int64]int64{}
	for step := range 20_000 {
		id, second := dice.Int64N(400)-200, 1+dice.Int64N(40)
		switch dice.IntN(8) {
		case 0, 1:
			a.Remove(id)
			delete(model, id)
		case 2:
			earliest, want := int64(math.MaxInt64), []int64(nil)
			for _, due := range model {
				earliest = min(earliest, due)
			}
			for _, id := range slices.Sorted(maps.Keys(model)) {
				if model[id] == earliest && earliest <= second && len(want) < 3 {
					want = append(want, id)
					delete(model, id)
				}
			}
			if at, got := a.Take(second, 3); !slices.Equal(got, want) || len(got) > 0 && at != earliest {
				t.Fatalf("step %d took %v at %d, want %v at %d", step, got, at, want, earliest)
			}
		default:
			a.Put(id, second)
			model[id] = second
		}
		want := maps.Clone(model)
		maps.DeleteFunc(want, func(_, due int64) bool { return due <= second-10 || due > second })
		if got := maps.Collect(a.Between(second-10, second)); !maps.Equal(got, want) {
			t.Fatalf("step %d: up to %d it has %v, want %v", step, second, got, want)
		}
	}
	for id := range model {
		a.Remove(id)
	}
	if _, ok := a.First(); ok || !a.Empty() {
		t.Error("something is left of an emptied agenda")
	}
}

func TestAFarTimeStaysFar(t *testing.T) {
	a := New[int64]()
	a.Put(1, Last+5)
	if second, ok := a.First(); !ok || second != Last {
		t.Errorf("it is due at %d, %v", second, ok)
	}
}
