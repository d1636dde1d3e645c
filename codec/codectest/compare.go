package codectest

import (
	"fmt"
	"regexp"
	"slices"
)

var structName = regexp.MustCompile(`\{([^}]*)\}`)

// comparison walks two schemas from their roots. It goes by keys and not by names, so that types and
// fields may be renamed.
type comparison struct {
	old, now schema
	seen     map[[2]string]bool
	breaches []string
}

// breaches lists the ways in which now is not an addition to the released part of old.
func breaches(old, now schema) []string {
	c := comparison{old: old, now: now, seen: map[[2]string]bool{}}
	c.structs(rootsName, rootsName)
	return c.breaches
}

func (c *comparison) structs(oldName, name string) {
	if c.seen[[2]string{oldName, name}] {
		return
	}
	c.seen[[2]string{oldName, name}] = true
	breach := func(f field, what string) {
		c.breaches = append(c.breaches, fmt.Sprintf("field %s (%s) of %s %s", f.key, f.name, name, what))
	}
	released := slices.DeleteFunc(slices.Clone(c.old[oldName]), func(f field) bool { return f.since > Released })
	for _, old := range released {
		f, kept := withKey(c.now[name], old.key)
		moved := f.name != old.name && slices.ContainsFunc(c.now[name], func(other field) bool { return other.name == old.name })
		switch {
		case !kept || moved:
			breach(old, "is released, and must keep its number")
		case f.since != old.since || f.always != old.always || outline(f.shape) != outline(old.shape):
			breach(old, "is released, and must keep its form")
		default:
			inner := structName.FindAllStringSubmatch(f.shape, -1)
			for i, oldInner := range structName.FindAllStringSubmatch(old.shape, -1) {
				c.structs(oldInner[1], inner[i][1])
			}
		}
	}
	for _, f := range c.now[name] {
		if _, known := withKey(released, f.key); !known && (f.since <= Released || f.always) {
			breach(f, fmt.Sprintf(`is new, so it needs since:"%d" and must be left out while zero`, Released+1))
		}
	}
}

func withKey(fields []field, key string) (field, bool) {
	if i := slices.IndexFunc(fields, func(f field) bool { return f.key == key }); i >= 0 {
		return fields[i], true
	}
	return field{}, false
}

// outline is a shape without the names of its structs.
func outline(shape string) string { return structName.ReplaceAllString(shape, "{}") }
