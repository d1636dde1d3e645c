package job

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Value is a setting's kind, its bounds and its field in Job. It is a *Text, *Switch, *Number, *Span,
// *Choice or *Names, all of which are Plain, or else it is special, and each interface handles it by hand.
type Value interface {
	// addresses has a pointer to each field of j that holds the value.
	addresses(j *Job) []reflect.Value
}

// Plain is a value that every interface can handle without knowing which setting it is.
type Plain interface {
	Value
	// Format spells the value for people, in a way that its flag reads unless it is a switch.
	Format(j *Job) string
	Same(a, b *Job) bool
	Copy(to, from *Job)
}

// Typed is a plain value as the REST API and the jobs file have it. T is string, bool, int32, Seconds or []string.
type Typed[T any] interface {
	Plain
	Get(j *Job) T
	// Set refuses only what the field cannot hold. Bounds are for Job.Validate.
	Set(j *Job, value T) error
}

// field leads to one field of a job.
type field[T comparable] func(*Job) *T

// In is the field itself.
func (f field[T]) In(j *Job) *T { return f(j) }

func (f field[T]) Get(j *Job) T              { return *f(j) }
func (f field[T]) Set(j *Job, value T) error { *f(j) = value; return nil }
func (f field[T]) Same(a, b *Job) bool       { return *f(a) == *f(b) }
func (f field[T]) Copy(to, from *Job)        { *f(to) = *f(from) }

func (f field[T]) addresses(j *Job) []reflect.Value { return []reflect.Value{reflect.ValueOf(f(j))} }

// Text is a string.
type Text struct {
	field[string]
	// Secret is set if all of it is hidden.
	Secret bool
	limit  int                // In characters. With 0, the rule alone decides.
	rule   func(string) error // Asked of text that is not empty. It may be nil.
	places finder             // Finds the values that may be secrets. It may be nil.
	// private is set if a viewer is not shown even what is around those values.
	private bool
}

func text(f field[string], limit int) *Text { return &Text{field: f, limit: limit} }

func secret(f field[string], limit int) *Text {
	return &Text{field: f, limit: limit, Secret: true, places: wholeText}
}

func (t *Text) checkedBy(rule func(string) error) *Text { t.rule = rule; return t }
func (t *Text) hiddenAt(places finder) *Text            { t.places = places; return t }
func (t *Text) keptPrivate() *Text                      { t.private = true; return t }

// Format implements Plain.
func (t *Text) Format(j *Job) string { return t.Get(j) }

func (t *Text) size(j *Job) int { return len(*t.field(j)) }

func (t *Text) check(j *Job, member string) (err error) {
	value := *t.field(j)
	if value != "" && t.limit > 0 {
		err = CheckText(member, value, t.limit)
	}
	if value != "" && t.rule != nil && err == nil {
		if err = t.rule(value); err != nil {
			err = Invalid(member, "%s", AsError(err).Message)
		}
	}
	return err
}

// Switch is on or off.
type Switch struct {
	field[bool]
	negated bool
}

func onOff(f field[bool]) *Switch { return &Switch{field: f} }

// onUnless is a switch whose field says that it is off. That is how one can be on in the jobs that
// were stored before it came.
func onUnless(f field[bool]) *Switch { return &Switch{field: f, negated: true} }

// Get implements Typed.
func (s *Switch) Get(j *Job) bool { return *s.field(j) != s.negated }

// Set implements Typed.
func (s *Switch) Set(j *Job, on bool) error { return s.field.Set(j, on != s.negated) }

// Format implements Plain.
func (s *Switch) Format(j *Job) string {
	if s.Get(j) {
		return "yes"
	}
	return "no"
}

type bounded[T ~int32] struct {
	field[T]
	low, high T
}

func (b *bounded[T]) check(j *Job, member string) error {
	return CheckRange(member, *b.field(j), b.low, b.high)
}

// Number is a whole number.
type Number struct{ bounded[int32] }

func number(f field[int32], low, high int32) *Number { return &Number{bounded[int32]{f, low, high}} }

// Format implements Plain.
func (n *Number) Format(j *Job) string { return strconv.Itoa(int(n.Get(j))) }

// Span is a length of time.
type Span struct{ bounded[Seconds] }

func span(f field[Seconds], low, high Seconds) *Span { return &Span{bounded[Seconds]{f, low, high}} }

// Format implements Plain.
func (s *Span) Format(j *Job) string { return s.Get(j).Brief() }

// Choice is one of a few names. What is stored is the name's index.
type Choice struct {
	Value
	Names    []string
	Index    func(*Job) uint8
	SetIndex func(*Job, uint8)
}

func choice[T ~uint8](f func(*Job) *T, names ...string) *Choice {
	return &Choice{
		Value: field[T](f), Names: names,
		Index:    func(j *Job) uint8 { return uint8(*f(j)) },
		SetIndex: func(j *Job, index uint8) { *f(j) = T(index) },
	}
}

// either is a choice of two that is stored as a bool.
func either(f field[bool], off, on string) *Choice {
	return &Choice{
		Value: f, Names: []string{off, on},
		Index: func(j *Job) uint8 {
			if *f(j) {
				return 1
			}
			return 0
		},
		SetIndex: func(j *Job, index uint8) { *f(j) = index > 0 },
	}
}

// Get implements Typed.
func (c *Choice) Get(j *Job) string { return nameOf(c.Names, c.Index(j)) }

// Set implements Typed.
func (c *Choice) Set(j *Job, name string) error {
	index, last := slices.Index(c.Names, name), len(c.Names)-1
	if index < 0 {
		return fmt.Errorf("is %.40q; it must be %s or %s", name, strings.Join(c.Names[:last], ", "), c.Names[last])
	}
	c.SetIndex(j, uint8(index))
	return nil
}

// Format implements Plain.
func (c *Choice) Format(j *Job) string { return c.Get(j) }

// Same implements Plain.
func (c *Choice) Same(a, b *Job) bool { return c.Index(a) == c.Index(b) }

// Copy implements Plain.
func (c *Choice) Copy(to, from *Job) { c.SetIndex(to, c.Index(from)) }

func (c *Choice) check(j *Job, member string) error {
	return CheckRange(member, int(c.Index(j)), 0, len(c.Names)-1)
}

// specialValue is a value that is not Plain. It leads to the fields that hold it.
type specialValue[T any] func(*Job) []*T

func special[T any](f func(*Job) *T) specialValue[T] {
	return func(j *Job) []*T { return []*T{f(j)} }
}

func (s specialValue[T]) addresses(j *Job) (pointers []reflect.Value) {
	for _, pointer := range s(j) {
		pointers = append(pointers, reflect.ValueOf(pointer))
	}
	return pointers
}
