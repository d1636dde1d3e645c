package job

import (
	"cmp"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// Limits on the secrets of one request. Its answer is searched for each of them.
const (
	MaxSecretsUsed = 50
	MaxFilled      = 1 << 20 // The bytes that secrets and tokens may add to it.
)

// The REST names of the settings that can hold variables.
const (
	fieldURL      = "url"
	fieldHeaders  = "extendedData.headers"
	fieldBody     = "extendedData.body"
	fieldUser     = "auth.user"
	fieldPassword = "auth.password" //nolint:gosec // It is a name.
	fieldSigning  = "signingSecret"
)

// Filling says what a job's variables stand for in one request, and where that request goes.
type Filling struct {
	Access       *Access
	Planned, Now int64 // Unix seconds.
	UUIDs        *UUIDs
	Token        string // The signed token, if the job has an audience.
	Callback     string // The URL for the run's result, if the job awaits one.

	// Redirect, if set, takes the place of the job's URL. It comes from a server, so nothing in it is filled in.
	Redirect   string
	Foreign    bool // Redirect is of another origin than the job's URL.
	Downgraded bool // A redirect has led from https to http.
	NoBody     bool // A redirect has dropped the body.
}

// Said is a text with its variables filled in. Shown is the same but for secrets, the token and the
// callback, which stay as they were written.
type Said struct{ Sent, Shown string }

// Confidential reports whether the text holds what must not be shown.
func (s Said) Confidential() bool { return s.Sent != s.Shown }

// SaidHeader is a header that can be sent as it is. With an empty value it only keeps a default from being sent.
type SaidHeader struct {
	Name string
	Said
}

// Filled is what a job says in one request.
type Filled struct {
	URL     Said
	Target  Target
	Headers []SaidHeader
	Body    Said
	// Login is the user, a colon and the password, from the job's login or else from a URL. It may be empty.
	Login         Said
	SigningSecret string
	Timed         bool // It holds the time of sending.
}

// Fill fills in the job's variables, all in one pass, so that no value is searched for more. On a foreign
// request it leaves out what is only for the job's own origin. The error is a *Refusal, or else an *Error
// about the URL. URL.Shown is set in any case.
func (j *Job) Fill(with Filling) (Filled, error) {
	f := filler{Filling: with, job: j, route: route{skipVerify: j.SkipVerify, downgraded: with.Downgraded}}
	err := f.fillAll()
	return f.filled, err
}

// filler does the work of one Fill.
type filler struct {
	Filling
	job    *Job
	route  route
	filled Filled
	added  int // Bytes of secrets and tokens so far.
}

// The numbers by which UUIDs tells a job's texts apart. A header has its index.
const (
	textURL  = -1
	textBody = -2
)

func (f *filler) fillAll() (err error) {
	j := f.job
	if err := First(f.fillURL(), f.noteHostHeaders()); err != nil {
		return err
	}
	if f.Access != nil && len(f.Access.Secrets) > MaxSecretsUsed {
		return refusal("the job names %d secrets; the limit is %d", len(f.Access.Secrets), MaxSecretsUsed)
	}
	if err := f.releaseURL(); err != nil {
		return err
	}
	if err := f.fillHeaders(); err != nil {
		return err
	}
	if j.SendsBody() && !f.NoBody {
		escape := escaper(asItIs)
		if needsEscaping(j.Body) {
			escape = escaperForBody(j.Body, f.contentType())
		}
		if f.filled.Body, err = f.fill(fieldBody, j.Body, textBody, escape); err != nil {
			return err
		}
	}
	if f.Foreign {
		return nil
	}
	return First(f.fillLogin(), f.fillSigningSecret())
}

// fillURL finds the target, and any login in the URL. It does not judge where secrets go, since that depends on the target.
func (f *filler) fillURL() error {
	template, escape := f.job.URL, escaper(asItIs)
	f.filled.URL.Shown = cmp.Or(f.Redirect, template)
	if needsEscaping(template) {
		if err := CheckSecretsInURL(template); err != nil {
			return err
		}
		escape = escaperForURL(template)
	}
	own, refused := f.expand(template, textURL, escape)
	if refused != nil {
		return refused.in(fieldURL)
	}
	f.filled.URL = own
	if f.Redirect != "" {
		f.filled.URL = Said{f.Redirect, f.Redirect}
	}
	target, err := ParseURL(own.Sent)
	if name := soleSecret(template); name != "" && (err != nil || splitURL(strings.TrimSpace(own.Sent)).scheme == "") {
		return refusal("the secret %s stands for the whole URL, but is no URL that starts with http:// or https://", name).in(fieldURL)
	}
	if err != nil {
		return err
	}
	if target.HasLogin && !f.Foreign {
		f.filled.Login = loginIn(target, own.Confidential())
	}
	if f.Redirect != "" {
		target, err = ParseURL(f.Redirect)
		if target.HasLogin && f.filled.Login.Sent == "" {
			f.filled.Login = loginIn(target, false)
		}
	}
	f.filled.Target, f.route.target = target, target
	f.route.secretURL = f.Redirect == "" && IsSecretReference(template)
	return err
}

func loginIn(t Target, confidential bool) Said {
	login := t.User + ":" + t.Password
	if confidential {
		return Said{login, Hidden}
	}
	return Said{login, login}
}

func (f *filler) noteHostHeaders() error {
	for i, h := range f.job.Headers {
		if f.Foreign || !strings.EqualFold(HeaderName(h.Name), "Host") {
			continue
		}
		host, refused := f.expand(HeaderValue(h.Value), i, asItIs)
		if refused == nil && host.Confidential() {
			refused = refusal("the Host header cannot hold a secret or the token")
		}
		if refused != nil {
			return refused.in(fieldHeaders)
		}
		if host.Sent != "" {
			f.route.hostHeaders = append(f.route.hostHeaders, host.Sent)
		}
	}
	return nil
}

// releaseURL judges the secrets and the destination of the job's own URL, or else the secrets that a server has repeated in a redirect.
func (f *filler) releaseURL() error {
	if f.Redirect == "" {
		return First(f.release(f.job.URL).in(fieldURL), f.Access.Via().admit(f.route).in("destination"))
	}
	if f.Access == nil {
		return nil
	}
	for _, secret := range f.Access.Secrets {
		// A short value could be there by chance.
		if len(secret.Value) < leastEncoded || (Blanker{}).With(secret.Value).BlankString(f.Redirect) == f.Redirect {
			continue
		}
		if _, refused := f.Access.release(secret.Name, f.route); refused != nil {
			return refusal("a redirect repeats a secret, and %s", refused.Message)
		}
	}
	return nil
}

func (f *filler) fillHeaders() error {
	for i, h := range f.job.Headers {
		name, template := HeaderName(h.Name), HeaderValue(h.Value)
		if !f.job.SendsHeader(name) || f.Foreign && (isForOwnOrigin(name) || f.release(template) != nil) {
			continue
		}
		value, err := f.fill(fieldHeaders, template, i, asItIs)
		if err != nil {
			return err
		}
		if value.Confidential() {
			if err := f.checkFitForHeader(name, template); err != nil {
				return err
			}
			value.Sent = HeaderValue(value.Sent)
		}
		f.filled.Headers = append(f.filled.Headers, SaidHeader{name, value})
	}
	return nil
}

func (f *filler) checkFitForHeader(header, template string) error {
	for _, name := range SecretsIn(template) {
		if !httpguts.ValidHeaderFieldValue(f.Access.Secret(name).Value) {
			return refusal("the secret %s holds a line break or a control character, and so cannot be in the header %s",
				name, header).in(fieldHeaders)
		}
	}
	return nil
}

func (f *filler) contentType() string {
	for _, h := range f.filled.Headers {
		if strings.EqualFold(h.Name, "Content-Type") {
			return h.Sent
		}
	}
	return FormType
}

func (f *filler) fillLogin() error {
	auth := f.job.Auth
	if !auth.Enable {
		return nil
	}
	user, userErr := f.fillSecrets(fieldUser, auth.User)
	password, passwordErr := f.fillSecrets(fieldPassword, auth.Password)
	f.filled.Login = Said{user + ":" + password, auth.User + ":" + auth.Password}
	return First(userErr, passwordErr)
}

func (f *filler) fillSigningSecret() (err error) {
	template := f.job.SigningSecret
	f.filled.SigningSecret, err = f.fillSecrets(fieldSigning, template)
	if err != nil || f.filled.SigningSecret == template {
		return err
	}
	if _, err := SigningKey(f.filled.SigningSecret); err != nil {
		return refusal("the secret %s is no signing secret: that is whsec_ followed by 24 to 64 bytes in base64",
			strings.Join(SecretsIn(template), " with ")).in(fieldSigning)
	}
	return nil
}

// fillSecrets is for the settings in which no other variable counts.
func (f *filler) fillSecrets(field, template string) (string, error) {
	filled, refused := f.Access.fill(template, f.route)
	return filled, refused.in(field)
}

// Target is where the task's first request goes. Whether its secrets may go there is not judged.
func (t *Task) Target() (Target, error) {
	f := filler{Filling: Filling{Access: t.Access, Planned: t.Planned, Now: t.Planned, UUIDs: new(UUIDs)}, job: t.Job}
	err := f.fillURL()
	return f.filled.Target, err
}
