package fsm

import (
	"maps"

	"carillon/job"
)

// maxSessions is far above the number of live processes, so only long-dead ones are forgotten.
const maxSessions = 1024

// session remembers the answers that one process may still ask for again.
type session struct {
	Floor   uint64           `cbor:"1,keyasint,omitzero"`
	Replies map[uint64]Reply `cbor:"2,keyasint"`
	Used    uint64           `cbor:"3,keyasint,omitzero"` // The command counter when last heard from.
}

// sessions, unlike the values of a table, are changed in place: every command touches one.
type sessions table[ProcessID, *session]

func (s *sessions) start() { (*table[ProcessID, *session])(s).start() }

func (s *sessions) unshare() {
	*s = maps.Clone(*s)
	for process, shared := range *s {
		own := *shared
		own.Replies = maps.Clone(own.Replies)
		(*s)[process] = &own
	}
}

// once runs apply unless the command was seen before.
func (s *State) once(c *Command, apply func() Reply) Reply {
	sess := s.sessionOf(c.Process)
	sess.Used = next(&s.t.Counters.Command)
	if c.Floor > sess.Floor {
		sess.raiseFloor(c.Floor)
	}
	if c.Seq < sess.Floor {
		return refuse(job.CodeUncertain, "the command arrived after its sender had stopped waiting")
	}
	reply, seen := sess.Replies[c.Seq]
	if !seen {
		reply = apply()
		sess.Replies[c.Seq] = reply
	}
	return reply
}

// raiseFloor forgets the replies below floor. It goes by whichever are fewer: the numbers that are passed, or the replies.
func (s *session) raiseFloor(floor uint64) {
	if floor-s.Floor > uint64(len(s.Replies)) {
		maps.DeleteFunc(s.Replies, func(seq uint64, _ Reply) bool { return seq < floor })
	} else {
		for seq := s.Floor; seq < floor; seq++ {
			delete(s.Replies, seq)
		}
	}
	s.Floor = floor
}

func (s *State) sessionOf(process ProcessID) *session {
	if sess, ok := s.t.Sessions[process]; ok {
		return sess
	}
	if len(s.t.Sessions) >= maxSessions {
		oldest, used := process, s.t.Counters.Command
		for p, sess := range s.t.Sessions {
			if sess.Used <= used {
				oldest, used = p, sess.Used
			}
		}
		delete(s.t.Sessions, oldest)
	}
	sess := &session{Replies: map[uint64]Reply{}}
	s.t.Sessions[process] = sess
	return sess
}
