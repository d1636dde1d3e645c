package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/protocol"
)

// lookAhead is how long before its time a sender's work is counted, and early requests are caught.
const lookAhead = 3500 * time.Millisecond

// burst is jobs that are all due together. In each round the scheduler fires them at the start, and the
// bare sender sends the same requests half a round later.
type burst struct {
	jobs, users int
	hosts       int // 0 is one for each job.
	delay       time.Duration
	tls, names  bool
	noALPN      bool // The TLS servers name no protocol, which leaves open whether they speak HTTP/1.1.
	posts       bool // With a body, in many zones, and with saved responses.
	descriptors int
	hanging     int // Further jobs, of one more user, whose targets never answer.
}

var everyMinute = schedule.Sets{Minutes: schedule.Any, Hours: schedule.Any, MDays: schedule.Any, Months: schedule.Any, WDays: schedule.Any}

var zones = []string{"UTC", "Europe/Berlin", "America/New_York", "Asia/Kathmandu", "Australia/Lord_Howe", "America/Sao_Paulo"}

func newJob(id, user int, url string) job.Job {
	j := job.NewChronos()
	j.ID, j.User, j.Title, j.URL = job.ID(id), job.UserID(user), "bench", url
	j.Schedule, j.Notify = schedule.Spec{Sets: everyMinute, Zone: "UTC"}, job.New().Notify
	return j
}

func (b burst) run(ctx context.Context, o *options) (err error) {
	b.jobs = cmp.Or(o.jobs, b.jobs)
	b.hosts = cmp.Or(b.hosts, b.jobs)
	var secure *tls.Config
	if b.tls {
		if secure, err = serverTLS(caFile(o), b.hosts); err != nil {
			return err
		}
		if !b.noALPN {
			secure.NextProtos = []string{"http/1.1"}
		}
	}
	t, err := startTarget(b.delay, secure)
	if err != nil {
		return err
	}
	defer t.listener.Close()
	var flags []string
	if b.names {
		conn, err := net.ListenPacket("udp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		defer conn.Close()
		go serveNames(conn)
		flags = []string{"--dns-server", conn.LocalAddr().String()}
	}
	s, err := startSubject(ctx, o, b.descriptors, flags...)
	if err != nil {
		return err
	}
	defer s.close()
	stuck, stuckPort, err := listenOnLoopback() // It accepts nothing: some connects hang, and all the answers.
	if err != nil {
		return err
	}
	defer stuck.Close()
	if err := b.create(ctx, o, s, t, stuckPort); err != nil {
		return err
	}
	return b.measure(ctx, o, s, t)
}

func (b burst) userOf(id int) int { return id%b.users + 1 }

func (b burst) create(ctx context.Context, o *options, s *subject, t *target, stuckPort int) error {
	makeJob := func(id int) job.Job {
		j := newJob(id, b.userOf(id), t.url(hostAddr(id%b.hosts).String(), id))
		switch {
		case id > b.jobs:
			j.User, j.URL = job.UserID(b.users+1), fmt.Sprintf("http://%s:%d/", hostAddr(id), stuckPort)
		case b.names:
			j.URL = t.url(hostName(id%b.hosts), id)
		case b.posts:
			j.Method, j.Body, j.SaveResponses = job.Post, strings.Repeat("x", 2048), true
			j.Schedule.Zone = zones[id%len(zones)]
		}
		if o.period != time.Minute {
			j.Schedule.Cron = "@every " + o.period.String()
		}
		return j
	}
	// A round that came before the measured ones would give the scheduler alone TLS sessions to resume.
	if next := o.roundAfter(time.Now()); b.tls && time.Until(next) < o.settle+5*time.Second {
		if err := sleepUntil(ctx, next); err != nil {
			return err
		}
	}
	if o.period != time.Minute {
		return s.load(ctx, b.jobs+b.hanging, makeJob)
	}
	_, err := s.save(ctx, o.clients, 1, b.jobs+b.hanging, makeJob)
	return err
}

// roundAfter is the first time after t at which the jobs are due.
func (o *options) roundAfter(t time.Time) time.Time {
	return time.Unix(0, (t.UnixNano()/int64(o.period)+1)*int64(o.period))
}

func (b burst) measure(ctx context.Context, o *options, s *subject, t *target) error {
	bare, err := startBare(ctx, o)
	if err != nil {
		return err
	}
	defer bare.stop()
	urls := make([]string, b.jobs)
	for i := range urls {
		urls[i] = t.url(hostAddr((i+1)%b.hosts).String(), i+1)
	}

	at := o.roundAfter(time.Now().Add(o.settle))
	for round := 1; round <= o.rounds; round, at = round+1, at.Add(o.period) {
		if err := sleepUntil(ctx, at.Add(-lookAhead)); err != nil {
			return err
		}
		t.take()
		t.connections.Store(0)
		half, cpuBefore := at.Add(o.period/2), s.pids.cpu()
		lag := b.historyLag(ctx, s, t, at, half.Add(-lookAhead-time.Second))
		_ = sleepUntil(ctx, half.Add(-lookAhead-time.Second))
		ours, connections := summarize(at, b.jobs, t.take()), t.connections.Load()

		if err := bare.order(volley{At: half, URLs: urls}); err != nil {
			return err
		}
		bareBefore := bare.cpu()
		if err := sleepUntil(ctx, at.Add(o.period-lookAhead-50*time.Millisecond)); err != nil {
			return err
		}
		floor := summarize(half, b.jobs, t.take())
		ours.cpu, floor.cpu = s.pids.cpu()-cpuBefore, bare.cpu()-bareBefore
		fmt.Printf("  round %d  scheduler %v, on %d connections, history %s\n           bare      %v\n           ratio     p99 %.2f, CPU %.2f\n",
			round, ours, connections, lag, floor, float64(ours.p99)/float64(floor.p99), float64(ours.cpu)/float64(floor.cpu))
	}
	fmt.Printf("  memory %d MB now, %d MB at the peak\n", s.pids.megabytes("VmRSS"), s.pids.megabytes("VmHWM"))
	return nil
}

// historyLag says how long after the last answer that run was in history.
func (b burst) historyLag(ctx context.Context, s *subject, t *target, at, giveUp time.Time) string {
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	var last arrival
	if poll(ctx, "the requests", func() bool { n, a := t.latest(); last = a; return n >= b.jobs }) != nil {
		return "not measured"
	}
	node, err := protocol.Dial(ctx, s.thrift[0])
	if err != nil {
		return err.Error()
	}
	defer node.Close()
	answered := last.at.Add(b.delay)
	for next := answered; sleepUntil(ctx, next) == nil; next = time.Now().Add(50 * time.Millisecond) {
		if runs, _ := node.Log(ctx, job.UserID(b.userOf(last.job)), job.ID(last.job), 1); len(runs) > 0 && runs[0].Planned == at.Unix() {
			return fmt.Sprintf("%.2f s after the last answer", time.Since(answered).Seconds())
		}
	}
	return fmt.Sprintf("not seen by %.2f s after the last answer, when the round ended", giveUp.Sub(answered).Seconds())
}

type summary struct {
	missing, doubled, early int
	p50, p99, cpu           time.Duration
}

func (s summary) String() string {
	return fmt.Sprintf("p50 %.1f ms, p99 %.1f ms, CPU %.3f s, missing %d, doubled %d, early %d",
		millis(s.p50), millis(s.p99), s.cpu.Seconds(), s.missing, s.doubled, s.early)
}

func summarize(at time.Time, jobs int, arrivals []arrival) (s summary) {
	seen := make(map[int]bool, jobs)
	var late []time.Duration
	for _, a := range arrivals {
		if seen[a.job] {
			s.doubled++
			continue
		}
		if seen[a.job] = true; a.at.Before(at) {
			s.early++
		}
		late = append(late, a.at.Sub(at))
	}
	slices.Sort(late)
	s.missing, s.p50, s.p99 = jobs-len(late), quantile(late, 0.5), quantile(late, 0.99)
	return s
}
