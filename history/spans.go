package history

import (
	"slices"
	"sort"
)

// Span is the records numbered From to To, both included.
type Span struct {
	From uint64 `cbor:"1,keyasint,omitzero"`
	To   uint64 `cbor:"2,keyasint,omitzero"`
}

// spans is a set of record numbers: in order, and with a gap between any two members.
type spans []Span

// search finds the first span that reaches seq.
func (s spans) search(seq uint64) int {
	return sort.Search(len(s), func(i int) bool { return s[i].To >= seq })
}

func (s spans) has(seq uint64) bool {
	i := s.search(seq)
	return i < len(s) && s[i].From <= seq
}

// last is the highest member, or 0.
func (s spans) last() uint64 {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].To
}

// add works in place. It takes spans in any order, and ignores invalid ones.
func (s *spans) add(more ...Span) {
	for _, span := range more {
		if span.From == 0 || span.From > span.To {
			continue
		}
		first := s.search(span.From - 1)
		end := first
		for ; end < len(*s) && (*s)[end].From-1 <= span.To; end++ {
			span = Span{min(span.From, (*s)[end].From), max(span.To, (*s)[end].To)}
		}
		*s = slices.Replace(*s, first, end, span)
	}
}

func (s spans) without(other spans) spans {
	var rest spans
next:
	for _, span := range s {
		for _, cut := range other[other.search(span.From):] {
			if cut.From > span.To {
				break
			}
			if cut.From > span.From {
				rest = append(rest, Span{span.From, cut.From - 1})
			}
			if cut.To >= span.To {
				continue next
			}
			span.From = cut.To + 1
		}
		rest = append(rest, span)
	}
	return rest
}

func (s spans) within(other spans) spans { return s.without(s.without(other)) }

func spansOf(list ...Span) spans {
	var set spans
	set.add(list...)
	return set
}
