package console

import (
	"fmt"
	"math"
	"time"

	"carillon/history"
)

// chart is a bar chart over time. Its coordinates are percentages, so it fits any width without
// its text being scaled.
type chart struct {
	Title, Summary string
	Legend         []series
	Levels, Ticks  []mark
	Columns        []column
	Dense          bool // A bar is about one pixel wide.
}

// series is one kind of bar. Class is its style.
type series struct{ Class, Label string }

type mark struct{ At, Label string }

type column struct {
	X, Width, Tip string
	Bars          []bar
}

type bar struct{ Class, Y, Height string }

// sample is what a chart shows of one period: a value for each series, stacked from the bottom.
type sample struct {
	start  int64
	values []float64
	tip    string
}

// axis is some periods of equal length.
type axis struct {
	start   time.Time
	step    time.Duration
	periods int
	fill    float64 // How much of its period a bar covers.
	layout  string  // Names a period.
	// tick labels the period that starts at t, or gives "".
	tick func(t time.Time) string
}

func dayAxis(c clock) axis {
	const step, periods = 15 * time.Minute, 96
	return axis{c.now.Truncate(step).Add(-(periods - 1) * step), step, periods, 0.75, "Mon 15:04", func(t time.Time) string {
		if t.Minute() == 0 && t.Hour()%4 == 0 {
			return t.Format("15:04")
		}
		return ""
	}}
}

// yearAxis is in UTC, as history's daily sums are.
func yearAxis(c clock) axis {
	const periods = 366
	return axis{c.now.UTC().Truncate(day).Add(-(periods - 1) * day), day, periods, 1, "2 Jan 2006 UTC", func(t time.Time) string {
		if t.Day() == 1 && t.Month()%2 == 1 {
			return t.Format("Jan")
		}
		return ""
	}}
}

func share(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*fraction) }

// roundUp gives a top for a scale: a round number, at least n, whose half is whole.
func roundUp(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, top := range []float64{2, 4, 6, 8, 10} {
			if top*power >= n {
				return top * power
			}
		}
	}
}

// plot draws the samples. label writes a value on the scale.
func (c chart) plot(a axis, samples []sample, label func(float64) string) chart {
	var highest float64
	for _, s := range samples {
		var sum float64
		for _, value := range s.values {
			sum += value
		}
		highest = max(highest, sum)
	}
	top, width := roundUp(highest), 1/float64(a.periods)
	c.Dense = a.fill == 1
	c.Levels = []mark{{"0%", label(top)}, {"50%", label(top / 2)}, {"100%", "0"}}
	for i := range a.periods {
		if text := a.tick(a.start.Add(time.Duration(i) * a.step)); text != "" {
			c.Ticks = append(c.Ticks, mark{share(float64(i) * width), text})
		}
	}
	for _, s := range samples {
		t := time.Unix(s.start, 0).In(a.start.Location())
		i := math.Floor(float64(t.Sub(a.start)) / float64(a.step))
		if i < 0 || int(i) >= a.periods {
			continue
		}
		c.Columns = append(c.Columns, column{share(i * width), share(width * a.fill), t.Format(a.layout) + ": " + s.tip, c.stack(s.values, top)})
	}
	return c
}

// stack gives each value above 0 a height that can be seen: one failure among thousands matters.
func (c chart) stack(values []float64, top float64) (bars []bar) {
	const least = 0.02
	y := 1.0
	for i, value := range values {
		if value > 0 {
			height := max(value/top, least)
			y -= height
			bars = append(bars, bar{c.Legend[i].Class, share(y), share(height)})
		}
	}
	return bars
}

func wholeNumber(n float64) string {
	switch {
	case n >= 1e6:
		return fmt.Sprintf("%gM", n/1e6)
	case n >= 1e4:
		return fmt.Sprintf("%gk", n/1e3)
	}
	return count(int64(n))
}

func runsChart(a axis, periods []history.Period) chart {
	var samples []sample
	var sum history.Period
	tell := func(p history.Period) string {
		return fmt.Sprintf("%s succeeded, %s failed, %s not run", count(p.OK), count(p.Failed), count(p.NotRun))
	}
	for _, p := range periods {
		if p.OK+p.Failed+p.NotRun > 0 {
			samples = append(samples, sample{p.Start, []float64{float64(p.OK), float64(p.Failed), float64(p.NotRun)}, tell(p)})
			sum.OK, sum.Failed, sum.NotRun = sum.OK+p.OK, sum.Failed+p.Failed, sum.NotRun+p.NotRun
		}
	}
	legend := []series{{"good", "Succeeded"}, {"bad", "Failed"}, {"warn", "Not run"}}
	return chart{Title: "Runs", Summary: tell(sum), Legend: legend}.plot(a, samples, wholeNumber)
}

func latenessChart(a axis, periods []history.Period) chart {
	var samples []sample
	var worst int64
	for _, p := range periods {
		if p.OK+p.Failed > 0 {
			mean, most := float64(p.MeanLateMs), float64(p.MaxLateMs)
			// The least value that stack draws, so that a period without delay differs from one without runs.
			values := []float64{max(mean, math.SmallestNonzeroFloat64), most - mean}
			samples = append(samples, sample{p.Start, values, millis(mean) + " on average, " + millis(most) + " at worst"})
			worst = max(worst, p.MaxLateMs)
		}
	}
	legend := []series{{"main", "Average"}, {"faint", "Worst"}}
	return chart{Title: "Lateness", Summary: "From planned time to first byte; " + millis(float64(worst)) + " at worst", Legend: legend}.plot(a, samples, millis)
}

func durationChart(a axis, points []history.Point, measure string) chart {
	var samples []sample
	for _, p := range points {
		if ms := float64(p.Millis); ms >= 0 {
			samples = append(samples, sample{p.Start, []float64{max(ms, math.SmallestNonzeroFloat64)}, millis(ms)})
		}
	}
	return chart{Title: "Duration", Summary: "Of the runs that succeeded", Legend: []series{{"main", measure}}}.plot(a, samples, millis)
}

func uptimeChart(a axis, points []history.Point) chart {
	var samples []sample
	var up, runs int64
	tell := func(up, runs int64) string { return percent(up, runs) + " of " + plural(runs, "run") + " succeeded" }
	for _, p := range points {
		if p.Runs > 0 {
			good := math.Floor(400*float64(p.Up)/float64(p.Runs)) / 4 // Quarters add up to exactly 100.
			samples = append(samples, sample{p.Start, []float64{good, 100 - good}, tell(int64(p.Up), int64(p.Runs))})
			up, runs = up+int64(p.Up), runs+int64(p.Runs)
		}
	}
	c := chart{Title: "Uptime", Legend: []series{{"good", "Succeeded"}, {"bad", "Failed"}}}
	if runs > 0 {
		c.Summary = tell(up, runs)
	}
	return c.plot(a, samples, func(n float64) string { return fmt.Sprintf("%g%%", n) })
}
