package ics

import (
	"strings"
	"testing"
	"time"

	"carillon/job"
)

var in2027 = Options{From: time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC), To: time.Date(2029, 1, 1, 0, 0, 0, 0, time.UTC)}

// file makes a calendar of events, in which "|" ends a line.
func file(events ...string) string {
	text := "BEGIN:VCALENDAR|VERSION:2.0|"
	for _, e := range events {
		text += "BEGIN:VEVENT|" + e + "|END:VEVENT|"
	}
	return strings.ReplaceAll(text+"END:VCALENDAR|", "|", "\r\n")
}

func summary(text string) string {
	found, err := Read([]byte(text), in2027)
	c := job.Calendar{Name: "c", Days: found.Days, Spans: found.Spans}
	if err = job.First(err, c.Settle()); err != nil {
		return "refused: " + err.Error()
	}
	items := job.FormatDays(c.Days)
	for _, span := range c.Spans {
		items = append(items, span.Format(time.UTC))
	}
	if found.Cut {
		items = append(items, "and so on")
	}
	return strings.Join(append(items, found.Empty...), ", ")
}

const (
	christmas = "DTSTART;VALUE=DATE:20271225"
	weekly    = "UID:w|DTSTART;TZID=Europe/Berlin:20270321T230000|DURATION:PT1H|RRULE:FREQ=WEEKLY"
)

var meanings = []struct{ name, text, want string }{
	{"a day", file(christmas), "2027-12-25"},
	{"the end is left out", file(christmas + "|DTEND;VALUE=DATE:20271227"), "2027-12-25..2027-12-26"},
	{"a day that ends on itself", file("DTSTART:20271225|DTEND:20271225"), "2027-12-25"},
	{"a week", file(christmas + "|DURATION:P1W"), "2027-12-25..2027-12-31"},
	{"Outlook's day", file("DTSTART;TZID=Tokyo Standard Time:20271225T000000|DTEND;TZID=Tokyo Standard Time:20271226T000000|X-MICROSOFT-CDO-ALLDAYEVENT:TRUE"), "2027-12-25"},
	{"two zones", file("DTSTART;TZID=America/New_York:20270701T220000|DTEND:20270702T030000Z"), "2027-07-02 02:00Z .. 2027-07-02 03:00Z"},
	{"a Windows zone", file(`DTSTART;TZID="W. Europe Standard Time":20270701T220000|DURATION:PT90M`), "2027-07-01 20:00Z .. 2027-07-01 21:30Z"},
	{"a zone behind a path", file("DTSTART;TZID=/mozilla.org/20050126_1/Asia/Tokyo:20270701T090000|DURATION:PT1H"), "2027-07-01 00:00Z .. 2027-07-01 01:00Z"},
	{"the file's zone", strings.Replace(file("DTSTART:20270701T090000|DURATION:PT1H"), "VERSION:2.0", "X-WR-TIMEZONE:Asia/Tokyo", 1), "2027-07-01 00:00Z .. 2027-07-01 01:00Z"},
	{"a day of 23 hours", file("DTSTART;TZID=Europe/Berlin:20270327T120000|DURATION:P1D"), "2027-03-27 11:00Z .. 2027-03-28 10:00Z"},
	{"a skipped time", file("DTSTART;TZID=America/New_York:20270314T023000|DURATION:PT1M"), "2027-03-14 07:30Z .. 2027-03-14 07:31Z"},
	{"a repeated time", file("DTSTART;TZID=Europe/Berlin:20271031T023000|DURATION:PT1M"), "2027-10-31 00:30Z .. 2027-10-31 00:31Z"},
	{"no length", file("SUMMARY:Call|DTSTART:20270701T090000Z"), `"Call"`},
	{"yearly since 1601", file("DTSTART;VALUE=DATE:16011225|RRULE:FREQ=YEARLY"), "2027-12-25, 2028-12-25, and so on"},
	{"the fourth Thursday", file("DTSTART;VALUE=DATE:20201126|RRULE:FREQ=YEARLY;BYMONTH=11;BYDAY=4TH;UNTIL=20281123"), "2027-11-25, 2028-11-23"},
	{"a repeat that began before the range", file("DTSTART;VALUE=DATE:20251231|DURATION:P2D|RRULE:FREQ=YEARLY;COUNT=2"), "2026-12-31..2027-01-01"},
	{"listed dates", file(christmas + "|RDATE;VALUE=DATE:20300101,20310101|EXDATE;VALUE=DATE:20271225"), "2030-01-01, 2031-01-01"},
	{"weekly over a clock change", file(weekly + ";UNTIL=20270328T210000Z"), "2027-03-21 22:00Z .. 2027-03-21 23:00Z, 2027-03-28 21:00Z .. 2027-03-28 22:00Z"},
	{"exceptions in each form", file(weekly + ";COUNT=4|EXDATE:20270321T220000Z|EXDATE;TZID=Europe/Berlin:20270328T230000|EXDATE;VALUE=DATE:20270404"), "2027-04-11 21:00Z .. 2027-04-11 22:00Z"},
	{"a moved and a cancelled repeat", file(weekly+";COUNT=2",
		"UID:w|RECURRENCE-ID:20270321T220000Z|DTSTART:20270322T010000Z|DTEND:20270322T020000Z",
		"UID:w|RECURRENCE-ID;TZID=Europe/Berlin:20270328T230000|STATUS:CANCELLED"), "2027-03-22 01:00Z .. 2027-03-22 02:00Z"},
	{"a cancelled series", file(christmas, weekly+"|STATUS:CANCELLED", "UID:w|RECURRENCE-ID:20270321T220000Z|DTSTART:20270322T010000Z|DURATION:PT1H"), "2027-12-25"},
	{"a newer version", file("UID:a|SEQUENCE:2|DTSTART:20270102", "UID:a|DTSTART:20270101"), "2027-01-02"},
	{"one UID for all", file("UID:a|DTSTART:20270101", "UID:a|DTSTART:20270501", "UID:a|DTSTART:20270601|STATUS:CANCELLED"), "2027-01-01, 2027-05-01"},
	{"as an editor saves it", "\ufeff" + strings.ToLower(strings.ReplaceAll(file("DTSTART;VALUE=DATE:2027| 1225 "), "\r", "")) + "\n", "2027-12-25"},
}

func TestEventsAreReadAsTheyAreMeant(t *testing.T) {
	for _, c := range meanings {
		if got := summary(c.text); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

var refusals = map[string]string{
	"not an iCalendar file":    "<html>Please log in</html>",
	"does not end with":        strings.TrimSuffix(file(christmas), "END:VCALENDAR\r\n"),
	"no events":                file(),
	"only cancels":             strings.Replace(file(christmas), "VERSION:2.0", "METHOD:CANCEL", 1),
	`"Eve": it must have one`:  file("SUMMARY:Eve"),
	"neither a date":           file("DTSTART:2027-12-25"),
	"names no time zone":       file("DTSTART:20270701T090000|DURATION:PT1H"),
	"no IANA or Windows name":  file("DTSTART;TZID=Custom:20270701T090000|DURATION:PT1H"),
	"ends before it starts":    file(christmas + "|DTEND:20271224"),
	"DTEND has a time of day":  file(christmas + "|DTEND:20271225T120000Z"),
	"whole days":               file(christmas + "|DURATION:PT2H"),
	"is not a length":          file(christmas + "|DURATION:-P1D"),
	"more often than daily":    file(christmas + "|RRULE:FREQ=HOURLY;INTERVAL=24;BYHOUR=3"),
	"COUNT=0 is out of range":  file(christmas + "|RRULE:FREQ=DAILY;COUNT=0"),
	"BYDAY=+9MO is out of":     file(christmas + "|RRULE:FREQ=MONTHLY;BYDAY=9MO"),
	"beside a plain one":       file(christmas + "|RRULE:FREQ=MONTHLY;BYDAY=1MO,FR"),
	"RSCALE":                   file(christmas + "|RRULE:RSCALE=CHINESE;FREQ=YEARLY"),
	"EXRULE":                   file(christmas + "|EXRULE:FREQ=YEARLY"),
	"lists periods":            file(weekly + "|RDATE;VALUE=PERIOD:20270101T000000Z/PT1H"),
	"RECURRENCE-ID with RANGE": file(weekly, "UID:w|RECURRENCE-ID;RANGE=THISANDFUTURE:20270321T220000Z"),
	"limit of 4000 days":       file(christmas + "|DTEND:99990101"),
	"limit of 2000 spans":      file("DTSTART:20270101T010000Z|DURATION:PT1M|RRULE:FREQ=DAILY;BYHOUR=1,2,3"),
}

func TestWhatCannotBeReadIsRefusedWithTheReason(t *testing.T) {
	for want, text := range refusals {
		if got := summary(text); !strings.HasPrefix(got, "refused") || !strings.Contains(got, want) {
			t.Errorf("got %.200s, want a refusal with %q", got, want)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, c := range meanings {
		f.Add(c.text)
	}
	for _, text := range refusals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		found, err := Read([]byte(text), in2027)
		if len(found.Days) > job.MaxCalendarDays || len(found.Spans) > job.MaxCalendarSpans || err != nil && len(found.Days)+len(found.Spans) > 0 {
			t.Errorf("got %d days and %d spans, with %v", len(found.Days), len(found.Spans), err)
		}
	})
}
