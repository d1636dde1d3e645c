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
	// Manual is, for a run that somebody asked for and the steps after it, the id of its first attempt. It is 0
	// for a planned firing.
	Manual RunID
	Access *Access
	// Callback names the run, for a job that awaits its result.
	Callback Callback
}

// Callback names one try at a firing by what is known before it is claimed, since its request is made ready by then.
type Callback struct {
	Job     Ref   `cbor:"1,keyasint,omitzero" since:"2"`
	Planned int64 `cbor:"2,keyasint,omitzero" since:"2"`
	Manual  RunID `cbor:"3,keyasint,omitzero" since:"2"`
	Try     int32 `cbor:"4,keyasint,omitzero" since:"2"` // The attempts before it that failed.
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
