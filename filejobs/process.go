package filejobs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"
	"time"
)

const (
	// outputWait is how long a script's result waits for children that still hold its output open.
	outputWait = 500 * time.Millisecond
	// reapWait bounds the wait for a killed process, which a dead disk can hold up for ever.
	reapWait = 5 * time.Second
	// groupPoll is how often a signalled process group is checked for survivors.
	groupPoll = 20 * time.Millisecond
)

var errTimeout = errors.New("timed out")

// spawner runs scripts, each in a process group of its own, and logs their output.
type spawner struct {
	log      *journal
	killWait time.Duration
	// A child left in the background would die of SIGPIPE if its output were closed, so reading goes
	// on after the run, until open ends.
	open    context.Context
	hangUp  context.CancelFunc
	readers sync.WaitGroup
}

// process is a command, with its environment set, and whom it runs as.
type process struct {
	*exec.Cmd
	account *account // Nil for Carillon's own.
}

// ending is how a script's run went.
type ending struct {
	started     time.Time
	took        time.Duration
	code        int   // -1 if a signal ended it, or it never started.
	interrupted error // Why it was told to stop, if it was.
	text        string
	output      []byte
}

func (s *spawner) init(log *journal, killWait time.Duration) {
	s.log, s.killWait = log, killWait
	s.open, s.hangUp = context.WithCancel(context.Background())
}

// close stops reading from what scripts left behind. No run may be under way.
func (s *spawner) close() {
	s.hangUp()
	s.readers.Wait()
}

// run runs cmd until it exits, ctx ends or the timeout, if there is one, passes.
func (s *spawner) run(ctx context.Context, cmd process, label string, timeout time.Duration) ending {
	// The kernel signals a child when the thread that started it ends, so that thread must stay ours.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	end := ending{started: time.Now(), code: -1}
	out, err := s.start(cmd, label)
	if err != nil {
		end.text = "could not start: " + err.Error()
		return end
	}
	if timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v", errTimeout, timeout))
		defer cancel()
	}
	var took time.Duration
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState says all that matters.
		took = time.Since(end.started)
		close(exited)
	}()
	if !closedWhile(ctx, exited) {
		end.interrupted = context.Cause(ctx)
		s.endGroup(cmd.Process.Pid)
	}
	if closedWithin(reapWait, exited) {
		end.took, end.code, end.text = took, cmd.ProcessState.ExitCode(), cmd.ProcessState.String()
	} else {
		end.took, end.text = time.Since(end.started), "still there after SIGKILL"
	}
	if end.interrupted != nil {
		end.text = fmt.Sprintf("%v (%s)", end.interrupted, end.text)
	}
	closedWithin(outputWait, out.ended)
	end.output = out.tail()
	return end
}

func (s *spawner) start(cmd process, label string) (*output, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	cmd.SysProcAttr = processAttributes()
	if a := cmd.account; a != nil {
		// A session of its own is a process group too, and keeps the account away from root's terminal.
		cmd.SysProcAttr.Credential, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setpgid = &a.Credential, true, false
		_ = writer.Chown(int(a.Uid), int(a.Gid)) // Linux lets only a pipe's owner open it as /dev/stdout. Others need no such thing.
	}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = writer, writer, outputWait
	if err := cmd.Start(); err != nil {
		return nil, errors.Join(err, reader.Close())
	}
	out := &output{ended: make(chan struct{})}
	s.readers.Go(func() {
		defer reader.Close()
		defer context.AfterFunc(s.open, func() { _ = reader.Close() })()
		out.read(reader, func(line []byte) { s.log.output(label, line) })
	})
	return out, nil
}

// endGroup sends SIGTERM to a process group, and SIGKILL to whatever is left of it after the wait.
func (s *spawner) endGroup(group int) {
	deadline := time.Now().Add(s.killWait)
	for err := syscall.Kill(-group, syscall.SIGTERM); err == nil; err = syscall.Kill(-group, 0) {
		if time.Now().After(deadline) {
			_ = syscall.Kill(-group, syscall.SIGKILL) // It fails if the last of them has just left.
			return
		}
		time.Sleep(groupPoll)
	}
}

// closedWhile waits for done to close or ctx to end, and reports whether done is closed.
func closedWhile(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}

func closedWithin(limit time.Duration, done <-chan struct{}) bool {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return closedWhile(ctx, done)
}
