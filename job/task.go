package job

import "time"

// Task is one attempt at a firing, as the scheduler hands it to whatever runs it.
type Task struct {
	Job     *Job
	Limits  Limits
	Planned int64 // Unix seconds.
	Attempt int32
	Trigger Trigger
	// At is the earliest start: the planned time, or for a retry the end of its backoff.
	At time.Time
	// Manual is, for a run that somebody asked for, the id of its first attempt. It is 0 for a planned firing.
	Manual RunID
	Access *Access
}

// Call is a Task that has been announced to a runner, which may get ready for it but starts nothing
// before Start. No method blocks, and none calls the Watcher from the caller's goroutine.
type Call interface {
	// Start lets the task begin at its time. It is called at most once.
	Start(Watcher)
	// Withdraw takes the task back unless it has begun, and reports whether it did. It may be called
	// before Start. After a successful Withdraw, the Watcher's Done is never called.
	Withdraw() bool
	// Cancel ends a started task early. Its Watcher gets a Cancelled result, unless it had just ended.
	Cancel()
}

// Queuer is a Call whose runner may keep it in line after its time.
type Queuer interface {
	// Queued reports whether the call is due and started, and waits for the runner to have room.
	Queued() bool
}

// Watcher follows one started Call. Its methods are quick, and safe to call from any goroutine.
type Watcher interface {
	// Permit is asked once, at the last moment before the first byte or the script's start. If it
	// says no, the task is dropped and Done is not called. A task that fails sooner never asks.
	Permit() bool
	// Done gets the result, and the response if it is to be saved.
	Done(Result, *Response)
}
