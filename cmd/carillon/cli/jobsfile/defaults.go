package jobsfile

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"carillon/job"
)

// ownKeys tell one job from another, and so have no place in [defaults].
var ownKeys = []string{"name", "renamed_from", "set", "ping_id"}

// rivals are keys that say one thing in different ways. A job that has one of them takes none from [defaults].
var rivals = [][]string{
	{"cron", "at", "minutes", "hours", "mdays", "months", "wdays", "period", "after"},
	{"folder", "folder_id"},
}

// jobKeys has the fields of tableType, by their keys.
var jobKeys = func() map[string]reflect.StructField {
	keys := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(tableType) {
		keys[field.Tag.Get("toml")] = field
	}
	return keys
}()

// table is one [[job]], or [defaults], as a tableType.
type table struct{ reflect.Value }

func (t table) key(name string) reflect.Value { return t.FieldByIndex(jobKeys[name].Index) }
func (t table) has(name string) bool          { return !t.key(name).IsZero() }
func (t table) entry() *entry                 { return t.Field(len(plainKeys)).Addr().Interface().(*entry) }

// defaults is a file's [defaults].
type defaults struct {
	table
	given []givenDefault
}

type givenDefault struct {
	key     string
	setting *job.Setting
	rivals  []string // With the key itself.
}

func defaultsOf(t table) defaults {
	d := defaults{table: t}
	add := func(key string, s *job.Setting) {
		if key == "" || !t.has(key) {
			return
		}
		given := givenDefault{key, s, []string{key}}
		if i := slices.IndexFunc(rivals, func(keys []string) bool { return slices.Contains(keys, key) }); i >= 0 {
			given.rivals = rivals[i]
		}
		d.given = append(d.given, given)
	}
	for _, s := range job.Settings {
		add(s.Key, s)
	}
	add("folder_id", job.SettingOf("folderId"))
	return d
}

// fillIn gives a job the defaults that it has no key of its own for, unless they would mean nothing to it.
func (d defaults) fillIn(own table) {
	if len(d.given) == 0 {
		return
	}
	// source is the table whose value counts for a key.
	source := func(key string, rivals ...string) table {
		if own.has(key) || slices.ContainsFunc(rivals, own.has) {
			return own
		}
		return d.table
	}
	var j job.Job
	_ = source("kind").store(&j, "kind") // A wrong one is reported as the whole job is read.
	kind := j.Kind()
	_ = source("after", rivals[0]...).store(&j, "after")
	step, periodic := kind != job.CheckIn && j.IsStep(), kind == job.CheckIn && source("period", rivals[0]...).has("period")

	idle := map[string]bool{"spread": step, "expires": step || periodic, "after_when": !step}
	taken := slices.DeleteFunc(slices.Clone(d.given), func(given givenDefault) bool {
		return idle[given.key] || !given.setting.Suits(kind) || given.key != "headers" && slices.ContainsFunc(given.rivals, own.has)
	})
	for _, given := range taken {
		if given.key == "headers" {
			own.entry().Headers = mergedHeaders(d.entry().Headers, own.entry().Headers)
		} else {
			own.key(given.key).Set(d.key(given.key))
		}
	}
}

// mergedHeaders goes by name, in any case. A job that has an empty table of headers takes none of the usual ones.
func mergedHeaders(usual, own map[string]string) map[string]string {
	if own != nil && len(own) == 0 {
		return own
	}
	merged := maps.Clone(usual)
	for name := range own {
		maps.DeleteFunc(merged, func(other, _ string) bool { return strings.EqualFold(other, name) })
	}
	maps.Copy(merged, own)
	return merged
}
