package cli

import (
	"errors"
	"maps"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/crontab"
	"carillon/job"
	"carillon/job/schedule"
	"carillon/web/api"
)

type details = api.JobDetails

// jobFlags are the flags that set a job's members.
type jobFlags struct {
	settings[details]
	curl, at, expires, folder string
	// secret is the signing secret that --sign made, if it did.
	secret string
}

// addRequest adds the flags that shape the request, and judge its answer.
func (f *jobFlags) addRequest(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	f.flags.SortFlags = false
	st := &f.settings
	setting(st, "method", "requestMethod", "HTTP `METHOD` (default GET, or POST with a body)", job.ParseMethod, func(d *details) *job.Method { return &d.RequestMethod })
	st.custom("header", "extendedData.headers", "`'NAME: VALUE'` to send; may be repeated, and 'NAME:' removes one", parseHeader)
	setting(st, "body", "extendedData.body", "`TEXT` to send as the body", asText, func(d *details) *string { return &d.ExtendedData.Body })
	setting(st, "body-file", "", "`FILE` that holds the body", readText, func(d *details) *string { return &d.ExtendedData.Body })
	setting(st, "auth", "auth.user", "`USER:PASSWORD` for HTTP Basic; empty for none", parseAuth, func(d *details) *api.Auth { return &d.Auth })
	setting(st, "timeout", "requestTimeout", "`TIME` that a run may take, such as 90s (default: the group's)", asSeconds, func(d *details) *job.Seconds { return &d.RequestTimeout })
	setting(st, "expect-status", "success.statusCodes", "`STATUSES` that are a success (default 200-299)", asText, func(d *details) *string { return &d.Success.Codes })
	setting(st, "expect-body", "success.bodyContains", "`TEXT` that the answer must hold", asText, func(d *details) *string { return &d.Success.BodyContains })
	setting(st, "reject-body", "success.bodyLacks", "`TEXT` that the answer must not hold", asText, func(d *details) *string { return &d.Success.BodyLacks })
	st.toggle("redirect-success", "count a redirect as a success", func(d *details, on bool) { d.RedirectSuccess = on })
	st.toggle("insecure", "accept any TLS certificate", func(d *details, on bool) { d.VerifyTLS = !on })
	st.toggle("sign", "sign requests with a new Standard Webhooks secret, and print it", func(d *details, on bool) {
		if f.secret = ""; on {
			f.secret = job.NewSigningSecret()
		}
		d.SigningSecret = f.secret
	})
	setting(st, "signing-secret", "signingSecret", "sign requests with this `SECRET`", asText, func(d *details) *string { return &d.SigningSecret })
}

func (f *jobFlags) addCurl() {
	f.flags.StringVar(&f.curl, "curl", "", "take the request from a curl or wget `COMMAND`")
}

// addAll adds the flags for all that a stored job has.
func (f *jobFlags) addAll(cmd *cobra.Command) {
	f.flags = cmd.Flags()
	st := &f.settings
	st.custom("cron", "schedule.cron", "cron `SPEC` of five fields, or six with seconds first; or @hourly, @every 90s", func(text string) (func(*details), error) {
		if strings.TrimSpace(text) == "" {
			return nil, errors.New("it is empty")
		}
		return func(d *details) { d.Schedule.Cron, d.Schedule.At = text, 0 }, nil
	})
	f.flags.StringVar(&f.at, "at", "", "fire once at `TIME`: RFC 3339, '2030-01-31 09:00' in the job's zone, or +10m")
	setting(st, "tz", "schedule.timezone", "time `ZONE` of the schedule, such as Europe/Berlin (default UTC)", asText, func(d *details) *string { return &d.Schedule.Timezone })
	f.flags.StringVar(&f.expires, "expires", "", "fire no later than `TIME`, written as for --at; or never")
	setting(st, "name", "name", "unique `NAME` to call the job by", asText, func(d *details) *string { return &d.Name })
	setting(st, "title", "title", "`TEXT` that describes the job", asText, func(d *details) *string { return &d.Title })
	f.flags.StringVar(&f.folder, "folder", "", "`FOLDER`, by title or id; empty for none")
	st.toggle("paused", "keep the job switched off", func(d *details, on bool) { d.Enabled = !on })
	f.addRequest(cmd)
	st.toggle("save-responses", "keep each answer's headers and body in history", func(d *details, on bool) { d.SaveResponses = on })
	setting(st, "retries", "retry.count", "try a failed firing again up to `N` times", asNumber[int32], func(d *details) *int32 { return &d.Retry.Count })
	setting(st, "backoff", "retry.backoff", "`TIME` before the first retry; it then doubles (default 10s)", asSeconds, func(d *details) *job.Seconds { return &d.Retry.Backoff })
	setting(st, "overlap", "overlap", "`allow|skip` a firing while the last run is going (default allow)", asText, func(d *details) *string { return &d.Overlap })
	setting(st, "delivery", "delivery", "`MODE` for a node that dies in a run: at-most-once (default) or at-least-once", asText, func(d *details) *string { return &d.Delivery })
	setting(st, "catch-up", "catchUp", "`TIME` that the latest firing may be late and still start (default 10m)", asSeconds, func(d *details) *job.Seconds { return &d.CatchUp })
	setting(st, "spread", "spread", "start later by a stable amount below `TIME`", asSeconds, func(d *details) *job.Seconds { return &d.Spread })
	st.toggle("no-connect-ahead", "do not connect before the planned time", func(d *details, on bool) { d.ConnectAhead = !on })
	st.custom("alerts", "", "`EVENTS` to tell of, or none (default failure,recovery,disabled,cert-expiry,missed)", func(text string) (func(*details), error) {
		events := strings.Split(text, ",")
		return func(d *details) { _ = jobsfile.SetAlerts(&d.Notification, events) }, jobsfile.SetAlerts(new(api.Notification), events)
	})
	setting(st, "alert-after", "", "tell of a failure after `N` in a row (default 1)", asNumber[int32], func(d *details) *int32 { return &d.Notification.FailureCount })
	setting(st, "cert-warning", "", "tell `TIME` before a certificate expires (default 7d)", asSeconds, func(d *details) *job.Seconds { return &d.Notification.CertWarning })
}

func parseHeader(text string) (func(*details), error) {
	name, value, ok := strings.Cut(text, ":")
	if name, value = strings.TrimSpace(name), strings.TrimSpace(value); !ok || name == "" {
		return nil, errors.New("write it as 'NAME: VALUE'")
	}
	switch {
	case value == "": // A header that came in another way can always be removed.
	case !httpguts.ValidHeaderFieldName(name):
		return nil, errors.New("a header's name has no blanks or separators")
	case job.IsReservedHeader(name):
		return nil, errors.New("the node sets this header, and a job cannot")
	}
	return func(d *details) {
		headers := maps.Clone(d.ExtendedData.Headers)
		maps.DeleteFunc(headers, func(old, _ string) bool { return strings.EqualFold(old, name) })
		if value != "" {
			headers[name] = value
		}
		d.ExtendedData.Headers = headers
	}, nil
}

func parseAuth(text string) (api.Auth, error) {
	user, password, _ := strings.Cut(text, ":")
	return api.Auth{User: user, Password: password, Enable: text != ""}, nil
}

func readText(file string) (string, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	return string(data), job.CheckText("the file", string(data), job.MaxBody)
}

// start is the job that the URL argument or --curl stands for, before the other flags.
func (f *jobFlags) start(s *session, args []string) (details, error) {
	j, notes := job.New(), []string(nil)
	var err error
	switch {
	case (f.curl == "") == (len(args) == 0):
		return details{}, usage(s.cmd, errors.New("give either a URL or --curl"))
	case f.curl == "":
		j.URL = args[0]
	default:
		if j, notes, err = crontab.ParseCurl(f.curl); err != nil {
			return details{}, fail(exitInvalid, "--curl: %v", err)
		}
	}
	for _, h := range j.Headers {
		if h.Value == "" {
			notes = append(notes, "the header "+h.Name+" keeps its default; only a jobs file can take one away")
		}
	}
	for _, text := range notes {
		s.note("Note: %s", text)
	}
	j.SwitchOn()
	return api.DetailsOf(&j), nil
}

// apply makes the changes that the flags ask for.
func (f *jobFlags) apply(s *session, d *details) error {
	given := f.flags.Changed
	if given("cron") && given("at") {
		return usage(s.cmd, errors.New("give either --cron or --at"))
	}
	f.applyTo(d)
	if (given("body") || given("body-file")) && d.ExtendedData.Body != "" && !d.RequestMethod.SendsBody() {
		if given("method") || d.JobID != 0 {
			return fail(exitInvalid, "a %s request carries no body; give --method POST, PUT, PATCH or DELETE", d.RequestMethod)
		}
		d.RequestMethod = job.Post
	}
	if given("folder") {
		folder, err := s.folderID(f.folder)
		if d.FolderID = folder; err != nil {
			return err
		}
	}
	return f.applyTimes(&d.Schedule)
}

func (f *jobFlags) applyTimes(sched *api.Schedule) error {
	if f.flags.Changed("at") {
		at, err := comingTime("--at", f.at, sched.Timezone)
		if err != nil {
			return err
		}
		sched.Cron, sched.At = "", at.Unix()
	}
	if f.expires == "never" {
		sched.ExpiresAt = 0
	} else if f.flags.Changed("expires") {
		at, err := comingTime("--expires", f.expires, sched.Timezone)
		if err != nil {
			return err
		}
		sched.ExpiresAt = schedule.Expiry(at)
	}
	return nil
}

// comingTime reads a time that must lie ahead, and gives it in the zone.
func comingTime(flag, text, zoneName string) (time.Time, error) {
	zone, err := schedule.LoadZone(strings.TrimSpace(zoneName))
	if err != nil {
		return time.Time{}, fail(exitInvalid, "--tz: %v", err)
	}
	var at time.Time
	if span, relative := strings.CutPrefix(text, "+"); relative {
		var wait job.Seconds
		wait, err = asSeconds(span)
		at = time.Now().Truncate(time.Second).Add(time.Second + wait.Duration())
	} else {
		at, err = jobsfile.ParseTime(text, zone)
	}
	if err != nil {
		return at, fail(exitInvalid, "%s: %v", flag, err)
	}
	if at = at.In(zone); at.Before(time.Now()) {
		return at, fail(exitInvalid, "%s: %s has passed", flag, at.Format(time.DateTime+" MST"))
	}
	return at, nil
}
