package node

import (
	"testing"

	"carillon/job"
)

func TestDeadChannelsLeaveSendersForOtherUsers(t *testing.T) {
	s := newSenders(mailSenders)
	for range 20 {
		s.take(1, false)
	}
	if !s.take(2, true) {
		t.Error("one user's channels left no sender for another's retry")
	}
	for user := job.UserID(100); user < 200; user++ {
		s.take(user, true)
	}
	if !s.take(3, false) {
		t.Error("channels that are known to fail left no sender for one that works")
	}
	for user, held := range s.held {
		for range held {
			s.release(user)
		}
	}
	if s.taken != 0 || len(s.held) != 0 {
		t.Errorf("%+v is left", s)
	}
}
