package notify

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"carillon/job"
)

// Site is a cron-job.org installation, which knows its users and has its own wording for their mail.
type Site interface {
	// Recipient reports false for a user whom the site does not know.
	Recipient(context.Context, job.UserID) (Recipient, bool, error)
	Phrases(context.Context) (Phrases, error)
}

// Recipient is a site's user.
type Recipient struct {
	Email, FirstName, LastName, Language string
	Suppressed                           bool // The user is to get no mail.
}

// Phrases holds a site's texts by language, then key. The language "*" holds the layout.
type Phrases map[string]map[string]string

func (s *Sender) sendSiteMail(ctx context.Context, letter job.Letter) error {
	if s.cfg.Site == nil {
		return permanent("no cron-job.org master is configured on this node")
	}
	to, known, err := s.cfg.Site.Recipient(ctx, letter.Channel.User)
	if err != nil {
		return fmt.Errorf("looking up user %d: %w", letter.Channel.User, err)
	}
	if !known || to.Suppressed || to.Email == "" {
		return nil
	}
	phrases, err := s.cfg.Site.Phrases(ctx)
	if err != nil {
		return fmt.Errorf("fetching the site's phrases: %w", err)
	}
	content, ok := siteWording{cfg: &s.cfg, phrases: phrases, to: to}.mail(letter)
	if !ok {
		// The site's users have no account here, so they get no links to the console.
		if content, err = new(Sender).compose(letter).mail(); err != nil {
			return err
		}
	}
	return s.sendMail(ctx, letter, to.Email, content)
}

// siteWording words mail for one of a site's users.
type siteWording struct {
	cfg     *Config
	phrases Phrases
	to      Recipient
}

var (
	eventKeys = map[job.Event]string{
		job.EventFailure:    "notify.failure.mail",
		job.EventRecovery:   "notify.success.mail",
		job.EventDisabled:   "notify.disable.mail",
		job.EventCertExpiry: "notify.sslcertexpiry.mail",
	}
	statusKeys = map[job.Status]string{
		job.OK:            "job.status.ok",
		job.FailedTimeout: "job.status.timeout",
		job.FailedSize:    "job.status.size",
		job.FailedURL:     "job.status.url",
	}
)

func (w siteWording) phrase(key string) string {
	return cmp.Or(w.phrases[w.to.Language][key], w.phrases[w.cfg.DefaultLanguage][key], w.phrases["*"][key])
}

// mail reports false if the site has no words for one of the alerts. It has none for a digest, which
// therefore is the single mails one after another, under the first one's subject.
func (w siteWording) mail(letter job.Letter) (mailContent, bool) {
	var subjects, bodies []richText
	for _, a := range letter.Alerts {
		key := eventKeys[a.Event]
		subject, body := w.phrase(key+".subject"), w.phrase(key+".text")
		if subject == "" || body == "" || a.Run.Timer != "" {
			return mailContent{}, false
		}
		vars := w.variables(a)
		subjects, bodies = append(subjects, fill(subject, vars)), append(bodies, fill(body, vars))
	}
	subject, more := subjects[0], tally(letter.More)
	if others := len(letter.Alerts) - 1 + more.total(); others > 0 {
		subject = subject.add(literal(fmt.Sprintf(" (+%d)", others)))
	}
	if more.total() > 0 {
		bodies = append(bodies, literal(more.more()))
	}
	vars := w.variables(letter.Alerts[0])
	vars["unsubscribeFooter"] = fill(w.phrase("notify.mail.footer"), vars)
	vars["subject"], vars["body"] = subject, join(bodies, literal("\n\n* * *\n\n"))
	return mailContent{
		subject: subject.text,
		text:    fill(cmp.Or(w.phrase("mail.template.text"), "$.body"), vars).text,
		html:    fillHTML(cmp.Or(w.phrase("mail.template.html"), "$.body"), vars),
	}, true
}

func (w siteWording) variables(a job.Alert) map[string]richText {
	vars := map[string]richText{}
	for key, value := range map[string]string{
		"projectName": w.cfg.SiteName,
		"logoURL":     w.cfg.SiteLogoURL,
		"year":        strconv.Itoa(time.Unix(a.Time, 0).UTC().Year()),
		"firstname":   w.to.FirstName,
		"lastname":    w.to.LastName,
		"title":       name(a),
		"url":         target(a.Run),
		"executed":    w.date(a.Run.Started / 1000),
		"scheduled":   w.date(a.Run.Planned),
		"certexpiry":  w.date(a.Run.CertExpiry),
		"attempts":    strconv.Itoa(int(a.Streak)),
		"status":      w.status(a.Run),
	} {
		vars[key] = literal(oneLine(value))
	}
	return vars
}

func (w siteWording) status(r job.Run) string {
	text := w.phrase(cmp.Or(statusKeys[r.Status], "job.status.failed"))
	switch {
	case text == "":
		return result(r)
	case r.HTTPStatus != 0:
		return fmt.Sprintf("%s (%d %s)", text, r.HTTPStatus, r.Text)
	}
	return text
}

func (w siteWording) date(unix int64) string {
	if unix == 0 {
		return "-"
	}
	if format := w.phrase("format.date.full"); strings.Contains(format, "%") {
		return strftime(format, time.Unix(unix, 0).UTC())
	}
	return date(unix)
}
