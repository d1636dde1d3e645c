package protocol

import (
	"maps"
	"slices"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/protocol/chronos"
)

// newJob is a job as chronos starts one.
func newJob(user job.UserID, id job.ID) job.Job {
	j := job.NewChronos()
	j.User, j.ID = user, id
	return j
}

// identify reads an identifier, which a client may leave out.
func identify(in *chronos.JobIdentifier) (job.UserID, job.ID) {
	if in == nil {
		return 0, 0
	}
	return job.UserID(in.UserId), job.ID(in.JobId)
}

func identifier(user job.UserID, id job.ID) *chronos.JobIdentifier {
	return &chronos.JobIdentifier{JobId: int64(id), UserId: int64(user)}
}

// apply lays the parts that a client sent over j, so whatever Thrift cannot express is kept.
// It replaces j's slices and never writes into them. After an error, j is half changed.
func apply(in *chronos.Job, j *job.Job) error {
	if a := in.Authentication; a != nil {
		j.Auth = job.Auth{Enable: a.Enable, User: a.User, Password: a.Password}
	}
	if n := in.Notification; n != nil {
		j.Notify.OnFailure, j.Notify.OnSuccess, j.Notify.OnDisable = n.OnFailure, n.OnSuccess, n.OnDisable
		j.Notify.FailureCount = n.OnFailureCount
		j.Notify.OnCertExpiry, j.Notify.CertWarning = n.OnSslCertExpiry, job.Seconds(n.OnSslCertExpirySeconds)
	}
	if e := in.ExtendedData; e != nil {
		j.Body = e.Body
		if !maps.Equal(e.Headers, headerMap(j.Headers)) { // A map cannot show a repeated name.
			j.Headers = nil
			for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
				j.Headers = append(j.Headers, job.Header{Name: name, Value: e.Headers[name]})
			}
		}
	}
	return job.First(applyMetadata(in.MetaData, j), applyData(in.Data, j), applySchedule(in.Schedule, &j.Schedule))
}

func applyMetadata(in *chronos.JobMetadata, j *job.Job) error {
	if in == nil {
		return nil
	}
	j.Enabled, j.Title, j.SaveResponses, j.Type = in.Enabled, in.Title, in.SaveResponses, job.Type(in.Type)
	if in.UserGroupId != nil {
		j.Group = job.GroupID(*in.UserGroupId)
	}
	if in.RequestTimeout != nil {
		j.Timeout = job.Seconds(*in.RequestTimeout)
	}
	if in.RedirectSuccess != nil {
		j.RedirectSuccess = *in.RedirectSuccess
	}
	if in.FolderId != nil {
		j.Folder = job.FolderID(*in.FolderId)
	}
	// Checked as sent: in a byte, 256 would pass for 0.
	return job.CheckRange("type", in.Type, chronos.JobType_DEFAULT, chronos.JobType_MONITORING)
}

func applyData(in *chronos.JobData, j *job.Job) error {
	if in == nil {
		return nil
	}
	j.URL, j.Method = in.URL, job.Method(in.RequestMethod)
	return job.CheckRange("requestMethod", in.RequestMethod, chronos.RequestMethod_GET, chronos.RequestMethod_PATCH)
}

func applySchedule(in *chronos.JobSchedule, spec *schedule.Spec) error {
	if in == nil {
		return nil
	}
	sets, err := job.NewSets(in.Minutes, in.Hours, in.Mdays, in.Months, in.Wdays)
	// The sets go first, as the client saw them in the old zone.
	*spec = spec.WithSets(sets)
	spec.Zone = in.Timezone
	if in.ExpiresAt != nil {
		spec.ExpiresAt = *in.ExpiresAt
	}
	return err
}

// jobSummary is a job as a list shows it: without its login, notification settings, headers and body.
func jobSummary(j *job.Job, h job.Health) *chronos.Job {
	return &chronos.Job{
		Identifier: identifier(j.User, j.ID),
		MetaData: &chronos.JobMetadata{
			Enabled: j.Enabled, Title: j.Title, SaveResponses: j.SaveResponses, Type: chronos.JobType(j.Type),
			UserGroupId: new(int64(j.Group)), RequestTimeout: new(int32(j.Timeout)),
			RedirectSuccess: new(j.RedirectSuccess), FolderId: new(int32(j.Folder)),
		},
		ExecutionInfo: &chronos.JobExecutionInfo{
			LastStatus: chronos.JobStatus(h.LastStatus), LastFetch: h.LastStarted, LastDuration: h.LastDuration,
			FailCounter: h.Failures, UnfilteredFailCounter: h.Streak, SslCertExpiry: unlessZero(h.CertExpiry),
		},
		Schedule: wireSchedule(j.Schedule),
		Data:     &chronos.JobData{URL: j.URL, RequestMethod: chronos.RequestMethod(j.Method)},
	}
}

func jobDetails(j *job.Job, h job.Health) *chronos.Job {
	out := jobSummary(j, h)
	out.Authentication = &chronos.JobAuthentication{Enable: j.Auth.Enable, User: j.Auth.User, Password: j.Auth.Password}
	out.Notification = &chronos.JobNotification{
		OnFailure: j.Notify.OnFailure, OnSuccess: j.Notify.OnSuccess, OnDisable: j.Notify.OnDisable,
		OnFailureCount:  j.Notify.FailureCount,
		OnSslCertExpiry: j.Notify.OnCertExpiry, OnSslCertExpirySeconds: int32(j.Notify.CertWarning),
	}
	out.ExtendedData = &chronos.JobExtendedData{Body: j.Body, Headers: headerMap(j.Headers)}
	return out
}

func wireSchedule(spec schedule.Spec) *chronos.JobSchedule {
	sets := spec.NearestSets()
	return &chronos.JobSchedule{
		Minutes: wireSet(sets.Minutes), Hours: wireSet(sets.Hours), Mdays: wireSet(sets.MDays),
		Months: wireSet(sets.Months), Wdays: wireSet(sets.WDays), Timezone: spec.Zone, ExpiresAt: new(spec.ExpiresAt),
	}
}

func wireSet(set schedule.Set) []int8 {
	return convert(set.Values(), func(value int) int8 { return int8(value) })
}

func headerMap(headers []job.Header) map[string]string {
	byName := make(map[string]string, len(headers))
	for _, h := range headers {
		byName[h.Name] = h.Value
	}
	return byName
}

func unlessZero(n int64) *int64 {
	if n == 0 {
		return nil
	}
	return &n
}

func convert[From, To any](list []From, each func(From) To) []To {
	out := make([]To, len(list))
	for i, item := range list {
		out[i] = each(item)
	}
	return out
}
