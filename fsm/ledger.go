package fsm

import (
	"cmp"
	"math"
	"slices"
)

// clockSlack is how many seconds a ledger may stand ahead of the clock before we take it that the
// clock has come back from a jump. Claims and clock offsets between members stay below it.
const clockSlack = 3

// maxSpans bounds a ledger. Joining two spans only forbids more, so it is always safe.
const maxSpans = 6

// Span is the Unix seconds From to To, both included.
type Span struct {
	From int64 `cbor:"1,keyasint,omitzero"`
	To   int64 `cbor:"2,keyasint,omitzero"`
}

// Ledger records which of a job's planned times are used up.
//
// One high-water mark would do for "never twice", but a clock that jumped a year ahead and came back
// would then silence the job for a year. So the times that were really handed out are kept apart
// from the cursor, and the gaps between them stay open.
type Ledger struct {
	// Through is the cursor: every firing up to it is claimed or on record.
	Through int64 `cbor:"1,keyasint,omitzero"`
	// Spent covers every planned time that was ever granted. It is sorted.
	Spent []Span `cbor:"2,keyasint,omitzero"`
	// Wall is the [job.Timetable.Wall] of the firing at the cursor, if one was granted there. A node with other
	// zone data puts that time of day at another second, and must not fire it again.
	Wall int64 `cbor:"3,keyasint,omitzero" since:"2"`
}

// Ahead reports whether the cursor was set by a clock that has since come back.
func (l Ledger) Ahead(now int64) bool { return l.Through > now+clockSlack }

// Cursor is the Unix second after which to look for the next firing.
func (l Ledger) Cursor(now int64) int64 {
	if l.Ahead(now) {
		return now
	}
	return l.Through
}

// admits is the rule that keeps a firing from starting twice.
func (l Ledger) admits(f *Firing, now int64) bool {
	_, spent := l.SpentUntil(f.Planned)
	return !spent && f.After == l.Through && (max(f.Planned, f.Missed.Last) > l.Through || l.Ahead(now))
}

// SpentUntil reports whether planned is used up, and if so where that span ends.
func (l Ledger) SpentUntil(planned int64) (int64, bool) {
	for _, span := range l.Spent {
		if span.From <= planned && planned <= span.To {
			return span.To, true
		}
	}
	return 0, false
}

// OpenUntil is the last second before the first spent span that begins after planned.
func (l Ledger) OpenUntil(planned int64) int64 {
	for _, span := range l.Spent {
		if span.From > planned {
			return span.From - 1
		}
	}
	return math.MaxInt64
}

// grant spends planned. If nothing was missed since the last grant, it extends that grant's span.
func (l Ledger) grant(planned int64) Ledger {
	from := planned
	if _, follows := l.SpentUntil(l.Through); follows && l.Through < planned {
		from = l.Through
	}
	return l.spend(Span{from, planned})
}

// spend returns the ledger with add used up, and the cursor at its end.
func (l Ledger) spend(add Span) Ledger {
	spans := make([]Span, 0, len(l.Spent)+1)
	for _, span := range l.Spent {
		if span.To < add.From || add.To < span.From {
			spans = append(spans, span)
		}
	}
	joined := add
	for _, span := range l.Spent {
		if span.To >= add.From && add.To >= span.From {
			joined = Span{min(joined.From, span.From), max(joined.To, span.To)}
		}
	}
	spans = append(spans, joined)
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	if len(spans) > maxSpans {
		i := narrowestGap(spans, slices.Index(spans, joined))
		spans[i].To = spans[i+1].To
		spans = slices.Delete(spans, i+1, i+2)
	}
	return Ledger{Through: add.To, Spent: spans}
}

// narrowestGap picks the span after which a gap is to be closed. Any gap may be where a wrong clock will
// come back to, so it is the one that would silence the job least, and never one beside the cursor's span.
func narrowestGap(spans []Span, cursor int) int {
	width := func(i int) int64 { return spans[i+1].From - spans[i].To }
	best := -1
	for i := range len(spans) - 1 {
		if i != cursor && i+1 != cursor && (best < 0 || width(i) < width(best)) {
			best = i
		}
	}
	return best
}
