package jobsfile

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"carillon/job"
	"carillon/job/schedule"
	"carillon/web/api"
)

// entry is one [[job]]. A key that is left out is nil or zero. The rest tag is the key's name in the REST API.
type entry struct {
	Name     string       `toml:"name" rest:"name"`
	Title    string       `toml:"title" rest:"title"`
	Folder   string       `toml:"folder" rest:"folderId"`
	FolderID job.FolderID `toml:"folder_id"` // For a folder that only a cron-job.org site knows.
	Enabled  *bool        `toml:"enabled" rest:"enabled"`
	URL      string       `toml:"url" rest:"url"`

	Cron     string  `toml:"cron" rest:"schedule.cron"`
	At       moment  `toml:"at" rest:"schedule.at"`
	Minutes  *[]int  `toml:"minutes" rest:"schedule.minutes"`
	Hours    *[]int  `toml:"hours" rest:"schedule.hours"`
	MDays    *[]int  `toml:"mdays" rest:"schedule.mdays"`
	Months   *[]int  `toml:"months" rest:"schedule.months"`
	WDays    *[]int  `toml:"wdays" rest:"schedule.wdays"`
	Timezone *string `toml:"timezone" rest:"schedule.timezone"`
	Expires  moment  `toml:"expires" rest:"schedule.expiresAt"`

	Method        string            `toml:"method" rest:"requestMethod"`
	Headers       map[string]string `toml:"headers" rest:"extendedData.headers"`
	Body          string            `toml:"body" rest:"extendedData.body"`
	AuthUser      string            `toml:"auth_user" rest:"auth.user"`
	AuthPassword  string            `toml:"auth_password" rest:"auth.password"`
	AuthEnabled   *bool             `toml:"auth_enabled" rest:"auth.enable"`
	SigningSecret string            `toml:"signing_secret" rest:"signingSecret"`
	Timeout       *Span             `toml:"timeout" rest:"requestTimeout"`
	VerifyTLS     *bool             `toml:"verify_tls" rest:"verifyTls"`
	ConnectAhead  *bool             `toml:"connect_ahead" rest:"connectAhead"`

	ExpectStatus    string `toml:"expect_status" rest:"success.statusCodes"`
	ExpectBody      string `toml:"expect_body" rest:"success.bodyContains"`
	RejectBody      string `toml:"reject_body" rest:"success.bodyLacks"`
	RedirectSuccess bool   `toml:"redirect_success" rest:"redirectSuccess"`
	SaveResponses   bool   `toml:"save_responses" rest:"saveResponses"`

	Retries  int32   `toml:"retries" rest:"retry.count"`
	Backoff  *Span   `toml:"backoff" rest:"retry.backoff"`
	Overlap  *string `toml:"overlap" rest:"overlap"`
	Delivery *string `toml:"delivery" rest:"delivery"`
	CatchUp  *Span   `toml:"catch_up" rest:"catchUp"`
	Spread   Span    `toml:"spread" rest:"spread"`

	Alerts      *[]string `toml:"alerts"`
	AlertAfter  *int32    `toml:"alert_after" rest:"notification.onFailureCount"`
	CertWarning *Span     `toml:"cert_warning" rest:"notification.onSslCertExpirySeconds"`
}

// KeyOf is the file's key for a member of the REST API, or else that member's own name.
func KeyOf(member string) string {
	for field := range reflect.TypeFor[entry]().Fields() {
		if member != "" && field.Tag.Get("rest") == member {
			return field.Tag.Get("toml")
		}
	}
	return member
}

// moment is a time in quotes, or any of TOML's own. It can be read only once the job's zone is known.
type moment = any

func parseMoment(m moment, zone *time.Location) (time.Time, error) {
	if at, ok := m.(time.Time); ok {
		return at, nil
	}
	return ParseTime(fmt.Sprint(m), zone)
}

func defaults() api.JobDetails {
	j := job.New()
	j.SwitchOn()
	return api.DetailsOf(&j)
}

func take[T any](given, into *T) {
	if given != nil {
		*into = *given
	}
}

// unless is the value to write, or nil if it is the default.
func unless[T comparable](value, usual T) *T {
	if value == usual {
		return nil
	}
	return &value
}

func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }

func (e *entry) hasLogin() bool { return e.AuthUser != "" || e.AuthPassword != "" }

// details is the job that the entry describes, given the defaults. The node checks most of it.
func (e *entry) details(d api.JobDetails) (_ api.JobDetails, err error) {
	d.Name, d.Title, d.FolderID, d.URL = strings.TrimSpace(e.Name), e.Title, e.FolderID, e.URL
	d.Auth = api.Auth{User: e.AuthUser, Password: e.AuthPassword, Enable: e.hasLogin()}
	d.ExtendedData.Body, d.SigningSecret, d.Retry.Count, d.Spread = e.Body, e.SigningSecret, e.Retries, job.Seconds(e.Spread)
	d.Success = api.Success{Codes: e.ExpectStatus, BodyContains: e.ExpectBody, BodyLacks: e.RejectBody}
	d.RedirectSuccess, d.SaveResponses = e.RedirectSuccess, e.SaveResponses
	if len(e.Headers) > 0 {
		d.ExtendedData.Headers = e.Headers
	}
	take(e.Enabled, &d.Enabled)
	take(e.AuthEnabled, &d.Auth.Enable)
	take(e.VerifyTLS, &d.VerifyTLS)
	take(e.ConnectAhead, &d.ConnectAhead)
	take(e.Overlap, &d.Overlap)
	take(e.Delivery, &d.Delivery)
	take(e.AlertAfter, &d.Notification.FailureCount)
	take(e.Timeout, (*Span)(&d.RequestTimeout))
	take(e.Backoff, (*Span)(&d.Retry.Backoff))
	take(e.CatchUp, (*Span)(&d.CatchUp))
	take(e.CertWarning, (*Span)(&d.Notification.CertWarning))
	d.Overlap, d.Delivery = word(d.Overlap), word(d.Delivery)
	if e.Alerts != nil {
		if err := SetAlerts(&d.Notification, *e.Alerts); err != nil {
			return d, job.Invalid("alerts", "%v", err)
		}
	}
	if e.Folder != "" && e.FolderID != 0 {
		return d, job.Invalid("folder_id", "cannot go with folder")
	}
	d.RequestMethod, err = job.ParseMethod(cmp.Or(e.Method, e.usualMethod().String()))
	return d, job.First(err, job.CheckText("folder", e.Folder, job.MaxName), e.schedule(&d.Schedule))
}

func (e *entry) usualMethod() job.Method {
	if e.Body != "" {
		return job.Post
	}
	return job.Get
}

func (e *entry) schedule(s *api.Schedule) error {
	take(e.Timezone, &s.Timezone)
	s.Cron, s.Timezone = e.Cron, strings.TrimSpace(s.Timezone)
	given := []*[]int{e.Minutes, e.Hours, e.MDays, e.Months, e.WDays}
	hasSets := slices.ContainsFunc(given, func(set *[]int) bool { return set != nil })
	switch hasCron, hasAt := e.Cron != "", e.At != nil; {
	case !hasCron && !hasAt && !hasSets:
		return job.Invalid("cron", `is missing; write a schedule such as cron = "*/5 * * * *"`)
	case hasCron && hasAt || hasSets && (hasCron || hasAt):
		return job.Invalid("cron", "give only one of cron, at, and the sets from minutes to wdays")
	case hasSets:
		for i, set := range []*api.Set{&s.Minutes, &s.Hours, &s.MDays, &s.Months, &s.WDays} {
			*set = api.Set{-1}
			take(given[i], (*[]int)(set))
		}
	}
	if e.At == nil && e.Expires == nil {
		return nil
	}
	return e.times(s)
}

func (e *entry) times(s *api.Schedule) error {
	zone, err := schedule.LoadZone(s.Timezone)
	if err != nil {
		return job.CheckSchedule(schedule.Spec{Zone: s.Timezone})
	}
	if e.At != nil {
		at, err := parseMoment(e.At, zone)
		if err != nil {
			return job.Invalid("at", "%v", err)
		}
		s.At = at.Unix()
	}
	if e.Expires != nil {
		// A time without an offset is kept as written, even if a clock change skips it.
		wall := time.FixedZone("", 1)
		at, err := parseMoment(e.Expires, wall)
		if err != nil {
			return job.Invalid("expires", "%v", err)
		}
		if at.Location() != wall {
			at = at.In(zone)
		}
		s.ExpiresAt = schedule.Expiry(at)
	}
	return nil
}

// entryOf leaves out whatever is as in usual.
func entryOf(d, usual *api.JobDetails, folder string) entry {
	span := func(value, usual job.Seconds) *Span { return unless(Span(value), Span(usual)) }
	e := entry{
		Name: (&job.Job{ID: d.JobID, Name: d.Name}).Key(), Title: d.Title, Folder: folder, URL: d.URL,
		Enabled: unless(d.Enabled, usual.Enabled), Timezone: unless(d.Schedule.Timezone, usual.Schedule.Timezone),
		Body: d.ExtendedData.Body, AuthUser: d.Auth.User, AuthPassword: d.Auth.Password, SigningSecret: d.SigningSecret,
		Timeout: span(d.RequestTimeout, usual.RequestTimeout), VerifyTLS: unless(d.VerifyTLS, usual.VerifyTLS),
		ConnectAhead: unless(d.ConnectAhead, usual.ConnectAhead), RedirectSuccess: d.RedirectSuccess, SaveResponses: d.SaveResponses,
		ExpectStatus: d.Success.Codes, ExpectBody: d.Success.BodyContains, RejectBody: d.Success.BodyLacks,
		Retries: d.Retry.Count, Backoff: span(d.Retry.Backoff, usual.Retry.Backoff), Spread: Span(d.Spread),
		Overlap: unless(d.Overlap, usual.Overlap), Delivery: unless(d.Delivery, usual.Delivery), CatchUp: span(d.CatchUp, usual.CatchUp),
		AlertAfter:  unless(d.Notification.FailureCount, usual.Notification.FailureCount),
		CertWarning: span(d.Notification.CertWarning, usual.Notification.CertWarning),
	}
	e.AuthEnabled = unless(d.Auth.Enable, e.hasLogin())
	if folder == "" {
		e.FolderID = d.FolderID
	}
	if d.RequestMethod != job.Get || e.Body != "" {
		e.Method = d.RequestMethod.String()
	}
	if len(d.ExtendedData.Headers) > 0 {
		e.Headers = d.ExtendedData.Headers
	}
	if alerts := Alerts(d.Notification); !slices.Equal(alerts, Alerts(usual.Notification)) {
		e.Alerts = &alerts
	}
	if d.Schedule.Cron == "" && d.Schedule.At != 0 && d.Schedule.At <= time.Now().Unix() && d.NextExecution == nil {
		e.Enabled = new(false) // Another cluster would refuse to wait for a time that has passed.
	}
	e.setSchedule(d.Schedule)
	return e
}

func (e *entry) setSchedule(s api.Schedule) {
	switch {
	case s.Cron != "":
		e.Cron = s.Cron
	case s.At != 0:
		e.At = time.Unix(s.At, 0).UTC().Format(time.RFC3339)
	default:
		e.Minutes, e.Hours, e.MDays = (*[]int)(&s.Minutes), (*[]int)(&s.Hours), (*[]int)(&s.MDays)
		e.Months, e.WDays = (*[]int)(&s.Months), (*[]int)(&s.WDays)
	}
	if n := s.ExpiresAt; n != 0 {
		e.Expires = fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d", n/1e10, n/1e8%100, n/1e6%100, n/1e4%100, n/100%100, n%100)
	}
}
