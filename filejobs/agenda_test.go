package filejobs

import (
	"math/rand/v2"
	"testing"

	"carillon/job"
)

func scriptsOn(t *testing.T, cron string) map[job.ID]*script {
	timetable, err := schedules{}.compile(cron, "UTC")
	must(t, err)
	return map[job.ID]*script{-1: {schedule: timetable}}
}

func plannedAt(a *agenda, clock ...int64) (planned []int64) {
	for _, now := range clock {
		for _, f := range a.advance(now) {
			planned = append(planned, f.planned)
		}
	}
	return planned
}

func TestRescansDoNotRestartALongInterval(t *testing.T) {
	a := newAgenda(900)
	var planned []int64
	for now := int64(901); now <= 1100; now++ {
		a.set(scriptsOn(t, "@every 90s"))
		planned = append(planned, plannedAt(a, now)...)
	}
	equal(t, "firings", planned, []int64{990, 1080})
}

func TestAgendaFollowsAnUnrulyClock(t *testing.T) {
	for name, c := range map[string]struct {
		cron           string
		clock, planned []int64
	}{
		"a pause makes nothing up":    {"* * * * * *", []int64{1001, 1010, 1011}, []int64{1001, 1010, 1011}},
		"slightly late still starts":  {"0 * * * * *", []int64{1019, 1040}, []int64{1020}},
		"long overdue is dropped":     {"0 * * * * *", []int64{1019, 1070, 1080}, []int64{1080}},
		"a step back repeats nothing": {"* * * * * *", []int64{1001, 1002, 1000, 1001, 1002, 1003}, []int64{1001, 1002, 1003}},
		"a jump ahead is no silence":  {"* * * * * *", []int64{1001, 9e6, 1002, 1003}, []int64{1001, 9e6, 1003}},
	} {
		a := newAgenda(1000)
		a.set(scriptsOn(t, c.cron))
		equal(t, name, plannedAt(a, c.clock...), c.planned)
	}
}

func TestNoClockFiresATimeTwiceOrEarly(t *testing.T) {
	for seed := range uint64(50) {
		random, now := rand.New(rand.NewPCG(seed, 0)), int64(100_000)
		a, fired := newAgenda(now), map[int64]bool{}
		for range 300 {
			switch now++; random.IntN(10) {
			case 0:
				now += random.Int64N(200) - 100
			case 1:
				a.set(scriptsOn(t, "*/2 * * * * *"))
			}
			for _, planned := range plannedAt(a, now) {
				if fired[planned] || planned > now || planned < now-maxLateness {
					t.Fatalf("seed %d: %d fired at %d; again: %v", seed, planned, now, fired[planned])
				}
				fired[planned] = true
			}
		}
		equal(t, "something fired", len(fired) > 0, true)
	}
}
