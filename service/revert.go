package service

import (
	"context"

	"carillon/fsm"
	"carillon/job"
)

// Reverted is what a revert did, or in a dry run would do. Show its jobs only through Hide.
type Reverted struct {
	// Before is nil if the job had been deleted.
	Before, After *job.Job
	Hide          func(*job.Job) *job.Job
}

// Revert gives one of the caller's jobs the settings that it had at a revision. A deleted job is made again under
// its id, without its history. What has passed or gone since, such as a one-off's time or a secret, is judged as in any edit.
func (s *Service) Revert(ctx context.Context, c Caller, id job.ID, revision uint64, dryRun bool) (Reverted, error) {
	if job.KindByID(id) == job.Script {
		return Reverted{}, job.First(s.begin(ctx, &c, fsm.Edit), s.refuseScripts(c, id), job.NoJob(id))
	}
	var result Reverted
	err := s.putJobs(ctx, &c, fsm.Edit, func() ([]fsm.Put, error) {
		put, old, err := s.planRevert(c, id, revision)
		result = Reverted{Before: old, After: put.Job, Hide: c.hider(false)}
		if err == nil && dryRun {
			return nil, s.checkPut(put)
		}
		return []fsm.Put{put}, err
	})
	if err == nil && !dryRun {
		s.warnOfMismatch(c, id)
	}
	return result, err
}

// checkPut says why the state, as it stands, would refuse put.
func (s *Service) checkPut(put fsm.Put) (err error) {
	s.parts.Machine.Read(func(st *fsm.State) {
		if refusal := fsm.NewAdmission(0).Admit(st, []fsm.Put{put}); refusal != nil {
			err = refusal
		} else if refusal := st.CheckChains([]*job.Job{put.Job}, nil); refusal != nil {
			err = refusal
		}
	})
	return err
}

func (s *Service) planRevert(c Caller, id job.ID, revision uint64) (put fsm.Put, old *job.Job, err error) {
	then, now, err := s.parts.Machine.JobAt(c.User, id, revision)
	if err = job.First(s.checkTrailKept(), err); err != nil {
		return put, nil, err
	}
	if _, known := s.keeperOf(c, id); !known {
		return put, nil, job.NoJob(id)
	}
	switch {
	case then == nil:
		return put, nil, job.Errorf(job.CodeNotFound, "job %d has no revision %d on record; `carillon job log %[1]d` lists those that it has", id, revision)
	case now.Exists() && now.Job.User != c.User:
		return put, nil, job.Clash("jobId", "another user's job has taken the id %d", id)
	case now.Exists() && now.Job.Kind() != then.Kind():
		return put, nil, job.Clash("revision", "job %d was another one then, of the kind %s", id, then.Kind())
	}
	owner, start := s.ownerOf(c.User), now.Job
	if !now.Exists() {
		start = new(*then)
		start.Enabled, start.Pause = false, job.Window{} // So that a one-off whose time has passed is refused, as a new one is.
		if owner.registered {
			start.Group = owner.group
		}
		if s.may(c, fsm.Exempt) != nil {
			start.Group, start.Type = owner.group, job.Default
		}
	}
	j, err := s.edited(c, start, now.Exists(), byRevert, func(j *job.Job) error {
		*j = *then
		j.Group = start.Group // It follows the user, and is no part of what is put back.
		if s.folderIsGone(j) {
			c.warn("folderId", "the job's folder has been deleted since, so the job is in none")
			j.Folder = 0
		}
		return nil
	})
	put = owner.put(now, j)
	put.Reverts = revision
	return put, now.Job, err
}

// folderIsGone is false for the folders of a cron-job.org site, which are kept there.
func (s *Service) folderIsGone(j *job.Job) bool {
	return j.Folder > job.OwnFolderIDs && fsm.Get(s.parts.Machine, func(st *fsm.State) bool {
		_, err := st.Folder(j.User, j.Folder)
		return err != nil
	})
}
