package codectest

import (
	"strings"
	"testing"
)

type inner struct {
	Text string `cbor:"1,keyasint,omitzero"`
	Note string `cbor:"2,keyasint,omitzero"`
}

type outer struct {
	Items []inner `cbor:"1,keyasint,omitzero"`
	Draft bool    `cbor:"2,keyasint,omitzero" since:"99"`
}

func TestOnlyAdditionsPass(t *testing.T) {
	golden := describe([]Root{RootOf[outer]("outer")}).String()
	const note = "\t2 Note string\n"
	for name, c := range map[string]struct{ from, to, breach string }{
		"no change":               {"", "", ""},
		"a renamed type":          {"codectest.inner", "other.name", ""},
		"a renamed field":         {"Note", "Remark", ""},
		"a new field":             {note, note + "\t3 More int64 since 99\n", ""},
		"an unreleased change":    {"Draft bool", "Draft string", ""},
		"a forgotten version":     {note, note + "\t3 More int64\n", "is new"},
		"a field written at zero": {note, note + "\t3 More int64 since 99 always\n", "is new"},
		"a new root":              {"roots\n", "roots\n\tother - string\n", "is new"},
		"a removed field":         {note, "", "keep its number"},
		"swapped numbers":         {"\t1 Text string\n" + note, "\t2 Text string\n\t1 Note string\n", "keep its number"},
		"another type":            {"Note string", "Note int64", "keep its form"},
		"a list no more":          {"[]{", "{", "keep its form"},
	} {
		if !strings.Contains(golden, c.from) {
			t.Fatalf("%s: the schema lacks %q:\n%s", name, c.from, golden)
		}
		got := strings.Join(breaches(parse(golden), parse(strings.ReplaceAll(golden, c.from, c.to))), "; ")
		if (got == "") != (c.breach == "") || !strings.Contains(got, c.breach) {
			t.Errorf("%s gave %q, want %q", name, got, c.breach)
		}
	}
}
