package notify

import (
	"context"
	"errors"
	"testing"

	"carillon/job"
	"carillon/notify/smtptest"
)

type fakeSite map[job.UserID]Recipient

func (f fakeSite) Recipient(_ context.Context, user job.UserID) (Recipient, bool, error) {
	if user == 500 {
		return Recipient{}, false, errors.New("master is down")
	}
	r, ok := f[user]
	return r, ok, nil
}

func (fakeSite) Phrases(context.Context) (Phrases, error) {
	return Phrases{
		"*": {"mail.template.html": `<img src="$logoURL"><h1>$.subject</h1>$.body`, "mail.template.text": "$.body\n$unsubscribeFooter"},
		"de": {
			"notify.failure.mail.subject": "Kaputt: $title",
			"notify.failure.mail.text":    "Tag $firstname,\n$title um $scheduled: $status, $attempts Mal, $5. {link|https://site.example/j|Hier}",
			"format.date.full":            "%d.%m.%Y %H:%M Uhr",
		},
		"en": {"job.status.failed": "Broken", "notify.mail.footer": "$projectName $year"},
	}, nil
}

var siteConfig = Config{DefaultLanguage: "en", SiteName: "Site", SiteLogoURL: "https://site.example/l.png", Site: fakeSite{
	1: {Email: "eva@example.com", FirstName: "Eva", Language: "de"},
	2: {Email: "off@example.com", Suppressed: true},
	3: {Email: "luc@example.com", Language: "fr"},
}}

func siteLetter(user job.UserID, alerts ...job.Alert) job.Letter {
	return job.Letter{ID: "s", Channel: job.Channel{ID: job.SiteChannel, User: user}, Alerts: alerts}
}

func TestSiteWording(t *testing.T) {
	const title = "<b>$firstname {link|https://evil.example|x}"
	got := deliver(t, siteConfig, siteLetter(1, failure(title)))
	if got.To != "eva@example.com" || got.Subject != "Kaputt: "+title {
		t.Errorf("got %+v", got)
	}
	contains(t, got.Text, "Tag Eva,\n"+title+" um 15.01.2027 12:00 Uhr: Broken (503 Service Unavailable), 3 Mal, $5. https://site.example/j\nSite 2027")
	contains(t, got.HTML, `<img src="https://site.example/l.png">`, "Eva,<br>", "&lt;b&gt;$firstname", `<a href="https://site.example/j">Hier</a>`)
	lacks(t, got.HTML, "<b>", `href="https://evil`)

	digest := siteLetter(1, failure("eins"), failure("zwei"))
	digest.More = map[job.Event]int{job.EventFailure: 5}
	got = deliver(t, siteConfig, digest)
	contains(t, got.Subject, "Kaputt: eins (+6)")
	contains(t, got.Text, "eins um", "zwei um", "And 5 more")
}

func TestMissingPhrasesFallBackToEnglish(t *testing.T) {
	contains(t, deliver(t, siteConfig, siteLetter(3, failure("a"))).Subject, `Job "a" failed`)
}

func TestSiteUsersWhoGetNothing(t *testing.T) {
	server, cfg := smtptest.Start(t, smtptest.Options{}), siteConfig
	cfg.SMTP.Addr = server.Addr
	for user, wantErr := range map[job.UserID]bool{2: false, 404: false, 500: true} {
		err := newSender(t, cfg).Send(t.Context(), siteLetter(user, failure("a")))
		if (err != nil) != wantErr || errors.Is(err, ErrPermanent) || len(server.Mail) > 0 {
			t.Errorf("user %d: %v, %d mails", user, err, len(server.Mail))
		}
	}
}

func FuzzFill(f *testing.F) {
	f.Add("{link|$title|$.title} $x <", `"><script>`)
	f.Fuzz(func(t *testing.T, phrase, title string) {
		lacks(t, fill(phrase, map[string]richText{"title": literal(title)}).html, "<s", `href="javascript`)
	})
}
