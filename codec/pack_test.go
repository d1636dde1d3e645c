package codec

import (
	"math/rand"
	"reflect"
	"testing"
	"testing/quick"
)

type parcel struct {
	On     bool     `cbor:"1,keyasint,omitzero"`
	Count  int32    `cbor:"2,keyasint,omitzero"`
	Size   uint64   `cbor:"200,keyasint,omitzero"`
	Text   string   `cbor:"4,keyasint,omitzero"`
	Label  label    `cbor:"3,keyasint,omitzero"`
	Labels []label  `cbor:"5,keyasint,omitzero"`
	Words  []string `cbor:"6,keyasint,omitzero"`
	Extra  *label   `cbor:"7,keyasint,omitzero"`
	Flags  []bool   `cbor:"8,keyasint,omitzero"`
}

type label struct {
	Name   string
	Weight int8
}

var (
	usualParcel = parcel{On: true, Count: -1, Text: "UTC", Label: label{Weight: 3}}
	parcels     = NewPacker(usualParcel)
)

func TestPackedBytes(t *testing.T) {
	for want, edit := range map[string]func(*parcel){
		"\x00":                         func(*parcel) {},
		"\x01\x00":                     func(p *parcel) { p.On = false },
		"\x02\x00\xc8\x01\x07\x00":     func(p *parcel) { p.Count, p.Size = 0, 7 },
		"\x04\x00\x00":                 func(p *parcel) { p.Text = "" },
		"\x03\x01\x01a\x00\x00":        func(p *parcel) { p.Label.Name = "a" },
		"\x05\x02\x00\x02\x06\x00\x00": func(p *parcel) { p.Labels = []label{{}, {Weight: 3}} },
		"\x06\x00\x07\x00\x00":         func(p *parcel) { p.Words, p.Extra = []string{}, &label{} },
	} {
		p := usualParcel
		edit(&p)
		if got := string(parcels.Append(nil, &p)); got != want {
			t.Errorf("%+v is packed as %q, want %q", p, got, want)
		}
	}
}

func TestUnpackingGivesWhatWasPackedAndRefusesAPart(t *testing.T) {
	roundTrip := func(p parcel) bool {
		packed := string(parcels.Append(nil, &p))
		got := parcel{Words: []string{"left over"}}
		if rest, err := parcels.Unpack(packed+"next", &got); err != nil || rest != "next" || !reflect.DeepEqual(got, p) {
			return false
		}
		for cut := 0; cut < len(packed); cut += 1 + cut/8 {
			if _, err := parcels.Unpack(packed[:cut], &got); err == nil {
				return false
			}
		}
		return true
	}
	if err := quick.Check(roundTrip, &quick.Config{Rand: rand.New(rand.NewSource(1))}); err != nil {
		t.Error(err)
	}
}

func TestUnpackRefuses(t *testing.T) {
	for name, packed := range map[string]string{
		"an unknown field":   "\x09\x00\x00",
		"a field past all":   "\xff\x7f\x00\x00",
		"a number too large": "\x03\x02\x80\x02\x00\x00",
		"a list too long":    "\x05\xff\xff\xff\xff\x0f\x00",
	} {
		if _, err := parcels.Unpack(packed, new(parcel)); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func FuzzUnpack(f *testing.F) {
	f.Add("\x01\x03\x01\x01a\x00\x05\x02\x00\x02\x06\x00\x07\x00\x00")
	f.Fuzz(func(t *testing.T, packed string) {
		var first, second parcel
		if _, err := parcels.Unpack(packed, &first); err != nil {
			return
		}
		if _, err := parcels.Unpack(string(parcels.Append(nil, &first)), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}
