package fsm

import "carillon/job"

// skipping is a job's newest history entry, for as long as further skipped firings can be added to it.
type skipping struct {
	Run     job.RunID   `cbor:"1,keyasint,omitzero" since:"2"`
	Stretch job.Stretch `cbor:"2,keyasint,omitzero" since:"2"`
	Text    string      `cbor:"3,keyasint,omitzero" since:"2"`
	Meant   bool        `cbor:"4,keyasint,omitzero" since:"2"`
}

// skip puts on record firings of e that its owner has asked to leave out, and those of the steps after it.
func (st *step) skip(e *entry, firings job.Stretch, why string) {
	run := st.newRun(e, job.Skipped, why)
	run.Meant = true
	run.Cover(firings)
	st.recordSkip(e, new(run))
	st.neverBegan(e, &run)
}

// skipFlight is skip for a firing that has a flight. Of a retry, the failure before it stays the last word.
func (st *step) skipFlight(f *Flight, why string) {
	if f.Failure != nil {
		st.closeFlight(f, job.Skipped, why)
		return
	}
	e, run := st.entryOf(f.Job), st.runOf(f, job.Skipped, why)
	run.Meant = true
	st.dropFlight(f.ID)
	st.record(e, run)
	st.ended(e, f.Pass(), &run)
}

// recordSkip adds skipped firings to the job's newest entry, if that has the same reason, or else records run.
func (st *step) recordSkip(e *entry, run *job.Run) {
	const day = 24 * 60 * 60
	added := job.Stretch{First: run.Planned, Last: run.Planned, Count: 1}
	if run.Count > 0 {
		added.First, added.Count = run.First, run.Count
	}
	last := st.t.Skips[e.Job.ID]
	// History files an entry under the UTC day of its last firing, and replaces it only there.
	if last.Text == run.Text && last.Meant == run.Meant && last.Stretch.Last < added.First && last.Stretch.Last/day == added.Last/day {
		run.ID, added.First, added.Count = last.Run, last.Stretch.First, last.Stretch.Count+added.Count
		run.Cover(added)
		st.effects.Recounted += last.Stretch.Count
	}
	st.record(e, *run)
	st.t.Skips[e.Job.ID] = skipping{run.ID, added, run.Text, run.Meant}
}
