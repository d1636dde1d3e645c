package main

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"carillon/job"
	"carillon/web/api"
)

//go:embed operations.txt
var operationsText string

// operation is one line of operations.txt.
type operation struct{ face, request, keeps string }

func operationsUnder(heading string) (list []operation) {
	_, text, _ := strings.Cut(operationsText, "\n["+heading+"]\n")
	text, _, _ = strings.Cut(text, "\n[")
	for line := range strings.Lines(text) {
		if face, rest, ok := strings.Cut(line, " "); ok {
			request, keeps, _ := strings.Cut(strings.TrimSpace(rest), " => ")
			list = append(list, operation{face, request, keeps})
		}
	}
	return list
}

// population says whose each job is: the first user has the first jobs, and all others have a few.
type population struct{ jobs, large int }

const (
	fewJobs              = 40
	largeUser job.UserID = 2
)

func (p population) owner(id int) job.UserID {
	if id <= p.large {
		return largeUser
	}
	return largeUser + 1 + job.UserID((id-p.large-1)/fewJobs)
}

// operations times each operation through each interface, on one node with a million jobs, ten runs of each, and
// as many timers.
func operations(ctx context.Context, o *options) error {
	if o.nodes != 1 {
		return errors.New("it runs on one node")
	}
	p := population{jobs: cmp.Or(o.jobs, 1_000_000)}
	if p.large = cmp.Or(o.large, p.jobs/5); p.large < 1 || p.large >= p.jobs {
		return errors.New("the large user must have some of the jobs, and not all")
	}
	t, s, stop, err := startPair(ctx, o, 0)
	if err != nil {
		return err
	}
	defer stop()
	if err := p.fill(ctx, o, t, s); err != nil {
		return err
	}
	fmt.Printf("  %d jobs of %d users, of whom one has %d; %d rows of history\n", p.jobs, p.owner(p.jobs)-1, p.large, p.jobs*o.history)

	var visitors []*visitor
	for _, who := range []struct {
		name        string
		user        job.UserID
		job, timers int
	}{{"few", p.owner(p.large + 1), p.large + 1, fewJobs}, {"many", largeUser, p.large, p.jobs}, {"admin", job.FirstAdmin, 0, 0}} {
		v, err := newVisitor(ctx, o, s, who.name, who.user, job.ID(who.job))
		if err != nil {
			return err
		}
		defer v.thrift.Close()
		if _, err := newApplication(v.values["key"], s.http...).setAll(ctx, 0, who.timers, waitingOrder); err != nil {
			return err
		}
		v.values["url"], visitors = t.url("127.0.0.1", 0), append(visitors, v)
	}
	few, many, admin := visitors[0], visitors[1], visitors[2]
	took := timings{}
	const mostRounds = 20
	for round, end := 0, time.Now().Add(o.period); round < o.rounds || round < mostRounds && time.Now().Before(end); round++ {
		if err := job.First(took.run(ctx, "owner", few, many), took.run(ctx, "admin", admin)); err != nil {
			return err
		}
	}
	err = took.run(ctx, "last", few, many)
	took.print()
	fmt.Printf("  memory %d MB at the peak\n", s.pids.megabytes("VmHWM"))
	return err
}

// fill gives the node its users, jobs and history. That takes a restart.
func (p population) fill(ctx context.Context, o *options, t *target, s *subject) error {
	var registering errgroup.Group
	registering.SetLimit(o.clients)
	for id := largeUser; id <= p.owner(p.jobs); id++ {
		registering.Go(func() error {
			_, err := s.rest.CreateUser(ctx, api.User{UserID: id, Name: fmt.Sprint("user", id)})
			return err
		})
	}
	err := job.First(registering.Wait(), s.load(ctx, p.jobs, func(id int) job.Job {
		j := job.New()
		j.ID, j.User, j.Group, j.Enabled = job.ID(id), p.owner(id), job.StandardGroup, true
		j.Name, j.URL = fmt.Sprint("report-", id), t.url(hostAddr(id%100_000).String(), id)
		j.Schedule.Cron = fmt.Sprintf("%d %d 1 %d *", id%60, id/60%24, restingMonth())
		return j
	}))
	if err != nil {
		return err
	}
	first := s.rest.As(largeUser)
	_, err = first.Run(ctx, 1)
	if err := job.First(err, poll(ctx, "the first job's run", func() bool {
		list, _ := first.History(ctx, 1, api.HistoryQuery{})
		return len(list.History) > 0
	})); err != nil {
		return err
	}
	s.stop()
	if err := fillHistory(ctx, filepath.Join(s.nodeDir(0), "history"), p.jobs, o.history, p.owner); err != nil {
		return err
	}
	return job.First(s.launch(0), s.connect(ctx, s.rest.Addr()))
}

// timings has the times of each operation, by its line in the printed table.
type timings map[string][]time.Duration

func (t timings) run(ctx context.Context, heading string, visitors ...*visitor) error {
	for _, v := range visitors {
		for _, op := range operationsUnder(heading) {
			start := time.Now()
			answer, err := v.do(ctx, op)
			request, _, _ := strings.Cut(op.request, ` {"`)
			name := fmt.Sprintf("%-5s  %-7s  %s", v.name, op.face, request)
			t[name] = append(t[name], time.Since(start))
			if err == nil && op.keeps != "" {
				err = v.keep(op.keeps, answer)
			}
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
	}
	return nil
}

func (v *visitor) keep(member string, answer []byte) error {
	found := regexp.MustCompile(`"` + member + `":"?([^",}]+)`).FindSubmatch(answer)
	if found == nil {
		return fmt.Errorf("the answer has no %s: %.200s", member, answer)
	}
	v.values[member] = string(found[1])
	return nil
}

func (t timings) print() {
	for _, times := range t {
		slices.Sort(times)
	}
	fmt.Println("    p50 ms   worst ms  user   through  operation")
	for _, name := range slices.SortedFunc(maps.Keys(t), func(a, b string) int { return cmp.Compare(quantile(t[b], 0.5), quantile(t[a], 0.5)) }) {
		fmt.Printf("  %8.1f  %9.1f  %s\n", millis(quantile(t[name], 0.5)), millis(quantile(t[name], 1)), name)
	}
}
