package api

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"carillon/job"
)

// wire is the shape of JobDetails in JSON: a struct with its fields, and one more for each row of
// job.Settings that those do not cover. As it is a real struct, encoding/json, patches, differences
// and the OpenAPI document treat both sorts of member alike.
var wire = newWireShape()

type wireShape struct {
	whole  reflect.Type
	mapped []int // The fields of JobDetails with which it begins, by index.
	own    []*ownMember
	names  map[reflect.Type]string // Of whole and the objects within it, since such types have no name in Go.
}

// ownMember is a member that follows from its row.
type ownMember struct {
	value job.Plain
	path  []string
	field reflect.StructField // Its Index leads to it from the whole.
	bind  func(field reflect.Value) boundMember
}

// boundMember is an ownMember in one wireValue.
type boundMember struct {
	show  func(from *job.Job)
	store func(to *job.Job) error
}

func newWireShape() *wireShape {
	w, details := &wireShape{names: map[reflect.Type]string{}}, reflect.TypeFor[JobDetails]()
	var fields []reflect.StructField
	for field := range details.Fields() {
		if memberName(field) != "-" {
			fields, w.mapped = append(fields, field), append(w.mapped, field.Index[0])
		}
	}
	for _, s := range job.Settings {
		if path := strings.Split(s.Member, "."); !hasMember(details, path[:1]) {
			w.own = append(w.own, ownMemberOf(s))
		} else if !hasMember(details, path) {
			panic("api: " + s.Member + " is in an object that is mapped by hand; map it there, or give it another member")
		}
	}
	w.whole = w.object("JobDetails", fields, w.own, nil)
	return w
}

func memberName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}

func hasMember(t reflect.Type, path []string) bool {
	return len(path) == 0 || slices.ContainsFunc(reflect.VisibleFields(t), func(field reflect.StructField) bool {
		return memberName(field) == path[0] && hasMember(field.Type, path[1:])
	})
}

// object makes the struct that is at the given index within the whole, from fields and then members.
func (w *wireShape) object(name string, fields []reflect.StructField, members []*ownMember, at []int) reflect.Type {
	depth := len(at)
	for _, m := range members {
		member := m.path[depth]
		field := reflect.StructField{Name: strings.ToUpper(member[:1]) + member[1:], Tag: reflect.StructTag(fmt.Sprintf("json:%q", member))}
		switch index := append(slices.Clip(at), len(fields)); {
		case len(m.path) == depth+1:
			m.field.Index = index
			field.Type, field.Tag = m.field.Type, field.Tag+" "+m.field.Tag
		case slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.Name == field.Name }):
			continue // The first member of this object has made it.
		default:
			within := slices.DeleteFunc(slices.Clone(members), func(other *ownMember) bool { return other.path[depth] != member })
			field.Type = w.object(field.Name, nil, within, index)
		}
		fields = append(fields, field)
	}
	t := reflect.StructOf(fields)
	w.names[t] = name
	return t
}

func ownMemberOf(s *job.Setting) *ownMember {
	switch v := s.Value.(type) {
	case *job.Choice:
		return typedMember(s, v, fmt.Sprintf("doc:%q enum:%q", s.Help, strings.Join(v.Names, ",")))
	case *job.Text:
		return typedMember(s, v, fmt.Sprintf("doc:%q", s.Help))
	case *job.Switch:
		return typedMember(s, v, fmt.Sprintf("doc:%q", s.Help))
	case *job.Number:
		return typedMember(s, v, fmt.Sprintf("doc:%q", s.Help))
	case *job.Span:
		return typedMember(s, v, fmt.Sprintf("doc:%q", s.Help+". In seconds"))
	case *job.Names:
		return typedMember(s, namesValue{v}, fmt.Sprintf("doc:%q", s.Help))
	}
	panic("api: " + s.Member + " is not plain, so it must be mapped by hand")
}

// Names is a setting that lists other things by name.
type Names []string

// UnmarshalJSONFrom replaces the list whole, unless it is given null.
func (n *Names) UnmarshalJSONFrom(from *jsontext.Decoder) error { return replace(from, (*[]string)(n)) }

// namesValue gives a list the type that it has in JSON.
type namesValue struct{ *job.Names }

func (v namesValue) Get(j *job.Job) Names             { return v.Names.Get(j) }
func (v namesValue) Set(j *job.Job, list Names) error { return v.Names.Set(j, list) }

func typedMember[T any](s *job.Setting, value job.Typed[T], tag string) *ownMember {
	return &ownMember{
		value: value, path: strings.Split(s.Member, "."),
		field: reflect.StructField{Type: reflect.TypeFor[T](), Tag: reflect.StructTag(tag)},
		bind: func(field reflect.Value) boundMember {
			held := field.Addr().Interface().(*T)
			return boundMember{
				show: func(from *job.Job) { *held = value.Get(from) },
				store: func(to *job.Job) error {
					if err := value.Set(to, *held); err != nil {
						return job.Invalid(s.Member, "%v", err)
					}
					return nil
				},
			}
		},
	}
}

// WireType is a struct with all the members of JobDetails, for a schema to be made from.
func WireType() reflect.Type { return wire.whole }

// WireName names WireType and the objects within it. It is empty for any other type.
func WireName(t reflect.Type) string { return wire.names[t] }

func copyOwn(to, from *job.Job) {
	for _, m := range wire.own {
		m.value.Copy(to, from)
	}
}

// wireValue is a value of WireType. Finding its members takes longer than filling them, so it is used again and again.
type wireValue struct {
	whole   reflect.Value
	mapped  []reflect.Value
	members []boundMember
	leaves  []leafValue
	changed leafList // Room for BriefPatch.
}

var wireValues = sync.Pool{New: func() any { return newWireValue() }}

func newWireValue() *wireValue { return newWireValueOf(wire.whole) }

// newWireValueOf takes a struct that begins with the fields of WireType.
func newWireValueOf(t reflect.Type) *wireValue {
	w := &wireValue{whole: reflect.New(t).Elem()}
	w.leaves = leavesIn(w.whole)
	for i := range wire.mapped {
		w.mapped = append(w.mapped, w.whole.Field(i))
	}
	for _, m := range wire.own {
		w.members = append(w.members, m.bind(w.whole.FieldByIndex(m.field.Index)))
	}
	return w
}

// show overwrites all of w with d.
func (w *wireValue) show(d *JobDetails) *wireValue {
	details := reflect.ValueOf(d).Elem()
	for to, from := range wire.mapped {
		w.mapped[to].Set(details.Field(from))
	}
	for _, m := range w.members {
		m.show(&d.Own)
	}
	return w
}

// store is the reverse of show.
func (w *wireValue) store(d *JobDetails) error {
	details := reflect.ValueOf(d).Elem()
	for from, to := range wire.mapped {
		details.Field(to).Set(w.mapped[from])
	}
	for _, m := range w.members {
		if err := m.store(&d.Own); err != nil {
			return err
		}
	}
	return nil
}

// MarshalJSONTo implements json.MarshalerTo.
func (d *JobDetails) MarshalJSONTo(to *jsontext.Encoder) error {
	w := wireValues.Get().(*wireValue)
	defer wireValues.Put(w)
	return json.MarshalEncode(to, w.show(d).whole.Addr().Interface())
}

// UnmarshalJSONFrom overwrites the members that are in the text.
func (d *JobDetails) UnmarshalJSONFrom(from *jsontext.Decoder) error {
	w := wireValues.Get().(*wireValue)
	defer wireValues.Put(w)
	if err := json.UnmarshalDecode(from, w.show(d).whole.Addr().Interface()); err != nil {
		return err
	}
	return w.store(d)
}

// MarshalJSON is MarshalJSONTo for encoding/json.
func (d JobDetails) MarshalJSON() ([]byte, error) { return json.Marshal(&d, Writing) }

// UnmarshalJSON is UnmarshalJSONFrom for encoding/json.
func (d *JobDetails) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, d, Reading) }
