package codec

import (
	"bytes"
	"testing"
)

type older struct {
	Name string `cbor:"1,keyasint,omitzero"`
}

type newer struct {
	Name  string          `cbor:"1,keyasint,omitzero"`
	Grace int             `cbor:"2,keyasint,omitzero" since:"2"`
	Table map[string]bool `cbor:"3,keyasint,omitempty" since:"3"`
}

func TestAnUnknownFieldIsAnError(t *testing.T) {
	var got []older
	if err := Decode(Encode([]newer{{Name: "a", Table: map[string]bool{}}}), &got); err != nil || got[0].Name != "a" {
		t.Errorf("with no newer field set: %v, %v", got, err)
	}
	data := Encode([]newer{{Name: "b", Grace: 1}})
	if Decode(data, &got) == nil || NewDecoder(bytes.NewReader(data)).Decode(&got) == nil {
		t.Error("a field was skipped")
	}
	if err := DecodeKnown(data, &got); err != nil || got[0].Name != "b" {
		t.Errorf("DecodeKnown gave %v, %v", got, err)
	}
}

func TestNeedsFindsTheNewestFieldThatIsSet(t *testing.T) {
	type holder struct {
		List    []newer        `cbor:"1,keyasint,omitzero"`
		Map     map[int]*newer `cbor:"2,keyasint,omitzero"`
		Skipped newer          `cbor:"-"`
	}
	for want, values := range map[int][]holder{
		1: {{}, {List: []newer{{Name: "a", Table: map[string]bool{}}}}, {Map: map[int]*newer{1: nil}}, {Skipped: newer{Grace: 1}}},
		2: {{List: []newer{{}, {Grace: 1}, {}}}, {Map: map[int]*newer{1: {Grace: 1}}}},
		3: {{List: []newer{{Grace: 1, Table: map[string]bool{"a": false}}}}},
	} {
		for _, value := range values {
			if got := Needs(&value); got != want {
				t.Errorf("%+v needs %d, want %d", value, got, want)
			}
		}
	}
}

type pair struct{ A, B int64 }

type grown struct {
	A, B int64
	C    string `since:"2"`
	D    bool   `since:"2"`
}

func TestATupleGrowsAtItsEnd(t *testing.T) {
	pairs, grownOnes := NewTuple[pair](), NewTuple[grown]()
	old := must(pairs.Encode(&pair{A: 1}))
	if want := Encode([]int{1, 0}); !bytes.Equal(old, want) || !bytes.Equal(must(grownOnes.Encode(&grown{A: 1})), want) {
		t.Errorf("a tuple with no newer field set is not the array %x", want)
	}
	for _, want := range []grown{{A: 1}, {C: "c"}, {B: -2, D: true}} {
		data, got := must(grownOnes.Encode(&want)), grown{C: "stale"}
		if err := grownOnes.Decode(data, &got); err != nil || got != want {
			t.Errorf("%+v came back as %+v, %v", want, got, err)
		}
		if err := pairs.Decode(data, new(pair)); (err == nil) != (Needs(want) == 1) {
			t.Errorf("the older reader says of %+v: %v", want, err)
		}
	}
	for _, bad := range [][]byte{Encode([]int{1}), Encode("ab"), Encode(older{"a"})} {
		if grownOnes.Decode(bad, new(grown)) == nil {
			t.Errorf("%x was read", bad)
		}
	}
}
