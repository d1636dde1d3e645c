package job

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// untold are the fields that say which thing it is, or that nobody sets.
var untold = []string{"ID", "User", "Team", "Revision", "Hash", "Created", "Changed", "Key.Title", "Key.Maker", "AgentKey.Title", "Calendar.Name", "Secret.Name", "Destination.Name"}

// A field that its thing does not describe would be changed off the record.
func TestEveryFieldOfAThingShowsInItsDifferences(t *testing.T) {
	for _, thing := range []Described{&User{}, &Key{}, &AgentKey{}, &Membership{}, &Group{}, &Folder{}, &Calendar{}, &Secret{}, &Destination{}, &Channel{}} {
		blank := thing.Describe()
		var walk func(v reflect.Value, path string)
		walk = func(v reflect.Value, path string) {
			for field, value := range v.Fields() {
				switch name := path + "." + field.Name; {
				case slices.Contains(untold, field.Name) || slices.Contains(untold, name):
				case value.Kind() == reflect.Struct:
					walk(value, name)
				default:
					if setToSomething(value); len(Differences(blank, thing.Describe())) == 0 {
						t.Errorf("a change to %s is not described", name)
					}
					value.SetZero()
				}
			}
		}
		walk(reflect.ValueOf(thing).Elem(), reflect.TypeOf(thing).Elem().Name())
	}
}

func setToSomething(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString("x")
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Slice:
		v.Grow(1)
		v.SetLen(1)
		if v.Index(0).Kind() == reflect.String {
			v.Index(0).SetString("x")
		}
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestDifferencesHoldNoSecret(t *testing.T) {
	const x = "classified"
	for _, thing := range []Described{
		&Secret{Value: x}, &Channel{Kind: Webhook, Target: x, Template: x}, &Channel{Kind: PagerDuty, Target: x, Endpoint: x},
		&Destination{Proxy: x, OAuth2: OAuth2{x, x, x, []string{x}, x}, TLS: DestinationTLS{x, x, x}},
	} {
		if text := fmt.Sprint(Differences(Description{}, thing.Describe())); strings.Contains(text, x) || !strings.Contains(text, Hidden) {
			t.Errorf("%T: %s", thing, text)
		}
	}
	if got := Differences((&Secret{Value: "a"}).Describe(), (&Secret{Value: "b"}).Describe()); !slices.Equal(got, []Difference{{"value", Hidden, Hidden}}) {
		t.Errorf("a new value gives %v", got)
	}
}

func TestALongListShowsOnlyWhatDiffers(t *testing.T) {
	var before, after Calendar
	for day := range Day(3000) {
		before.Days, after.Days = append(before.Days, day), append(after.Days, day+1)
	}
	want := []Difference{{"days", "1970-01-01, and 2999 unchanged", "1978-03-20, and 2999 unchanged"}}
	if got := Differences(before.Describe(), after.Describe()); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
