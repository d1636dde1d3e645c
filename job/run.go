package job

import (
	"cmp"
	"fmt"
	"math"

	"carillon/codec"
)

// Status is chronos's JobStatus.
type Status uint8

// The statuses, in chronos's order.
const (
	StatusUnknown Status = iota
	OK
	FailedDNS
	FailedConnect
	FailedHTTP
	FailedTimeout
	FailedSize
	FailedURL
	FailedInternal
	FailedOther
)

var statusNames = []string{
	"unknown", "ok", "dns", "connect", "http", "timeout", "size", "url", "internal", "other",
}

func (s Status) String() string { return nameOf(statusNames, s) }

// Outcome says what became of a firing. Only Ran says anything about the target, so only Ran
// counts towards disabling a job or against its uptime.
type Outcome uint8

// The outcomes. Skipped, Missed, Unknown and Cancelled go with StatusUnknown.
const (
	Ran       Outcome = iota
	Skipped           // The job's last run was still going, or a calendar or a timed pause excluded it.
	Missed            // Nobody could start it in time.
	Unknown           // Its node had claimed it and vanished.
	Refused           // Our own rules or resources stopped it, such as the address guard.
	Cancelled         // A user, or a shutdown, ended it.
	Logged            // It is no firing: a check-in was sent some output.
	Running           // It has not ended. Only the run of a slow alert has this, and no history entry.
)

var outcomeNames = []string{"ran", "skipped", "missed", "unknown", "refused", "cancelled", "log", "running"}

func (o Outcome) String() string { return nameOf(outcomeNames, o) }

// Stats holds the microseconds from a run's start to the end of each stage.
type Stats struct {
	NameLookup    int64
	Connect       int64
	AppConnect    int64 // 0 without TLS.
	PreTransfer   int64
	StartTransfer int64
	Total         int64
}

var statsTuple = codec.NewTuple[Stats]()

// MarshalCBOR implements cbor.Marshaler.
func (s *Stats) MarshalCBOR() ([]byte, error) { return statsTuple.Encode(s) }

// UnmarshalCBOR implements cbor.Unmarshaler.
func (s *Stats) UnmarshalCBOR(data []byte) error { return statsTuple.Decode(data, s) }

// Result is how one attempt went.
type Result struct {
	// Started is when the first byte left or the script began, in Unix milliseconds. For an attempt
	// that failed sooner it is when the attempt began, and never before the planned time.
	Started int64 `cbor:"1,keyasint,omitzero"`
	// URL has its variables expanded and holds no password. For a script it is the file's path. On its
	// way to history it is cut by ShortURL.
	URL string `cbor:"2,keyasint,omitzero"`
	// Text is the server's reason phrase or a description, at most MaxResultText bytes.
	Text       string  `cbor:"3,keyasint,omitzero"`
	Stats      Stats   `cbor:"4,keyasint"`
	CertExpiry int64   `cbor:"5,keyasint,omitzero"` // Unix seconds; 0 without TLS.
	HTTPStatus int16   `cbor:"6,keyasint,omitzero"`
	ExitCode   int16   `cbor:"7,keyasint,omitzero"` // Of a script or a ping; -1 if a signal ended it.
	Status     Status  `cbor:"8,keyasint,omitzero"`
	Outcome    Outcome `cbor:"9,keyasint,omitzero"`
	// Interrupted goes with Cancelled, if it was a shutdown and no user that ended the run.
	Interrupted bool `cbor:"10,keyasint,omitzero" since:"2"`
	// RetryAfter is how long a failure's answer asked to be left alone, and at least 1 if it asked at all.
	// It is for the cluster, and is not kept in history.
	RetryAfter Seconds `cbor:"11,keyasint,omitzero" since:"2"`
}

// MaxRetryAfter is the longest that a retry waits because a server has asked it to.
const MaxRetryAfter Seconds = 24 * 60 * 60

// MaxResultText bounds Result.Text, which is replicated to every node.
const MaxResultText = 255

// Millis is how long the attempt took. It stops at about 24 days, which a check-in's run can outlast.
func (r *Result) Millis() int32 { return int32(min(r.Stats.Total/1000, math.MaxInt32)) }

// Succeeded reports whether the attempt ran and went well.
func (r *Result) Succeeded() bool { return r.Outcome == Ran && r.Status == OK }

// Failed reports whether the attempt ran and went badly.
func (r *Result) Failed() bool { return r.Outcome == Ran && r.Status != OK }

// Response is the bulky part of a result. It stays on the node that made it.
type Response struct {
	Headers []byte `cbor:"1,keyasint,omitzero"`
	Body    []byte `cbor:"2,keyasint,omitzero"` // For a script, the tail of its output.
	// Cut says that only the start of the answer was kept. Received is then how many bytes of its body
	// arrived, before any unpacking.
	Cut      bool  `cbor:"3,keyasint,omitzero" since:"2"`
	Received int64 `cbor:"4,keyasint,omitzero" since:"2"`
}

// CutNote tells a reader that the answer had more than is shown. It is empty if it had not.
func (r Response) CutNote() string {
	switch {
	case !r.Cut:
		return ""
	case r.Received == 0:
		return "Only the start of the answer was kept."
	}
	return fmt.Sprintf("Only the start of the answer was kept; %d bytes of its body arrived.", r.Received)
}

// RunID names a history entry. It is the same on every node, grows with time and fits in 53 bits.
type RunID int64

// NodeID names a member of the cluster, or an agent, for the life of its data folder.
type NodeID string

// Ref names a job for good: a deleted job's id may be used again, but never with the same Born.
// A script is the same job whenever its file is there, and its Born is 0.
type Ref struct {
	ID   ID     `cbor:"1,keyasint,omitzero"`
	Born uint64 `cbor:"2,keyasint,omitzero"`
}

// Run is one history entry: an attempt at a firing, or the reason why there was none.
type Run struct {
	ID      RunID  `cbor:"1,keyasint,omitzero"`
	Job     Ref    `cbor:"2,keyasint,omitzero"`
	User    UserID `cbor:"3,keyasint,omitzero"`
	Planned int64  `cbor:"4,keyasint,omitzero"` // Unix seconds. Of a stretch, its last firing.
	Result  `cbor:"5,keyasint,omitzero"`
	// Count and First describe a stretch of missed or unknown firings. Both are 0 for a single one.
	Count int64  `cbor:"6,keyasint,omitzero"`
	First int64  `cbor:"7,keyasint,omitzero"`
	Node  NodeID `cbor:"8,keyasint,omitzero"`
	// Saved is the key under which Node keeps the Response, or 0 if there is none.
	Saved   int64   `cbor:"9,keyasint,omitzero"`
	Attempt int32   `cbor:"10,keyasint,omitzero"` // 0 for the first.
	Trigger Trigger `cbor:"11,keyasint,omitzero"`
	Monitor bool    `cbor:"12,keyasint,omitzero"` // The job was of type Monitoring.
	// StoredKind is zero for a run from format version 1: read it through Kind.
	StoredKind Kind `cbor:"13,keyasint,omitzero" since:"2"`
	// Unfinished is the planned time of the oldest run of the same ordinary script that was still going when
	// this one ended, or 0. It is for the cluster, which sees no claim for such runs, and is not kept in history.
	Unfinished int64 `cbor:"14,keyasint,omitzero" since:"2"`
	// Keeper is the member that keeps the Response in place of Node, which is then an agent.
	Keeper NodeID `cbor:"24,keyasint,omitzero" since:"2"`
	// Retried says that the host of an ordinary script is going to try this failure again. Like Unfinished, it is for the cluster.
	Retried bool `cbor:"23,keyasint,omitzero" since:"2"`
	// Asked is, for a replay and the steps after it, the Unix second at which it began. Otherwise it is 0.
	Asked int64 `cbor:"15,keyasint,omitzero" since:"2"`
	// Meant goes with Skipped, if that is what the job's owner wanted and so is no problem.
	Meant bool `cbor:"16,keyasint,omitzero" since:"2"`
	// SavedFor, if set, is the time under which the Response is kept, in place of Planned. The node that takes a
	// ping cannot be sure which planned time it is for.
	SavedFor int64 `cbor:"19,keyasint,omitzero" since:"2"`
	// Extra marks a check-in's run that answers no planned time. Planned is then when it came, and no step follows it.
	Extra bool `cbor:"20,keyasint,omitzero" since:"2"`
	// SlowAfter is, in a slow alert, the time that the run has passed.
	SlowAfter Seconds `cbor:"25,keyasint,omitzero" since:"2"`
	// GivenUp is the Unix second at which the cluster ceased to wait for the firing, if it has no result to say when it ended.
	GivenUp int64 `cbor:"26,keyasint,omitzero" since:"2"`
	// Timer is the job's name if it is a timer, whose runs outlast it.
	Timer string `cbor:"27,keyasint,omitzero" since:"2"`
}

// Punctual reports whether the run was meant to start at its planned time, as a retry or a manual run is not.
func (r *Run) Punctual() bool { return r.Attempt == 0 && r.Trigger == Scheduled && r.Kind() != CheckIn }

// Filed is the Unix second under which history keeps the run. That is its planned time, but a replay must
// stay on record even if the day that it is for has gone.
func (r *Run) Filed() int64 { return cmp.Or(r.Asked, r.Planned) }

// Jitter is how many milliseconds after its planned time the run started. A replay is never late.
func (r *Run) Jitter() int64 {
	if r.Asked != 0 {
		return 0
	}
	return r.Started - r.Planned*1000
}
