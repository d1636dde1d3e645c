package notify

import (
	"context"
	"encoding/json"
	"mime"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"carillon/job"
)

const nasty = `a "b" \ <!here> @everyone [x](http://e.test) *c* {{DATE(1)}} 100% %secret:s% é😀`

const eachAlert = `{"n": {{.Count}}, "all": [{{range $i, $a := .Alerts}}{{if $i}},{{end}}{"in": "<{{.Title}}>", "whole": {{$a.Title}}}{{end}}]}`

type rendered struct {
	N   int
	All []struct{ In, Whole string }
}

func templated(template, target string, alerts ...job.Alert) job.Letter {
	letter := letterTo(job.Webhook, target, alerts...)
	letter.Channel.Template = template
	return letter
}

// request is what the letter is sent as. Its secret s stands for a host of Discord's.
func request(t *testing.T, letter job.Letter) (sent *job.Job) {
	t.Helper()
	sender := newSender(t, Config{
		PublicURL: "https://cron.example.org", HostsOfSecret: func(job.UserID, string) []string { return []string{"discord.com"} },
		Post: func(_ context.Context, j *job.Job) (job.Result, *job.Response) {
			sent = j
			return job.Result{Status: job.OK}, nil
		},
	})
	if err := job.First(CheckChannel(letter.Channel), sender.Send(t.Context(), letter)); err != nil {
		t.Fatal(err)
	}
	return sent
}

// storm is a full letter of alerts whose texts are long, and all to be escaped.
func storm() []job.Alert {
	a := failure(strings.Repeat("😀*", 120))
	a.Run.URL, a.Run.Text = "http://h/"+strings.Repeat("_", 990), strings.Repeat("@", 255)
	return slices.Repeat([]job.Alert{a}, 50)
}

func TestATemplateKeepsTextAsText(t *testing.T) {
	var got rendered
	sent := posted(t, templated(eachAlert, hookURL, failure(nasty), failure("b")), &got)
	if got.N != 2 || got.All[0].In != "<"+nasty+">" || got.All[0].Whole != nasty || len(sent.SecretsUsed()) > 0 {
		t.Errorf("got %s", sent.Body)
	}
	plain := request(t, templated(`[cron] {{.Summary}} %secret:own%`, hookURL, failure(nasty)))
	if !slices.Equal(plain.SecretsUsed(), []string{"own"}) || !slices.Contains(plain.Headers, job.Header{Name: "Content-Type", Value: plainText}) {
		t.Errorf("got %+v", plain)
	}
}

func TestATemplateEscapesAKnownChatsMarkup(t *testing.T) {
	const template, forAny = `**{{.Summary}}** {{.Link}}`, `**{{markdown .Summary}}** {{.Link}}`
	for _, letter := range []job.Letter{
		templated(template, "https://discord.com/api/webhooks/1/x"), templated(template, "%secret:s%"),
		templated(forAny, hookURL), templated(forAny, "%secret:s%"),
	} {
		letter.Alerts = []job.Alert{failure(nasty)}
		body := request(t, letter).Body
		contains(t, body, `**Job "a "b" \\ \<!here\>`, `\[x\](http\://e.test) \*c\*`, "** https://cron.example.org/ui/jobs/42")
		lacks(t, body, "@everyone")
	}
	for _, source := range []string{template, forAny} {
		lacks(t, request(t, templated(source, "https://hooks.slack.com/x", failure(nasty))).Body, "<!here", "@everyone", "*c*")
	}
}

func TestBadTemplatesAreRefusedWithTheirPlace(t *testing.T) {
	for template, want := range map[string]string{
		"discrod":                                           "none of discord, ntfy, teams",
		"{\n\"a\": {{.Text}":                                "line 2: ",
		"{\n \"a\": \"{{.Title}}\"}":                        "line 2, column 10: .Title is none of",
		"{\"a\": {{.Text}},\n \"b\": 1,\n}":                 "line 3, column 1: its output is not JSON",
		`[{"a": 1}{{range .Alerts}}{{end}}`:                 "not JSON",
		`{"a": [{{range .Alerts}}{}{{end}}]}`:               "with 2 alerts",
		`{"a": "\{{.Text}}"}`:                               "line 1: a backslash",
		`{{if false}}{{.Nope}}{{end}}`:                      ".Nope is none of",
		`{{range 1000000000}}x{{end}}`:                      "range goes only over .Alerts",
		`{{range .Alerts}}{{range $.Alerts}}{{end}}{{end}}`: "not within another",
		`{{define "a"}}{{template "a"}}{{end}}x`:            "not allowed",
		`{{template ""}}`:                                   "not allowed",
		`{{printf "%999999999d" 1}}`:                        "printf is none of",
		`{{$a := .Text}}`:                                   "only range",
		`{{.Text | markdown | markdown}}`:                   "line 1: wrong type",
		`{{.Alerts}}`:                                       "range .Alerts",
		strings.Repeat("{{.ID}}", maxCommands+1):            "at most 200",
		strings.Repeat("{{.ID}}", job.MaxTemplate):          "the limit is",
	} {
		if err := checkTemplate(template); !job.Is(err, job.CodeInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", template, err, want)
		}
	}
}

func TestALongOutputCountsWhatItCannotList(t *testing.T) {
	body := request(t, templated(`{{range .Alerts}}{{.URL}}{{.Text}}{{.Text}}{{end}}{{.More}}`, hookURL, storm()...)).Body
	if contains(t, body, "And 38 more: 38 failures."); len(body) > maxOutput {
		t.Errorf("it has %d bytes", len(body))
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add(eachAlert, nasty)
	f.Add(`{{if eq .Count 1}}{{.Text | clip 9}}{{else}}{{len .Alerts}}{{end}}`, "\\")
	f.Fuzz(func(t *testing.T, template, title string) {
		letter := templated(template, hookURL, failure(title))
		data := dataOf(letter, new(Sender).compose(letter))
		if b, err := render(template, data, nil); err == nil && (len(b.text) > maxOutput || b.contentType == jsonText && !json.Valid([]byte(b.text))) {
			t.Errorf("got %q", b.text)
		}
		var got rendered
		b, err := render(eachAlert, data, nil)
		if want := string([]rune(data.Alerts[0].Title)); len(title) < 1000 && (err != nil || json.Unmarshal([]byte(b.text), &got) != nil || got.All[0].Whole != want) {
			t.Errorf("got %q and %v", b.text, err)
		}
	})
}

func TestDiscord(t *testing.T) {
	var got discordMessage
	sent := posted(t, templated("discord", hookURL, failure(nasty)), &got)
	contains(t, sent.Body, `"allowed_mentions":{"parse":[]}`)
	contains(t, sent.URL, "?key=TOKEN&wait=true")
	contains(t, got.Content, `\[x\]`, "Result: HTTP 503", "\n<https://cron.example.org/ui/jobs/42>")
	lacks(t, got.Content, "@everyone")
	for _, n := range []int{1, 2, 50} {
		posted(t, templated("discord", hookURL, storm()[:n]...), &got)
		if length := len(utf16.Encode([]rune(got.Content))); length > 2000 || n == 50 && !strings.Contains(got.Content, " more: ") {
			t.Errorf("%d alerts make %d characters: %s", n, length, got.Content)
		}
	}
}

func TestTeams(t *testing.T) {
	var got teamsMessage
	sent := posted(t, templated("teams", hookURL, failure(nasty)), &got)
	contains(t, sent.Body, `{"type":"message","attachments":[{"contentType":"application/vnd.microsoft.card.adaptive","contentUrl":null,`)
	lacks(t, sent.Body, `"TextBlock"`, "{{", "%")
	contains(t, got.Attachments[0].Content.Body[0].Inlines[0].Text, "[x](http://e.test) *c*")
	if body := request(t, templated("teams", hookURL, storm()...)).Body; len(body) > 28_000 {
		t.Errorf("a storm makes %d bytes", len(body))
	}
}

func TestNtfy(t *testing.T) {
	sent := request(t, templated("ntfy", hookURL, failure(nasty)))
	at := slices.IndexFunc(sent.Headers, func(h job.Header) bool { return h.Name == "X-Title" })
	if title, err := new(mime.WordDecoder).DecodeHeader(sent.Headers[at].Value); err != nil || !strings.Contains(title, nasty) || len(sent.SecretsUsed()) > 0 {
		t.Errorf("got %q and %v from %+v", title, err, sent)
	}
	for _, n := range []int{1, 50} {
		if body := request(t, templated("ntfy", hookURL, storm()[:n]...)).Body; len(body) >= 4096 || body == "" {
			t.Errorf("%d alerts make %d bytes", n, len(body))
		}
	}
}
