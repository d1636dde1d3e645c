package fsm

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"carillon/job"
)

// dice makes up commands that suit a state, or nearly do. It picks from few ids and names, so that the
// commands often meet each other's work.
type dice struct {
	*rand.Rand
	*State
	now int64 // Unix milliseconds.
}

func pick[T any](d *dice, from ...T) (picked T) {
	if len(from) > 0 {
		picked = from[d.IntN(len(from))]
	}
	return picked
}

func (d *dice) oneIn(n int) bool { return d.IntN(n) == 0 }
func (d *dice) node() job.NodeID { return pick[job.NodeID](d, "a", "a", "b") }
func (d *dice) name() string     { return pick(d, "x", "X", "y", "z", "Zz", "w") }
func (d *dice) thing() string    { return pick(d, "p", "p", "q") }
func (d *dice) script() job.ID   { return -job.ID(1 + d.IntN(3)) }

// spare is a node that may be removed, which is for good.
func (d *dice) spare() job.NodeID { return job.NodeID(fmt.Sprint("spare", d.now/200_000)) }

func (d *dice) user() job.UserID {
	return pick[job.UserID](d, job.FirstAdmin, 7, 7, 8, d.t.Counters.User)
}

func (d *dice) group() job.GroupID {
	return pick(d, job.ChronosGroup, job.StandardGroup, 2, d.t.Counters.Group)
}

// someJob is one that exists, or else an id that is free.
func (d *dice) someJob() *entry {
	all := []*entry{{Job: &job.Job{ID: 99, User: 7}}}
	for _, user := range slices.Sorted(slices.Values(d.JobOwners())) {
		all = slices.AppendSeq(all, d.entriesOf(user, FromStart))
	}
	return pick(d, all...)
}

func (d *dice) flight() *Flight { return cmp.Or(pick(d, sorted(d.t.Flights)...), &Flight{}) }

func (d *dice) address() Address {
	user := d.user()
	return Address{User: user, Channel: pick(d, d.ChannelsOf(user)...).ID}
}

func (d *dice) settings(j job.Job) *job.Job {
	j.SwitchOn()
	j.Enabled, j.SkipOverlap, j.AtLeastOnce = !d.oneIn(6), d.oneIn(4), d.oneIn(3)
	j.Schedule.Cron, j.CatchUp, j.Timeout = pick(d, "* * * * * *", "@hourly"), job.DefaultCatchUp, pick[job.Seconds](d, 0, 5)
	j.Retry, j.Notify.FailureCount = job.Retry{Count: d.Int32N(3), Backoff: 1}, 1+d.Int32N(2)
	if d.Version() >= 2 {
		j.Notify.Slow = pick[job.Seconds](d, 0, 1, 4)
	}
	if j.Kind() == job.HTTP && d.Version() >= 2 {
		j.Destination, j.Body = pick(d, d.DestinationsOf(j.User)...).Name, pick(d, "", "", "", "%secret:p%")
		if j.Except = nil; d.oneIn(3) {
			j.Except = []string{cmp.Or(pick(d, d.CalendarsOf(j.User)...).Name, "p")}
		}
		j.Channels = d.channelNames(j.User)
		j.AwaitResult = pick[job.Seconds](d, 0, 0, 0, 20)
	}
	if j.After = nil; !j.Local && d.Version() >= 2 && d.oneIn(3) {
		j.After = slices.Compact([]string{d.awaitable(&j), d.awaitable(&j)})
		j.Schedule.Cron, j.AfterWhen = "", pick(d, job.AfterSuccess, job.AfterFailure, job.AfterAlways)
	}
	return &j
}

// awaitable is mostly the name of a job that j could wait for.
func (d *dice) awaitable(j *job.Job) string {
	names := []string{d.name()}
	for e := range d.entriesOf(nameFor(j, "").user, FromStart) {
		if e.Job.Name != "" {
			names = append(names, e.Job.Name, e.Job.Name, e.Job.Name)
		}
	}
	return pick(d, names...)
}

func (d *dice) replay() Op {
	j, step := d.someJob().Job, d.someJob().Job
	op := Replay{User: j.User, Job: j.ID, Parallel: d.Int32N(3)}
	for i := range 1 + op.Parallel*2 {
		given := []Given{{Step: step.ID, Name: pick(d, step.After...), Verdict: pick(d, job.Succeeded, job.Failed)}}
		op.Times = append(op.Times, ReplayTime{Planned: int64(1_700_000_000 + i), Given: pick(d, nil, given)})
	}
	return op
}

func (d *dice) put() Put {
	if old := d.someJob(); old.Born != 0 && d.oneIn(2) {
		if old.Job.Kind() == job.CheckIn {
			return Put{Job: d.asCheckIn(d.settings(*old.Job)), Over: old.Revision}
		}
		return Put{Job: d.settings(*old.Job), Over: old.Revision - pick[uint64](d, 0, 0, 0, 1)}
	}
	j := job.Job{ID: pick[job.ID](d, 0, 0, 1, 2, job.OwnIDs, d.t.Counters.Job+1), User: d.user(), Name: pick(d, "", d.name(), d.name())}
	j.URL, j.Group, j.Folder = "https://u:p@example.com/", pick(d, d.GroupOf(j.User), d.group()), pick(d, d.FoldersOf(j.User)...).ID
	return Put{Job: d.settings(j), OwnerGroup: pick(d, 0, d.t.Users[j.User].Group, d.t.Users[j.User].Group, d.group())}
}

// puts keeps to what PutJobs asks of its sender.
func (d *dice) puts() Op {
	first, second := d.put(), d.put()
	if d.oneIn(2) || second.Job.ID != 0 && (second.Job.ID == first.Job.ID || second.Over == 0) {
		return PutJobs{Puts: []Put{first}}
	}
	return PutJobs{Puts: []Put{first, second}}
}

func (d *dice) claim() Op {
	op := Claim{Node: d.node(), Made: d.now, Seen: d.revision(d.LastRevision())}
	for range 4 {
		e, f := d.someJob(), d.flight()
		firing := Firing{Job: e.Job.ID, Revision: e.Revision - pick[uint64](d, 0, 0, 1), After: e.Ledger.Through, Planned: d.now / 1000, Wall: pick(d, 0, d.now/1000+3600)}
		if first := firing.After + 1; first < firing.Planned && d.oneIn(4) {
			firing.Missed = job.Stretch{First: first, Last: firing.Planned - 1, Count: firing.Planned - first}
		}
		resume := Resume{Run: f.ID}
		if d.Version() >= 2 && d.oneIn(5) {
			firing.Excluded, resume.Excluded, resume.Revision = d.thing(), d.thing(), d.Job(f.Job.ID).Revision
		}
		op.Firings, op.Resume = append(op.Firings, firing), append(op.Resume, resume)
	}
	if d.Version() >= 2 {
		op.Firings = append(op.Firings, d.timerFiring())
	}
	return op
}

func (d *dice) report() Op {
	f := d.flight()
	if !f.Held() {
		f = &Flight{Node: d.node(), Job: job.Ref{ID: d.script()}, Planned: d.now / 1000, Trigger: pick(d, job.Scheduled, job.Manual)}
	}
	outcome := pick(d, job.Ran, job.Ran, job.Ran, job.Ran, job.Missed, job.Refused, job.Cancelled)
	return Report{Node: f.Node, Kept: d.oneIn(4), Runs: []job.Run{{
		ID: f.ID, Job: f.Job, User: f.User, Planned: f.Planned, Attempt: f.Attempt, Trigger: f.Trigger, Timer: f.Timer,
		Unfinished: pick(d, 0, f.Planned-1), Retried: f.ID == 0 && d.oneIn(2),
		Result: job.Result{
			Started: d.now, Stats: job.Stats{Total: d.Int64N(5000)}, CertExpiry: pick(d, 0, 0, d.now/1000),
			Status:     pick(d, job.OK, job.OK, job.FailedHTTP, job.FailedHTTP, job.FailedTimeout),
			RetryAfter: pick[job.Seconds](d, 0, 0, 0, 7200, 1<<30),
			Outcome:    outcome, Interrupted: outcome == job.Cancelled && d.oneIn(2),
		},
	}}}
}

func (d *dice) assign() Op {
	op := Assign{Moves: map[job.NodeID][]int{}, Down: pick(d, nil, nil, []job.NodeID{d.node()})}
	op.Stopped = pick(d, nil, op.Down)
	for range 8 {
		owner := d.node()
		op.Moves[owner] = append(op.Moves[owner], ShardOfJob(d.someJob().Job), ShardOfJob(d.someTimer().Job))
	}
	return op
}

// draws has a way to make up each kind of command, and how often to do so.
var draws = map[Kind]struct {
	weight int
	draw   func(*dice) Op
}{
	kindHello: {3, func(d *dice) Op {
		id := pick(d, d.node(), d.node(), d.spare())
		return Hello{Member: Member{ID: id, Name: d.name(), Process: pick[ProcessID](d, 1, 1, 1, 1, 2), Version: d.Version() - pick(d, 0, 0, 0, 1)}}
	}},
	kindAssign:  {4, (*dice).assign},
	kindDrain:   {1, func(d *dice) Op { return Drain{Node: pick(d, d.node(), d.spare()), On: d.oneIn(4)} }},
	kindLeave:   {1, func(d *dice) Op { return Leave{Node: pick(d, "b", d.spare())} }},
	kindRemove:  {1, func(d *dice) Op { return Remove{Node: d.spare()} }},
	kindPause:   {2, func(d *dice) Op { return Pause{On: d.oneIn(6)} }},
	kindUpgrade: {1, func(*dice) Op { return Upgrade{To: 1} }},
	kindRefound: {1, func(d *dice) Op { return Refound{Copied: d.Version() >= 2 && d.oneIn(4)} }},
	kindPutJobs: {8, (*dice).puts},

	kindSetTimers:    {4, (*dice).setTimers},
	kindCancelTimer:  {1, (*dice).cancelTimer},
	kindResendTimers: {2, (*dice).resendTimers},

	kindDeleteJobs: {2, func(d *dice) Op {
		return DeleteJobs{User: d.user(), IDs: []job.ID{d.someJob().Job.ID, d.someJob().Job.ID}[:1+d.IntN(2)]}
	}},
	kindRenameJobs: {2, func(d *dice) Op {
		j := d.someJob().Job
		return RenameJobs{User: j.User, Renames: []Rename{{From: d.awaitable(j), To: pick(d, d.name(), "renamed"), Set: pick(d, "", "", "", "other")}}}
	}},
	kindSwitchJobs: {2, func(d *dice) Op {
		j := d.someJob().Job
		return SwitchJobs{User: j.User, IDs: slices.Compact([]job.ID{j.ID, pick(d, j.ID, d.someJob().Job.ID)}), On: !d.oneIn(3)}
	}},
	kindPauseJobs: {1, func(d *dice) Op {
		j := d.someJob().Job
		return PauseJobs{User: j.User, IDs: []job.ID{j.ID}, Until: d.now/1000 + d.Int64N(20)}
	}},
	kindPutCalendar: {3, func(d *dice) Op {
		user, name, from := d.user(), d.thing(), d.now/1000+d.Int64N(20)
		old := cmp.Or(d.Calendar(user, name), &job.Calendar{})
		return PutCalendar{Calendar: job.Calendar{User: user, Name: name, Spans: []job.Window{{From: from, To: from + 30}}, Revision: d.revision(old.Revision)}}
	}},
	kindAttest: {1, func(d *dice) Op { return Attesting(UseOf(d.someJob().Job, job.VerbTest, "")) }},
	kindPutMembership: {2, func(d *dice) Op {
		m := job.Membership{Team: d.user(), User: d.user(), Role: job.Role(1 + d.IntN(4))}
		m.Revision = d.revision(cmp.Or(d.Membership(m.Team, m.User), &m).Revision)
		return PutMembership{Membership: m}
	}},
	kindDeleteMembership: {1, func(d *dice) Op {
		team := d.user()
		return DeleteMembership{Team: team, User: pick(d, d.MembersOf(team)...).User}
	}},
	kindDeleteCalendar: {1, func(d *dice) Op { return DeleteCalendar{User: d.user(), Name: d.thing()} }},
	kindProceed:        {1, func(d *dice) Op { return Proceed{User: d.user()} }},
	kindChangeUserJobs: {1, func(d *dice) Op {
		return ChangeUserJobs{User: d.user(), Disable: d.oneIn(4), Group: pick(d, nil, new(d.group())), Move: pick(d, nil, &Move{To: 5})}
	}},
	kindHoldScripts: {2, func(d *dice) Op {
		script := d.settings(job.Job{ID: d.script(), StoredKind: job.Script, Local: d.oneIn(3)})
		script.Title = fmt.Sprint("script", script.ID)
		op := HoldScripts{Node: pick(d, d.node(), d.spare()), Hold: []*job.Job{script}, Drop: []job.ID{d.script()}}
		if d.Version() >= 2 {
			script.OwnerName = pick(d, "", d.name())
			op.Copies = map[job.ID]Copy{script.ID: {Digest: d.Uint64N(2), Fault: pick(d, "", "", "broken")}}
		}
		return op
	}},
	kindNoteScripts: {3, func(d *dice) Op {
		id, second := d.script(), d.now/1000
		if d.oneIn(6) {
			return NoteScripts{Notes: []ScriptNote{{Job: d.someJob().Job.ID, Finding: Stranded}}}
		}
		e := d.Job(id)
		return NoteScripts{Notes: []ScriptNote{{
			Job: id, Finding: pick(d, Stopped, Stopped, Restarted, Differing, Agreeing, Abandoned, Mended), Revision: e.Revision,
			Seen: pick(d, e.Ledger.Through, d.t.Scripts[id].Gap.Through), Lost: pick(d, job.Stretch{}, job.Stretch{First: second, Last: second, Count: 1}),
		}}}
	}},
	kindClaim:         {14, (*dice).claim},
	kindReport:        {20, (*dice).report},
	kindSweep:         {2, func(d *dice) Op { return Sweep{Jumped: pick[int64](d, 0, 0, 30_000)} }},
	kindRunNow:        {3, func(d *dice) Op { j := d.someJob().Job; return RunNow{User: j.User, Job: j.ID} }},
	kindReplay:        {2, (*dice).replay},
	kindPing:          {4, (*dice).ping},
	kindNoteSlowRuns:  {2, func(*dice) Op { return NoteSlowRuns{} }},
	kindJudgeCheckIns: {2, (*dice).judgeCheckIns},
	kindNoteOutage:    {1, func(*dice) Op { return NoteOutage{} }},
	kindCallBack: {3, func(d *dice) Op {
		f := d.flight()
		return CallBack{Run: job.Callback{Job: f.Job, Planned: f.Planned, Manual: f.Manual, Try: f.Try()}, Answer: Answer{Status: pick(d, job.OK, job.FailedOther)}}
	}},
	kindCancel: {2, func(d *dice) Op { f := d.flight(); return Cancel{User: f.User, Job: f.Job.ID, Run: pick(d, 0, f.ID)} }},
	kindPutAdmin: {1, func(d *dice) Op {
		return PutAdmin{Key: job.Key{Hash: [32]byte{1, byte(d.IntN(4))}}, Founding: d.oneIn(2)}
	}},
	kindPutUser: {3, func(d *dice) Op {
		id := pick(d, 0, d.user(), d.user())
		u := job.User{ID: id, Name: d.name(), Group: d.group(), Admin: d.oneIn(3), Revision: d.revision(d.t.Users[id].Revision)}
		return PutUser{User: u, New: d.oneIn(2)}
	}},
	kindDeleteUser: {1, func(d *dice) Op { return DeleteUser{User: d.user()} }},
	kindPutKey: {2, func(d *dice) Op {
		return PutKey{Key: job.Key{User: d.user(), Hash: [32]byte{2, byte(d.t.Counters.Key)}, ReadOnly: d.oneIn(4)}}
	}},
	kindNoteKeyUses: {1, func(d *dice) Op {
		return NoteKeyUses{Last: map[job.KeyID]int64{pick(d, sorted(d.t.Keys)...).ID: d.now/1000 - d.Int64N(9), 999: 1}}
	}},
	kindDeleteKey: {1, func(d *dice) Op { return DeleteKey{User: d.user(), Key: pick(d, sorted(d.t.Keys)...).ID} }},
	kindSignIn: {1, func(d *dice) Op {
		return SignIn{Key: pick(d, sorted(d.t.Keys)...).ID, Login: Login{Hash: [32]byte{byte(d.IntN(3))}, Expires: d.now/1000 + 60}}
	}},
	kindStartSession: {3, func(d *dice) Op {
		grants := []Grant{{d.name(), job.RoleViewer}, {d.name(), job.RoleOwner}}
		return StartSession{
			Identity: job.Identity{Issuer: "i", Subject: d.thing()}, Name: d.name(), Admin: d.oneIn(4), Grants: grants[:d.IntN(3)],
			Login: Login{Hash: [32]byte{byte(d.IntN(3))}, Expires: d.now/1000 + pick[int64](d, 5, 600)},
		}
	}},
	kindSignOut: {1, func(d *dice) Op {
		return SignOut{Key: pick(d, sorted(d.t.Keys)...).ID, Hash: [32]byte{byte(d.IntN(3))}}
	}},
	kindPutGroups: {2, func(d *dice) Op {
		var op PutGroups
		for _, id := range []job.GroupID{pick[job.GroupID](d, 0, 2), d.group()} {
			limits := job.Limits{MaxTimeout: 30, DefaultTimeout: 10, MaxFailures: d.Int32N(3) - 1, MaxJobs: pick[int32](d, 0, 0, 3)}
			op.Groups = append(op.Groups, job.Group{ID: id, Limits: limits, Revision: d.revision(d.t.Groups[id].Revision)})
		}
		return op
	}},
	kindDeleteGroup: {1, func(d *dice) Op { return DeleteGroup{Group: d.group()} }},
	kindPutFolder: {3, func(d *dice) Op {
		user := d.user()
		old := pick(d, job.Folder{}, job.Folder{ID: 5}, pick(d, d.FoldersOf(user)...))
		return PutFolder{Folder: job.Folder{ID: old.ID, User: user, Title: d.name(), Revision: d.revision(old.Revision), Channels: d.channelNames(user)}}
	}},
	kindDeleteFolder:  {1, func(d *dice) Op { return DeleteFolder{User: d.user(), Folder: pick(d, d.FoldersOf(7)...).ID} }},
	kindPutChannel:    {3, (*dice).putChannel},
	kindDeleteChannel: {1, func(d *dice) Op { return DeleteChannel(d.address()) }},
	kindPutSecret: {2, func(d *dice) Op {
		user, name := d.user(), d.thing()
		old := cmp.Or(d.Secret(user, name), &job.Secret{})
		return PutSecret{Secret: job.Secret{User: user, Name: name, Value: d.name(), Revision: d.revision(old.Revision)}}
	}},
	kindDeleteSecret: {1, func(d *dice) Op { return DeleteSecret{User: d.user(), Name: d.thing()} }},
	kindPutDestination: {4, func(d *dice) Op {
		user, name := d.user(), d.thing()
		old := cmp.Or(d.Destination(user, name), &job.Destination{})
		return PutDestination{Destination: job.Destination{
			User: user, Name: name, Concurrency: pick[int32](d, 0, 1, 2), Rate: pick[float64](d, 0, 0, 0.5),
			OAuth2: job.OAuth2{ClientSecret: pick(d, "", "", "%secret:p%")}, Revision: d.revision(old.Revision),
		}}
	}},
	kindDeleteDestination: {1, func(d *dice) Op { return DeleteDestination{User: d.user(), Name: d.thing()} }},
	kindSetSite:           {1, func(d *dice) Op { return SetSite{On: !d.oneIn(3)} }},
	kindPutTokenKey: {1, func(d *dice) Op {
		return PutTokenKey{Key: job.TokenKey{ID: d.name(), Private: []byte{1}}, First: d.oneIn(2)}
	}},
	kindPutAgentKey:    {2, (*dice).agentKey},
	kindDeleteAgentKey: {1, func(d *dice) Op { return DeleteAgentKey{Key: pick(d, 0, 0, d.fromAgent().Key)} }},
	kindMarkAgents:     {2, (*dice).markAgents},
	kindRemoveAgent:    {2, (*dice).removeAgent},
	kindAgentHello:     {3, (*dice).agentHello},
	kindAgentLeave:     {1, func(d *dice) Op { return AgentLeave{From: pick(d, FromAgent{}, FromAgent{}, d.fromAgent())} }},
	kindAgentScripts:   {4, (*dice).agentScripts},
	kindAgentClaim:     {6, (*dice).agentClaim},
	kindAgentReport:    {5, (*dice).agentReport},
	kindSeal: {2, func(d *dice) Op {
		return Seal{Mailboxes: []Address{d.address(), d.address()}, Topics: d.DueTopics(d.now)}
	}},
	kindNotice: {2, func(d *dice) Op {
		return Notice{Node: pick(d, d.node(), d.spare()), Event: pick(d, job.EventMemberDown, job.EventMemberBack, job.EventHistoryDropped)}
	}},
	kindPosted: {2, func(d *dice) Op {
		to := d.address()
		letter, _ := d.Letter(to)
		return Posted{To: to, Letter: letter.ID, Problem: pick(d, "", "refused"), Final: d.oneIn(3), RetryAfter: pick[int64](d, 0, 9000), Test: d.oneIn(8),
			Through: pick(d, letter.Pages...).Place}
	}},
}

// revision is mostly the stored one, and now and then one that is out of date.
func (d *dice) revision(stored job.Revision) job.Revision {
	return pick(d, stored, stored, stored, stored/2)
}

// op makes up the next command. Now and then it is somebody's, who may lack the right to it.
func (d *dice) op() Op {
	var urn []Kind
	for _, kind := range slices.Sorted(maps.Keys(draws)) {
		urn = append(urn, slices.Repeat([]Kind{kind}, draws[kind].weight)...)
	}
	op := draws[pick(d, urn...)].draw(d)
	if !d.oneIn(6) {
		return op
	}
	key := pick(d, sorted(d.t.Keys)...)
	return By(pick(d, Actor{Thrift: true}, Actor{User: key.User, Key: key.ID}, Actor{User: 7, Key: 999}), op)
}
