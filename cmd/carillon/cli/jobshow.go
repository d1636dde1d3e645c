package cli

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"carillon/cmd/carillon/cli/jobsfile"
	"carillon/job"
	"carillon/job/schedule"
	"carillon/web/api"
)

const longTime = "Mon 2006-01-02 15:04:05 MST"

// plan is a job's schedule in words, with its next three times.
type plan struct {
	words string
	next  []int64
	zone  *time.Location
}

func planOf(d *details) plan {
	spec, _ := d.Schedule.Spec() // The node has accepted it.
	spec.Zone = strings.TrimSpace(spec.Zone)
	compiled, err := schedule.Compile(spec)
	if err != nil { // This machine's zone data may be older than the node's.
		return plan{words: briefly(&d.Schedule), next: []int64{}}
	}
	timetable, _ := (&job.Job{ID: d.JobID, Schedule: spec, Spread: d.Spread}).Timetable()
	words := fmt.Sprintf("%s (%s)", compiled.Describe(), compiled.Location())
	if d.Spread > 0 {
		words += fmt.Sprintf(", spread over %s", jobsfile.Span(d.Spread))
	}
	return plan{words, timetable.Upcoming(time.Now().Unix(), 3), compiled.Location()}
}

func (p plan) rows() []row {
	rows := []row{{"Schedule:", p.words}}
	for i, at := range p.next {
		rows = append(rows, row{choose(i == 0, "Next:", " "), time.Unix(at, 0).In(p.zone).Format(longTime)})
	}
	if len(p.next) == 0 && p.zone != nil {
		rows = append(rows, row{"Next:", "never"})
	}
	return rows
}

// briefly fits a schedule into a table's cell.
func briefly(s *api.Schedule) string {
	if s.Cron == "" && s.At != 0 {
		return "once"
	}
	text := s.Cron
	if text == "" {
		var fields []string
		for _, set := range []api.Set{s.Minutes, s.Hours, s.MDays, s.Months, s.WDays} {
			if len(set) == 0 {
				return "never"
			}
			fields = append(fields, choose(slices.Contains(set, -1), "*", strings.ReplaceAll(strings.Trim(fmt.Sprint(set), "[]"), " ", ",")))
		}
		text = strings.Join(fields, " ")
	}
	return text + choose(s.Timezone == "UTC", "", " "+s.Timezone)
}

func jobShowCommand() *cobra.Command {
	var secrets bool
	cmd := remote("show JOB", "Show a job's settings and state", func(s *session, args []string) error {
		d, err := s.job(args[0])
		if err != nil {
			return err
		}
		if !secrets {
			d = d.WithoutSecrets()
		}
		folders, err := s.folderTitles()
		if err != nil {
			return err
		}
		return show(s, d, func() {
			s.table(detailRows(&d, folders[d.FolderID])...)
			s.block("Body", d.ExtendedData.Body)
		})
	})
	cmd.Flags().BoolVar(&secrets, "secrets", false, "show secrets in place of "+job.Hidden)
	return completeJobs(cmd)
}

func detailRows(d *details, folder string) []row {
	rows := []row{{"ID:", d.JobID}}
	add := func(applies bool, label, format string, args ...any) {
		if applies {
			rows = append(rows, row{label + ":", fmt.Sprintf(format, args...)})
		}
	}
	add(d.Name != "", "Name", "%s", d.Name)
	add(d.Title != "", "Title", "%s", d.Title)
	add(folder != "", "Folder", "%s", folder)
	add(true, "State", "%s", stateOf(&d.Job))
	add(d.LastExecution != 0, "Last run", "%s at %s, in %d ms", lastOf(d.LastStatus, d.LastExecution), when(d.LastExecution), d.LastDuration)
	add(d.Failures > 0, "Failures", "%d in a row", d.Failures)
	add(d.Running+d.Waiting > 0, "Attempts", "%d running, %d waiting", d.Running, d.Waiting)
	add(d.SSLCertExpiry != nil, "Certificate", "expires %s", when(orZero(d.SSLCertExpiry)))
	add(d.Schedule.Cron != "", "Cron", "%s", d.Schedule.Cron)
	if plan := planOf(d); d.Enabled {
		rows = append(rows, plan.rows()...)
	} else {
		add(true, "Schedule", "%s", plan.words)
	}
	add(true, "Request", "%s %s", d.RequestMethod, d.URL)
	for _, name := range slices.Sorted(maps.Keys(d.ExtendedData.Headers)) {
		add(true, "Header", "%s: %s", name, d.ExtendedData.Headers[name])
	}
	add(d.Auth.Enable, "Login", "%s:%s", d.Auth.User, d.Auth.Password)
	add(d.SigningSecret != "", "Signing secret", "%s", d.SigningSecret)
	add(d.RequestTimeout > 0, "Timeout", "%s", jobsfile.Span(d.RequestTimeout))
	add(!d.VerifyTLS, "TLS", "any certificate is accepted")
	add(!d.ConnectAhead, "Connect ahead", "no")
	add(d.Success.Codes != "", "Expect status", "%s", d.Success.Codes)
	add(d.RedirectSuccess, "Redirects", "count as a success")
	add(d.Success.BodyContains != "", "Expect body", "%s", d.Success.BodyContains)
	add(d.Success.BodyLacks != "", "Reject body", "%s", d.Success.BodyLacks)
	add(d.SaveResponses, "Responses", "saved")
	add(d.Retry.Count > 0, "Retries", "%d, the first after %s", d.Retry.Count, jobsfile.Span(d.Retry.Backoff))
	add(true, "Overlap", "%s", d.Overlap)
	add(true, "Delivery", "%s", d.Delivery)
	add(true, "Catch-up", "%s", jobsfile.Span(d.CatchUp))
	add(true, "Alerts", "%s", strings.Join(jobsfile.Alerts(d.Notification), ", "))
	add(d.Notification.FailureCount > 1, "Alert after", "%d failures in a row", d.Notification.FailureCount)
	return rows
}
