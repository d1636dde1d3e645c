package api

import (
	"bytes"
	"encoding/json"
	"strings"

	"carillon/job"
)

// Job is a job as a list shows it.
type Job struct {
	JobID           job.ID       `json:"jobId" doc:"Read only, except in an import"`
	Name            string       `json:"name" doc:"The job's key in a jobs file. If set, it is unique for the user"`
	Title           string       `json:"title"`
	URL             string       `json:"url"`
	Enabled         bool         `json:"enabled"`
	SaveResponses   bool         `json:"saveResponses"`
	RedirectSuccess bool         `json:"redirectSuccess"`
	RequestMethod   job.Method   `json:"requestMethod" doc:"0 GET, 1 POST, 2 OPTIONS, 3 HEAD, 4 PUT, 5 DELETE, 6 TRACE, 7 CONNECT, 8 PATCH"`
	RequestTimeout  job.Seconds  `json:"requestTimeout" doc:"Seconds; -1 is the group's default"`
	FolderID        job.FolderID `json:"folderId"`
	Schedule        Schedule     `json:"schedule"`
	Type            job.Type     `json:"type" doc:"1 for a status page's monitor. Read only, except in an import"`

	LastStatus    job.Status `json:"lastStatus" readOnly:"true"`
	LastDuration  int32      `json:"lastDuration" readOnly:"true" doc:"Milliseconds"`
	LastExecution int64      `json:"lastExecution" readOnly:"true" doc:"Unix seconds; 0 before the first run"`
	NextExecution *int64     `json:"nextExecution" readOnly:"true" doc:"Unix seconds, even if the job is disabled"`
	SSLCertExpiry *int64     `json:"sslCertExpiry" readOnly:"true" doc:"Unix seconds"`
	Failures      int32      `json:"failures" readOnly:"true" doc:"Failures in a row"`
	Running       int32      `json:"running" readOnly:"true" doc:"Attempts under way"`
	Waiting       int32      `json:"waiting" readOnly:"true" doc:"Attempts that wait for their turn"`
}

// JobDetails is a job with all its settings.
type JobDetails struct {
	Job
	UserID        job.UserID   `json:"userId" doc:"Read only, except in an import"`
	GroupID       job.GroupID  `json:"groupId" doc:"Read only, except in an import"`
	Auth          Auth         `json:"auth"`
	Notification  Notification `json:"notification"`
	ExtendedData  ExtendedData `json:"extendedData"`
	Overlap       string       `json:"overlap" enum:"allow,skip"`
	Delivery      string       `json:"delivery" enum:"at-most-once,at-least-once"`
	CatchUp       job.Seconds  `json:"catchUp" doc:"How many seconds late the latest firing may still start"`
	Spread        job.Seconds  `json:"spread" doc:"Moves every firing later by a stable number of seconds below this"`
	Retry         Retry        `json:"retry"`
	Success       Success      `json:"success"`
	SigningSecret string       `json:"signingSecret" doc:"A Standard Webhooks secret: whsec_ and base64"`
	VerifyTLS     bool         `json:"verifyTls"`
	ConnectAhead  bool         `json:"connectAhead"`
}

// The values of JobDetails.Overlap and JobDetails.Delivery.
const (
	OverlapAllow = "allow"
	OverlapSkip  = "skip"
	AtMostOnce   = "at-most-once"
	AtLeastOnce  = "at-least-once"
)

// Auth is a job's HTTP Basic login.
type Auth struct {
	User     string `json:"user"`
	Password string `json:"password"`
	Enable   bool   `json:"enable"`
}

// Notification says which events raise an alert.
type Notification struct {
	FailureCount int32       `json:"onFailureCount" doc:"Failures in a row before onFailure tells"`
	CertWarning  job.Seconds `json:"onSslCertExpirySeconds"`
	OnFailure    bool        `json:"onFailure"`
	OnSuccess    bool        `json:"onSuccess" doc:"On the first success after failures"`
	OnDisable    bool        `json:"onDisable"`
	OnCertExpiry bool        `json:"onSslCertExpiry"`
	OnMissed     bool        `json:"onMissed" doc:"On missed, unknown and refused firings"`
}

// ExtendedData is a request's headers and body.
type ExtendedData struct {
	Headers Headers `json:"headers"`
	Body    string  `json:"body"`
}

// Retry says how often a failed firing is tried again.
type Retry struct {
	Count   int32       `json:"count"`
	Backoff job.Seconds `json:"backoff" doc:"Seconds before the first retry. Each later wait is twice as long"`
}

// Success is the user's own meaning of a good answer.
type Success struct {
	Codes        string `json:"statusCodes" doc:"Such as 200-299,404. Empty means 200-299"`
	BodyContains string `json:"bodyContains"`
	BodyLacks    string `json:"bodyLacks"`
}

// Headers maps names to values.
type Headers map[string]string

// UnmarshalJSON replaces the headers whole, unless it is given null. PHP writes no headers as [].
func (h *Headers) UnmarshalJSON(data []byte) error {
	if isNull(data) {
		return nil
	}
	if *h = (Headers{}); len(bytes.Trim(data, "[] \t\r\n")) == 0 {
		return nil
	}
	return json.Unmarshal(data, (*map[string]string)(h))
}

// NewJob is a job with the defaults of the REST API: switched off, with a schedule that never fires.
func NewJob() JobDetails {
	j := job.New()
	return DetailsOf(&j)
}

// JobOf shows a job's main settings. The members that tell of its runs are left zero.
func JobOf(j *job.Job) Job {
	return Job{
		JobID: j.ID, Name: j.Name, Title: j.Title, URL: j.URL, Enabled: j.Enabled, Type: j.Type,
		SaveResponses: j.SaveResponses, RedirectSuccess: j.RedirectSuccess, FolderID: j.Folder,
		RequestMethod: j.Method, RequestTimeout: j.Timeout, Schedule: ScheduleOf(j.Schedule),
	}
}

// DetailsOf is JobOf with all the settings.
func DetailsOf(j *job.Job) JobDetails {
	d := JobDetails{
		Job: JobOf(j), UserID: j.User, GroupID: j.Group,
		Auth: Auth(j.Auth), Notification: Notification(j.Notify), Retry: Retry(j.Retry), Success: Success(j.Success),
		ExtendedData: ExtendedData{Headers: make(Headers, len(j.Headers)), Body: asJSONShows(j.Body)},
		Overlap:      OverlapAllow, Delivery: AtMostOnce, CatchUp: j.CatchUp, Spread: j.Spread,
		SigningSecret: j.SigningSecret, VerifyTLS: !j.SkipVerify, ConnectAhead: !j.NoConnectAhead,
	}
	for _, h := range j.Headers {
		d.ExtendedData.Headers[h.Name] = h.Value
	}
	if j.SkipOverlap {
		d.Overlap = OverlapSkip
	}
	if j.AtLeastOnce {
		d.Delivery = AtLeastOnce
	}
	return d
}

// WithoutSecrets is job.Job.WithoutSecrets for a job that a node has sent.
func (d JobDetails) WithoutSecrets() JobDetails {
	j := job.New()
	_ = d.Store(&j) // The node has accepted it.
	hidden := DetailsOf(j.WithoutSecrets())
	d.URL, d.Auth, d.ExtendedData, d.SigningSecret = hidden.URL, hidden.Auth, hidden.ExtendedData, hidden.SigningSecret
	return d
}

// asJSONShows replaces each byte that is not UTF-8, as encoding does. A Thrift client may store such a body.
func asJSONShows(body string) string { return string([]rune(body)) }

// Store writes the settings into j as they are. It leaves j's id, owner, group and type alone.
func (d *JobDetails) Store(j *job.Job) (err error) {
	j.Name, j.Title, j.URL, j.Enabled, j.Folder = d.Name, d.Title, d.URL, d.Enabled, d.FolderID
	j.SaveResponses, j.RedirectSuccess, j.Method, j.Timeout = d.SaveResponses, d.RedirectSuccess, d.RequestMethod, d.RequestTimeout
	j.Auth, j.Notify, j.Retry, j.Success = job.Auth(d.Auth), job.Notify(d.Notification), job.Retry(d.Retry), job.Success(d.Success)
	j.SkipOverlap, j.AtLeastOnce, j.CatchUp, j.Spread = d.Overlap == OverlapSkip, d.Delivery == AtLeastOnce, d.CatchUp, d.Spread
	j.SigningSecret, j.SkipVerify, j.NoConnectAhead = d.SigningSecret, !d.VerifyTLS, !d.ConnectAhead
	if d.ExtendedData.Body != asJSONShows(j.Body) {
		j.Body = d.ExtendedData.Body
	}
	j.Headers = nil
	for name, value := range d.ExtendedData.Headers {
		j.Headers = append(j.Headers, job.Header{Name: name, Value: value})
	}
	j.Tidy()
	j.Schedule, err = d.Schedule.over(j.Schedule)
	return job.First(err, oneOf("overlap", d.Overlap, OverlapAllow, OverlapSkip), oneOf("delivery", d.Delivery, AtMostOnce, AtLeastOnce))
}

func oneOf(field, value, first, second string) error {
	if value != first && value != second {
		return job.Invalid(field, "is %.40q; it must be %s or %s", value, first, second)
	}
	return nil
}

// Edit applies a patch to j with cron-job.org's trimming. What is sent back as it was shown stays as it is.
func Edit(j *job.Job, patch Patch[JobDetails]) error {
	shown := DetailsOf(j)
	d := shown
	if err := patch.Onto(&d); err != nil {
		return err
	}
	trim(&d.Name, shown.Name)
	trim(&d.Title, shown.Title)
	trim(&d.URL, shown.URL)
	d.Schedule.tidy(&shown.Schedule)
	var err error
	if d.ExtendedData.Headers, err = d.ExtendedData.Headers.tidied(shown.ExtendedData.Headers); err != nil {
		return err
	}
	return d.Store(j)
}

func trim(text *string, shown string) {
	if *text != shown {
		*text = strings.TrimSpace(*text)
	}
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

func (h Headers) tidied(shown Headers) (Headers, error) {
	tidy := make(Headers, len(h))
	for name, value := range h {
		if old, had := shown[name]; !had || old != value {
			name, value = strings.TrimSpace(lineBreaks.Replace(name)), strings.TrimSpace(lineBreaks.Replace(value))
			if name == "" || value == "" {
				continue
			}
		}
		if _, twice := tidy[name]; twice {
			return nil, job.Invalid("extendedData.headers", "%.40q is given twice", name)
		}
		tidy[name] = value
	}
	return tidy, nil
}

// JobRequest is the body that creates or changes a job.
type JobRequest struct {
	Job Patch[JobDetails] `json:"job" required:"true"`
}

// JobCreated names a new job.
type JobCreated struct {
	JobID job.ID `json:"jobId"`
}

// JobAnswer holds one job.
type JobAnswer struct {
	JobDetails JobDetails `json:"jobDetails"`
}

// JobQuery picks jobs. The zero value picks all.
type JobQuery struct {
	Limit   int    `query:"limit" minimum:"0" doc:"The size of a page. Pages go by ascending id"`
	After   job.ID `query:"after" minimum:"0" doc:"The next of the page before"`
	Search  string `query:"search" maxLength:"256" doc:"Words that must all be in the title, name or URL"`
	Name    string `query:"name" doc:"An exact name"`
	Folder  string `query:"folderId" pattern:"^-?[0-9]{1,10}$" patternDescription:"a folder's id"`
	Enabled string `query:"enabled" enum:"true,false"`
	Failing bool   `query:"failing" doc:"Only jobs whose last run failed"`
}

// JobList is some or all of a user's jobs.
type JobList struct {
	Jobs []Job `json:"jobs"`
	JobPage
}

// JobDetailsList is JobList with all the settings.
type JobDetailsList struct {
	Jobs []JobDetails `json:"jobs"`
	JobPage
}

// JobPage says where a list of jobs stands.
type JobPage struct {
	SomeFailed bool   `json:"someFailed" doc:"Always false: every node knows every job"`
	Total      int    `json:"total" doc:"All the user's jobs, whatever the query"`
	Next       job.ID `json:"next,omitempty" doc:"The after of the next page; absent on the last"`
}

// JobIDs is the body of a change to several jobs.
type JobIDs struct {
	JobIDs []job.ID `json:"jobIds" required:"true"`
}
