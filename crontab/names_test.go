package crontab

import (
	"slices"
	"strings"
	"testing"

	"carillon/job"
)

func TestNames(t *testing.T) {
	const (
		ping = "@daily curl -m9 https://a.test/secret\n"
		// first is what the first release called that line.
		first = "a-test-13b298fcce"
		tokyo = first + "-asia-tokyo"
	)
	for _, c := range []struct {
		text, zone string
		earlier    []Existing
		want       []string
		note       string
	}{
		{text: ping, zone: "Asia/Tokyo", want: []string{tokyo}},
		{text: "A=1\n" + ping + ping, zone: "Asia/Tokyo", want: []string{tokyo, tokyo + "-2"}},
		{text: ping, zone: "Etc/GMT+1", want: []string{first + "-etc-gmt-plus-1"}},
		{text: ping, zone: "Etc/GMT-1", want: []string{first + "-etc-gmt-1"}},
		{text: ping, zone: "Asia/Tokyo", earlier: []Existing{{tokyo, job.HTTP, "Asia/Tokyo", true}}, want: []string{tokyo}},
		{text: ping, zone: "UTC", earlier: []Existing{{tokyo, job.HTTP, "Asia/Tokyo", true}}, want: []string{first + "-utc"}, note: "same line in Asia/Tokyo"},
		{text: ping + ping, zone: "Asia/Tokyo", earlier: []Existing{{first, job.HTTP, "Asia/Tokyo", true}}, want: []string{first, tokyo}},
		{text: ping, zone: "Asia/Tokyo", earlier: []Existing{{first, job.HTTP, "UTC", false}}, want: []string{tokyo}},
		{text: "WGETRC=x\n" + ping, zone: "UTC", earlier: []Existing{{first, job.HTTP, "UTC", true}}, want: []string{""}, note: "both would fire"},
		{text: ping, zone: "UTC", earlier: []Existing{{"curl-13b298fcce", job.Script, "UTC", true}}, want: []string{""}, note: "the script curl-"},
	} {
		var names, notes []string
		for _, line := range Parse([]byte(c.text), Options{Zone: c.zone, Earlier: c.earlier}) {
			names, notes = append(names, line.name()), append(notes, line.Notes...)
		}
		if all := strings.Join(notes, "\n"); !slices.Equal(names, c.want) || !strings.Contains(all, c.note) || (all == "") != (c.note == "") {
			t.Errorf("%+v gave %q, with the notes %q", c, names, notes)
		}
	}
}
