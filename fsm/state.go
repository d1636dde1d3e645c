package fsm

import (
	"github.com/google/btree"

	"carillon/job"
)

// State is everything that the cluster agrees on.
type State struct {
	t            tables
	jobs, timers *store

	// The rest is derived, and so is left out of snapshots.
	byUser    *btree.BTreeG[ownedID]
	jobCount  tally[job.UserID]
	groupJobs tally[job.GroupID]
	busy      map[job.ID]jobFlights
	waiting   tally[job.UserID] // Flights that have yet to be claimed.
	awaited   tally[job.UserID]
	keyByHash map[[32]byte]job.KeyID
	teamsOf   map[job.UserID][]job.Membership
	accounts  accountIndex
	// byOwner and scriptCount have the scripts that belong to users.
	byOwner     *btree.BTreeG[ownedID]
	scriptCount tally[job.UserID]
	// jobsNaming and timersNaming count those that name each secret, destination, calendar and channel.
	jobsNaming, timersNaming tally[namedThing]
	queues                   map[QueueID]*queue

	flightIndex flightIndex
	outbox      *outboxIndex
	people      people
	pages       *btree.BTreeG[page]
	agentIndex  agentIndex
	links       links
	checkIns    checkIns
	listing     listing
	timerIndex  timerIndex
	slowAgenda  *btree.BTreeG[*Flight] // The flights whose slow alert may yet be due, the soonest first.
	// passFlights counts the flights of each time of a range, by their Manual. rangeTimes counts the times left.
	passFlights tally[job.RunID]
	rangeTimes  tally[job.UserID]
}

// tables is the stored state but for the jobs and timers, which are too many to copy for a snapshot. Each field is
// a plain value or a [part]. One that is newer than version 1 is tagged omitempty, so that a cluster's
// snapshots do not change until it is upgraded.
type tables struct {
	Counters counters                           `cbor:"1,keyasint,omitzero"`
	Cluster  roster                             `cbor:"2,keyasint,omitzero"`
	Sessions sessions                           `cbor:"3,keyasint"`
	Flights  table[job.RunID, *Flight]          `cbor:"4,keyasint"`
	Holders  table[job.ID, []job.NodeID]        `cbor:"5,keyasint"`
	Users    table[job.UserID, job.User]        `cbor:"6,keyasint"`
	Keys     table[job.KeyID, job.Key]          `cbor:"7,keyasint"`
	Groups   table[job.GroupID, job.Group]      `cbor:"8,keyasint"`
	Folders  owned[job.FolderID, *job.Folder]   `cbor:"9,keyasint"`
	Channels owned[job.ChannelID, *job.Channel] `cbor:"10,keyasint"`
	Outbox   table[Address, *Mailbox]           `cbor:"11,keyasint"`
	Site     bool                               `cbor:"12,keyasint,omitzero"`
	Scripts  table[job.ID, Script]              `cbor:"16,keyasint,omitempty" since:"2"`
	Paces    table[Topic, pace]                 `cbor:"20,keyasint,omitempty" since:"2"`
	Notices  table[job.NodeID, noticed]         `cbor:"21,keyasint,omitempty" since:"2"`
	Chores   table[job.UserID, []chore]         `cbor:"17,keyasint,omitempty" since:"2"`
	Logins   table[job.KeyID, []Login]          `cbor:"30,keyasint,omitempty" since:"2"`

	Memberships owned[job.UserID, *job.Membership] `cbor:"71,keyasint,omitempty" since:"2"`
	Trail       table[shelfID, shelf]              `cbor:"-"` // A snapshot has it page by page, after the jobs.
	TrailMarks  trailMarks                         `cbor:"73,keyasint,omitzero" since:"2"`

	KeyUses table[job.KeyID, KeyUse] `cbor:"76,keyasint,omitempty" since:"2"`

	Agents    table[job.NodeID, *Agent]       `cbor:"66,keyasint,omitempty" since:"2"`
	AgentKeys table[job.KeyID, *job.AgentKey] `cbor:"67,keyasint,omitempty" since:"2"`

	Secrets      owned[string, *job.Secret]      `cbor:"31,keyasint,omitempty" since:"2"`
	Destinations owned[string, *job.Destination] `cbor:"32,keyasint,omitempty" since:"2"`
	// TokenKeys are newest first. The list is replaced, never changed in place.
	TokenKeys []*job.TokenKey         `cbor:"33,keyasint,omitempty" since:"2"`
	Traffic   table[QueueID, traffic] `cbor:"40,keyasint,omitempty" since:"2"`

	Calendars owned[string, *job.Calendar] `cbor:"60,keyasint,omitempty" since:"2"`

	Incidents table[subject, []incident] `cbor:"81,keyasint,omitempty" since:"2"`

	Ranges table[job.ID, Range]    `cbor:"50,keyasint,omitempty" since:"2"`
	Skips  table[job.ID, skipping] `cbor:"51,keyasint,omitempty" since:"2"`
	Fired  table[job.ID, []int64]  `cbor:"52,keyasint,omitempty" since:"2"`
	// Stranded has the steps that have lost a script before them, and whether that has been told.
	Stranded table[job.ID, bool] `cbor:"63,keyasint,omitempty" since:"2"`

	// Outage is when the cluster last began to take pings again, in Unix milliseconds.
	Outage int64 `cbor:"55,keyasint,omitzero" since:"2"`

	TimerOwners   table[job.UserID, timerOwner] `cbor:"90,keyasint,omitempty" since:"2"`
	FiredTimers   firedTimers                   `cbor:"91,keyasint,omitempty" since:"2"`
	DoubtedTimers doubt                         `cbor:"92,keyasint,omitzero" since:"2"`
}

// counters holds the last value handed out of each series.
type counters struct {
	Revision uint64        `cbor:"1,keyasint,omitzero"`
	Record   uint64        `cbor:"2,keyasint,omitzero"`
	Command  uint64        `cbor:"3,keyasint,omitzero"`
	Run      job.RunID     `cbor:"4,keyasint,omitzero"`
	Alert    int64         `cbor:"5,keyasint,omitzero"`
	Job      job.ID        `cbor:"6,keyasint,omitzero"`
	User     job.UserID    `cbor:"7,keyasint,omitzero"`
	Group    job.GroupID   `cbor:"8,keyasint,omitzero"`
	Folder   job.FolderID  `cbor:"9,keyasint,omitzero"`
	Key      job.KeyID     `cbor:"10,keyasint,omitzero"`
	Channel  job.ChannelID `cbor:"11,keyasint,omitzero"`
	// Claimed is the latest planned time of a recent claim, in Unix seconds.
	Claimed    int64 `cbor:"12,keyasint,omitzero"`
	TimerBlock int64 `cbor:"13,keyasint,omitzero" since:"2"`
}

func next[T ~int32 | ~int64 | ~uint64](counter *T) T {
	*counter++
	return *counter
}

// nextFree is next for ids that a Thrift client may also have picked.
func nextFree[T ~int64](counter *T, taken func(T) bool) T {
	for taken(next(counter)) {
		continue
	}
	return *counter
}

const treeDegree = 32

func newState() *State {
	return stateOf(tables{
		Counters: counters{Job: job.OwnIDs, User: job.OwnIDs, Group: job.OwnIDs, Folder: job.OwnFolderIDs},
		// A released log is replayed from here. A new cluster's log begins with an Upgrade.
		Cluster: roster{Version: 1},
		Groups: table[job.GroupID, job.Group]{
			job.ChronosGroup:  {ID: job.ChronosGroup, Title: "chronos", Limits: job.ChronosLimits()},
			job.StandardGroup: {ID: job.StandardGroup, Title: "standard", Limits: job.StandardLimits()},
		},
	})
}

// stateOf builds a State, without jobs so far, around t.
func stateOf(t tables) *State {
	startParts(&t)
	s := &State{
		t: t, jobs: newStore(jobPacker), timers: newStore(timerPacker), timerIndex: newTimerIndex(),

		byUser:    btree.NewG(treeDegree, ownedID.less),
		jobCount:  tally[job.UserID]{},
		groupJobs: tally[job.GroupID]{},
		busy:      map[job.ID]jobFlights{},
		waiting:   tally[job.UserID]{},
		keyByHash: map[[32]byte]job.KeyID{},
		teamsOf:   map[job.UserID][]job.Membership{},

		byOwner: btree.NewG(treeDegree, ownedID.less), scriptCount: tally[job.UserID]{},

		jobsNaming: tally[namedThing]{}, timersNaming: tally[namedThing]{},
		queues: map[QueueID]*queue{},

		links:   links{steps: map[ownedName][]job.ID{}, scripts: map[ownedName]job.ID{}},
		awaited: tally[job.UserID]{}, passFlights: tally[job.RunID]{}, rangeTimes: tally[job.UserID]{},
	}
	s.pages = newPages(t.Incidents)
	s.checkIns = newCheckIns()
	s.slowAgenda = newSlowAgenda()
	s.flightIndex, s.outbox = newFlightIndex(), newOutboxIndex(&t)
	s.agentIndex = newAgentIndex(&t)
	s.accounts = newAccountIndex(&t)
	s.people = newPeople(&t)
	s.listing = newListing()
	for _, f := range t.Flights {
		s.countFlight(f, 1)
	}
	for _, r := range t.Ranges {
		s.rangeTimes.add(r.User, len(r.Left))
	}
	for _, key := range t.Keys {
		if !key.Session {
			s.keyByHash[key.Hash] = key.ID
		}
	}
	for _, members := range t.Memberships {
		for _, m := range members {
			s.indexMembership(*m)
		}
	}
	return s
}

// LastRevision is the newest revision of anything.
func (s *State) LastRevision() job.Revision { return job.Revision(s.t.Counters.Revision) }

// LastRecord is the Seq of the newest record for history.
func (s *State) LastRecord() uint64 { return s.t.Counters.Record }
