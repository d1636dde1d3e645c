package fsm

import (
	"fmt"
	"slices"
	"strings"

	"carillon/job"
)

// Obstacle is what keeps a script from running on every node that has its file.
type Obstacle struct {
	Why string `cbor:"1,keyasint,omitzero"`
	// Outcome is what becomes of its firings: Missed, or Unknown if they may be running out of sight.
	Outcome job.Outcome `cbor:"2,keyasint,omitzero"`
	// Broken is set if each of the files has an error, or the script has a ChainFault.
	Broken bool `cbor:"3,keyasint,omitzero"`
}

// None reports whether nothing is in the way.
func (o Obstacle) None() bool { return o.Why == "" }

// Obstacle says why no node runs the script. It is the zero value if one does, or the job is no script.
func (s *State) Obstacle(id job.ID) Obstacle {
	copies := s.Copies(id)
	all := Obstacle{Broken: len(copies) > 0}
	var whys []string
	for _, c := range copies {
		o := s.obstacleOf(id, c)
		if o.None() {
			return s.chainObstacle(id)
		}
		whys, all.Outcome, all.Broken = append(whys, o.Why), o.Outcome, all.Broken && o.Broken
	}
	all.Why = strings.Join(whys, "; ")
	return all
}

func (s *State) chainObstacle(id job.ID) Obstacle {
	if fault := s.ChainFault(id); fault != "" {
		return Obstacle{Why: fault, Outcome: job.Missed, Broken: true}
	}
	return Obstacle{}
}

func (s *State) obstacleOf(id job.ID, c Copy) Obstacle {
	missed := func(what string) Obstacle {
		return Obstacle{Why: s.hostLabel(c.Node) + " " + what, Outcome: job.Missed}
	}
	switch m, member := s.host(c.Node); {
	case !member && c.Heir == c.Node:
		return missed("has not joined since the cluster was restored or recovered")
	case !member && c.Heir != "":
		return missed("was replaced by a node that lacks the file")
	case !member:
		return missed("was removed, and no other has the file")
	case c.Fault != "":
		return Obstacle{Why: fmt.Sprintf("the file on %s has an error: %s", s.hostLabel(c.Node), c.Fault), Outcome: job.Missed, Broken: true}
	case m.Leaving:
		return missed("was shut down")
	case m.DownSince != 0 && s.entry(id).Job.Local:
		return Obstacle{Why: s.hostLabel(c.Node) + " is down, or cut off and still running it", Outcome: job.Unknown}
	case m.DownSince != 0:
		return missed("is down or cut off")
	case m.Drained && !s.entry(id).Job.Local:
		return missed("is drained")
	}
	return Obstacle{}
}

// Difference says how the files of a cluster-scoped script differ between the nodes that are up, or is empty.
func (s *State) Difference(id job.ID) string {
	copies := s.t.Scripts[id].Copies
	if len(copies) < 2 {
		return ""
	}
	copies = without(copies, func(c Copy) bool { return s.downSince(c.Node) != 0 })
	alike := func(a, b Copy) bool { return a.Digest == b.Digest && (a.Fault == "") == (b.Fault == "") }
	var versions []string
	for rest := copies; len(rest) > 0; {
		first := rest[0]
		var names []string
		for _, c := range rest {
			if alike(c, first) {
				names = append(names, s.NodeName(c.Node))
			}
		}
		if len(names) == len(copies) {
			return ""
		}
		slices.Sort(names)
		version := "one version on " + strings.Join(names, " and ")
		if first.Fault != "" {
			version += ", which has an error"
		}
		versions, rest = append(versions, version), without(rest, func(c Copy) bool { return alike(c, first) })
	}
	// Files that are all broken do not take turns: that is an Obstacle.
	if !slices.ContainsFunc(copies, func(c Copy) bool { return c.Fault == "" }) {
		return ""
	}
	slices.Sort(versions)
	return "there is " + strings.Join(versions, "; ")
}
