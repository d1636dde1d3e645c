package protocol

import (
	"context"
	"math"
	"reflect"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"
	"pgregory.net/rapid"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/protocol/chronos"
)

// overTheWire encodes and decodes a struct.
func overTheWire[T thrift.TStruct](in, out T) T {
	ctx := context.Background()
	return must(out, thrift.NewTDeserializer().Read(ctx, out, must(thrift.NewTSerializer().Write(ctx, in))))
}

// drawJob makes a job that Thrift can express in full.
func drawJob(t *rapid.T) job.Job {
	flag := func() bool { return rapid.Bool().Draw(t, "flag") }
	text := func() string { return rapid.String().Draw(t, "text") }
	number := func() int32 { return rapid.Int32().Draw(t, "number") }
	id := func() int64 { return rapid.Int64Min(1).Draw(t, "id") }
	set := func(field string, low, high int) schedule.Set {
		return must(schedule.NewSet(field, rapid.SliceOf(rapid.OneOf(rapid.Just(-1), rapid.IntRange(low, high))).Draw(t, field)))
	}
	j := newJob(job.UserID(id()), job.ID(id()))
	j.Group, j.Folder, j.Timeout = job.GroupID(id()), job.FolderID(number()), job.Seconds(number())
	j.Title, j.URL, j.Body = text(), text(), text()
	j.Enabled, j.SaveResponses, j.RedirectSuccess = flag(), flag(), flag()
	j.Type, j.Method = job.Type(rapid.IntRange(0, 1).Draw(t, "type")), job.Method(rapid.IntRange(0, 8).Draw(t, "method"))
	j.Auth = job.Auth{Enable: flag(), User: text(), Password: text()}
	j.Notify = job.Notify{
		OnFailure: flag(), OnSuccess: flag(), OnDisable: flag(), OnCertExpiry: flag(),
		FailureCount: number(), CertWarning: job.Seconds(number()),
	}
	for _, name := range rapid.SliceOfDistinct(rapid.String(), rapid.ID).Draw(t, "headers") {
		j.Headers = append(j.Headers, job.Header{Name: name, Value: text()})
	}
	j.Schedule = schedule.Spec{
		Zone:      rapid.SampledFrom([]string{"UTC", "Asia/Kolkata"}).Draw(t, "zone"),
		ExpiresAt: rapid.SampledFrom([]int64{0, 20991231235959}).Draw(t, "expiry"),
		Sets: schedule.Sets{
			Minutes: set("minutes", 0, 59), Hours: set("hours", 0, 23), MDays: set("mdays", 1, 31),
			Months: set("months", 1, 12), WDays: set("wdays", 0, 6),
		},
	}
	j.Tidy()
	return j
}

func TestAFullSaveReplacesAnyJob(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want, got := drawJob(t), drawJob(t)
		sent := overTheWire(jobDetails(&want, job.Health{}), &chronos.Job{})
		got.User, got.ID = identify(sent.Identifier)
		if err := apply(sent, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v\n got %+v\nwant %+v", err, got, want)
		}
	})
}

func TestSavingBackKeepsWhatThriftCannotExpress(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := drawJob(t)
		want.Schedule.Sets = schedule.Sets{}
		want.Schedule.Cron = rapid.SampledFrom([]string{"", "*/10 * * * * *", "0 9 * * MON#2", "@every 90s"}).Draw(t, "cron")
		if want.Schedule.Cron == "" {
			want.Schedule.At = rapid.Int64Range(1e9, 4e9).Draw(t, "at")
		}
		want.Headers = []job.Header{{Name: "A", Value: "1"}, {Name: "A", Value: "2"}}
		want.Name, want.Spread, want.Retry.Count, want.SkipOverlap, want.Notify.OnMissed = "n", 5, 2, true, true
		got := want
		if err := apply(overTheWire(jobDetails(&want, job.Health{}), &chronos.Job{}), &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%v\n got %+v\nwant %+v", err, got, want)
		}
	})
}

func TestValuesOutOfRangeAreNamed(t *testing.T) {
	for field, in := range map[string]*chronos.Job{
		"type":             {MetaData: &chronos.JobMetadata{Type: 256}},
		"requestMethod":    {Data: &chronos.JobData{RequestMethod: -256}},
		"schedule.minutes": {Schedule: &chronos.JobSchedule{Minutes: []int8{127}}},
		"schedule.mdays":   {Schedule: &chronos.JobSchedule{Mdays: []int8{0}}},
		"schedule.wdays":   {Schedule: &chronos.JobSchedule{Wdays: []int8{-2}}},
	} {
		if err := apply(in, new(job.New())); !job.Is(err, job.CodeInvalid) || job.AsError(err).Field != field {
			t.Errorf("%s: got %v", field, err)
		}
	}
}

func TestLogEntries(t *testing.T) {
	const planned = 4_102_531_199 // 2100-01-01 23:59:59 UTC.
	run := job.Run{ID: 1 << 52, Job: job.Ref{ID: 1 << 40}, User: 1 << 41, Planned: planned, Result: job.Result{
		Started: planned*1000 + 1500, URL: "https://a", Text: "OK", Status: job.OK, HTTPStatus: 200, CertExpiry: planned + 9,
		Stats: job.Stats{NameLookup: 1, Connect: 2, AppConnect: 3, PreTransfer: 4, StartTransfer: 5, Total: 6000},
	}}
	e := overTheWire(logEntry(run), &chronos.JobLogEntry{})
	if e.Mday != 1 || e.Month != 0 || e.Date != planned+1 || e.Duration != 6 || readRun(e) != run {
		t.Errorf("got %+v", e)
	}
	run.Stats.Total = 3600e6
	if e = logEntry(run); e.Stats.Total != math.MaxInt32 || e.Duration != 3600e3 {
		t.Errorf("an hour became %+v", e)
	}
	for want, r := range map[string]job.Run{
		"skipped":                   {Result: job.Result{Outcome: job.Skipped}},
		"missed (3 firings): no go": {Count: 3, Result: job.Result{Outcome: job.Missed, Text: "missed: no go"}},
		"unknown: its node died":    {Result: job.Result{Outcome: job.Unknown, Text: "its node died"}},
		"cancelled":                 {Result: job.Result{Outcome: job.Cancelled, Text: "cancelled", Status: job.FailedOther}},
	} {
		if e = logEntry(r); e.Status != chronos.JobStatus_UNKNOWN || e.StatusText != want || readRun(e).Outcome != r.Outcome {
			t.Errorf("got %+v, want %q", e, want)
		}
	}
}
