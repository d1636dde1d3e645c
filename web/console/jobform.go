package console

import (
	"fmt"
	"slices"
	"strings"

	"carillon/job"
)

// jobBindings lists every setting of a job but its schedule.
func jobBindings(j *job.Job) []binding {
	return []binding{
		bindText("title", &j.Title),
		bindText("url", &j.URL),
		bindNumber("requestMethod", &j.Method),
		bindNumber("folderId", &j.Folder),
		bindTick("enabled", &j.Enabled),
		bindTick("saveResponses", &j.SaveResponses),

		bindHeaders("extendedData.headers", &j.Headers),
		bindBody("extendedData.body", &j.Body),
		blankFor(bindSpan("requestTimeout", &j.Timeout), &j.Timeout, job.New().Timeout, j.Timeout < 1),

		bindTick("auth.enable", &j.Auth.Enable),
		bindText("auth.user", &j.Auth.User),
		bindExact("auth.password", &j.Auth.Password),
		bindText("signingSecret", &j.SigningSecret),
		bindTick("skipVerify", &j.SkipVerify),

		bindText("success.statusCodes", &j.Success.Codes),
		bindExact("success.bodyContains", &j.Success.BodyContains),
		bindExact("success.bodyLacks", &j.Success.BodyLacks),
		bindTick("redirectSuccess", &j.RedirectSuccess),

		bindNumber("retry.count", &j.Retry.Count),
		bindSpan("retry.backoff", &j.Retry.Backoff),
		bindSpan("catchUp", &j.CatchUp),
		bindSpan("spread", &j.Spread),
		bindTick("overlap", &j.SkipOverlap),
		bindTick("delivery", &j.AtLeastOnce),

		bindTick("notification.onFailure", &j.Notify.OnFailure),
		bindNumber("notification.onFailureCount", &j.Notify.FailureCount),
		bindTick("notification.onSuccess", &j.Notify.OnSuccess),
		bindTick("notification.onDisable", &j.Notify.OnDisable),
		bindTick("notification.onMissed", &j.Notify.OnMissed),
		bindTick("notification.onSslCertExpiry", &j.Notify.OnCertExpiry),
		bindSpan("notification.onSslCertExpirySeconds", &j.Notify.CertWarning),

		bindText("name", &j.Name),
		bindNumber("groupId", &j.Group),
		bindEither("type", &j.Type, job.Default, job.Monitoring),
		bindTick("noConnectAhead", &j.NoConnectAhead),
	}
}

// jobForm shows a job in the editor.
func jobForm(j job.Job) *form {
	return formOf(append(jobBindings(&j), scheduleBindings(&j.Schedule)...))
}

// editJob makes the form's changes to j.
func (f *form) editJob(j *job.Job) error {
	return job.First(f.apply(jobBindings(j)), f.editSchedule(&j.Schedule))
}

// bindBody gives an edited body CRLF if the stored one has it throughout, and else LF. A browser
// always sends CRLF, so it does not tell what was meant.
func bindBody(name string, body *string) binding {
	return binding{name: name, text: job.LineFeeds(*body), set: func(text string) error {
		if n := strings.Count(*body, "\r\n"); n > 0 && n == strings.Count(*body, "\n") {
			text = strings.ReplaceAll(text, "\n", "\r\n")
		}
		*body = text
		return nil
	}}
}

// bindHeaders shows a header on each line. A line that was left alone keeps its header exactly.
func bindHeaders(name string, headers *[]job.Header) binding {
	lines := make([]string, len(*headers))
	for i, h := range *headers {
		lines[i] = oneLine.Replace(h.Name + ": " + h.Value)
	}
	return binding{name: name, text: strings.Join(lines, "\n"), set: func(text string) error {
		var edited []job.Header
		for i, line := range strings.Split(text, "\n") {
			name, value, found := strings.Cut(line, ":")
			switch at := slices.Index(lines, line); {
			case at >= 0:
				edited = append(edited, (*headers)[at])
			case strings.TrimSpace(line) == "":
			case !found || len(strings.Fields(name)) != 1:
				return fmt.Errorf("line %d is not of the form Name: value", i+1)
			default:
				edited = append(edited, job.Header{Name: strings.TrimSpace(name), Value: strings.TrimSpace(value)})
			}
		}
		*headers = edited
		return nil
	}}
}
