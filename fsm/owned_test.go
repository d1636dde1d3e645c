package fsm

import (
	"fmt"
	"testing"

	"carillon/job"
)

func TestAThingChangesOnlyOverItsStoredRevision(t *testing.T) {
	r := newRig(t)
	id := job.FolderID(r.must(PutFolder{Folder: job.Folder{User: 7, Title: "from version 1"}}).IDs[0])
	r.must(Upgrade{To: 2})
	for i := range 2 {
		read, _ := r.state.Folder(7, id)
		read.Title = fmt.Sprint("renamed ", i)
		r.must(PutFolder{Folder: read})
		r.refused(PutFolder{Folder: read}, job.CodeConflict)
	}
}

func TestThingsAreBoundedOrderedAndGoWithTheirOwner(t *testing.T) {
	r := newRig(t)
	r.cast()
	for _, title := range []string{"b", "C", "a"} {
		r.must(PutFolder{Folder: job.Folder{User: 7, Title: title}})
	}
	if f := r.state.FoldersOf(7); f[0].Title+f[1].Title+f[2].Title != "abC" {
		t.Errorf("the folders are %+v", f)
	}
	channel := func(user job.UserID, n int) Op {
		return PutChannel{Channel: job.Channel{User: user, Target: fmt.Sprint(n)}}
	}
	for n := range 20 {
		r.must(channel(7, n))
	}
	r.refused(channel(7, 20), job.CodeLimit)
	r.must(channel(8, 0))
	r.put(chronosJob(1))
	r.fire(1, 1, job.FailedHTTP)

	r.must(DeleteUser{User: 7})
	s := r.state
	if left := len(s.FoldersOf(7)) + len(s.ChannelsOf(7)) + len(s.KeysOf(7)) + s.JobCount(7) + len(s.t.Outbox); left != 0 || len(s.ChannelsOf(8)) != 1 {
		t.Errorf("%d of the user's things are left, and the other user has %d channels", left, len(s.ChannelsOf(8)))
	}
}
