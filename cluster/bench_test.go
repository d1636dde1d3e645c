package cluster

import (
	"context"
	"crypto/sha256"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"carillon/cluster/internal/wait"
	"carillon/fsm"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkThreeNodes runs all three in this process, with synced logs.
func BenchmarkThreeNodes(b *testing.B) {
	sites := startCluster(b, 3)
	_, followers := roles(b, sites...)
	follower, ctx := followers[0], context.Background()
	run := func(name string, callers int, op func(caller int) error) {
		b.Run(name, func(b *testing.B) {
			var done atomic.Int64
			var running sync.WaitGroup
			before := cpuTime(b)
			for caller := range callers {
				running.Go(func() {
					for done.Add(1) <= int64(b.N) {
						if err := op(caller); err != nil {
							b.Error(err)
						}
					}
				})
			}
			running.Wait()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
			b.ReportMetric(float64((cpuTime(b)-before).Microseconds())/float64(b.N), "cpu-µs/op")
		})
	}
	for _, callers := range []int{1, 32} {
		run(fmt.Sprint("create-", callers), callers, func(caller int) error {
			_, err := sites[(caller+1)%3].Propose(ctx, putJob("benchmark"))
			return err
		})
	}
	run("claim", 1, func(int) error {
		_, err := follower.Propose(ctx, fsm.Claim{Node: follower.id, Made: time.Now().UnixMilli()})
		return err
	})
	run("barrier", 1, func(int) error { return follower.Barrier(ctx) })
}

func BenchmarkIdle(b *testing.B) {
	s := startCluster(b, 3)[0]
	s.passTime(time.Second)
	before := cpuTime(b)
	for b.Loop() {
		wait.Pause(context.Background(), 5*time.Second, nil)
	}
	b.ReportMetric(100*(cpuTime(b)-before).Seconds()/b.Elapsed().Seconds()/3, "%cpu/node")
}

// BenchmarkBurst keeps 30,000 goroutines runnable for 10 s, and fails if that disturbs the cluster.
func BenchmarkBurst(b *testing.B) {
	sites := startCluster(b, 3)
	leader, _ := roles(b, sites...)
	before, work := leader.Stats(), make([]byte, 128<<10)
	for b.Loop() {
		end, turn := time.Now().Add(10*time.Second), func() { sha256.Sum256(work) }
		var burst sync.WaitGroup
		for range 30000 {
			burst.Go(func() {
				for ; time.Now().Before(end); runtime.Gosched() {
					turn()
				}
			})
		}
		burst.Wait()
		leader.passTime(2 * time.Second)
	}
	if after := leader.Stats(); after != before {
		b.Fatalf("it went from %+v to %+v", before, after)
	}
}
