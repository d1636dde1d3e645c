package job

import (
	"regexp"
	"slices"
	"strings"
)

// Hidden stands in for a secret that is not shown.
const Hidden = "HIDDEN"

const secretWords = `auth|cookie|credential|key|pass|pwd|secret|session|sig|token`

var (
	secretHeader = regexp.MustCompile(`(?i)` + secretWords)
	// Each match is what leads up to a secret, in a group, then the secret.
	secretInQuery = regexp.MustCompile(`(?i)([?&][^=&#]*(?:` + secretWords + `)[^=&#]*=)[^&#]+`)
	secretInBody  = regexp.MustCompile(`(?i)((?:^|&)[\w.-]*(?:` + secretWords + `)[\w.-]*=)[^&]+|("[\w.-]*(?:` + secretWords + `)[\w.-]*"\s*:\s*")(?:[^"\\]|\\.)+`)
)

// URLWithoutSecrets puts Hidden in place of the login, and of each query parameter whose name suggests a secret.
func URLWithoutSecrets(url string) string {
	p := splitForDisplay(url)
	if user, password := p.userAndPassword(); password != "" {
		p.login = user + ":" + Hidden + "@"
	} else if user != "" {
		p.login = Hidden + p.login[len(user):]
	}
	return p.scheme + p.login + p.host + secretInQuery.ReplaceAllString(p.path+p.tail, "${1}"+Hidden)
}

func hideInBody(body string) string { return secretInBody.ReplaceAllString(body, "${1}${2}"+Hidden) }

func hide(secret string) string {
	if secret == "" {
		return ""
	}
	return Hidden
}

// WithoutSecrets returns a copy in which Hidden stands for the passwords and the signing secret, and
// for each header, query parameter and body field whose name suggests a secret.
func (j *Job) WithoutSecrets() *Job {
	shown := *j
	shown.Auth.Password, shown.SigningSecret = hide(j.Auth.Password), hide(j.SigningSecret)
	shown.URL, shown.Body = URLWithoutSecrets(j.URL), hideInBody(j.Body)
	shown.Headers = slices.Clone(j.Headers)
	for i, h := range shown.Headers {
		if secretHeader.MatchString(h.Name) {
			shown.Headers[i].Value = hide(h.Value)
		}
	}
	return &shown
}

var hiddenWord = regexp.MustCompile(`\b` + Hidden + `\b`)

// standsForSecret reports whether value has the word Hidden where a secret belongs. Elsewhere it may be
// the user's own text.
func standsForSecret(value string, hidden func(string) string) bool {
	const mark = "\x00"
	marked := hiddenWord.ReplaceAllString(value, mark)
	return strings.Count(hidden(marked), mark) < strings.Count(marked, mark)
}

// RestoreSecrets undoes WithoutSecrets, with the secrets of the stored job. Where that job has no
// matching secret it fails, since the word Hidden would otherwise be sent in its place.
func (j *Job) RestoreSecrets(stored *Job) error {
	var err error
	restore := func(field string, value *string, secret string, hidden func(string) string) {
		switch {
		case *value == secret || !hiddenWord.MatchString(*value):
		case *value == hidden(secret):
			*value = secret
		case err == nil && (hidden(secret) != secret || standsForSecret(*value, hidden)):
			err = Invalid(field, "holds %s, but no stored secret fits there: write the secret itself, or export with secrets", Hidden)
		}
	}
	restore("auth.password", &j.Auth.Password, stored.Auth.Password, hide)
	restore("signingSecret", &j.SigningSecret, stored.SigningSecret, hide)
	restore("url", &j.URL, stored.URL, URLWithoutSecrets)
	restore("extendedData.body", &j.Body, stored.Body, hideInBody)
	j.Headers = slices.Clone(j.Headers)
	for i, h := range j.Headers {
		var secret string
		if at := slices.IndexFunc(stored.Headers, func(old Header) bool { return old.Name == h.Name }); at >= 0 {
			secret = stored.Headers[at].Value
		}
		restore("extendedData.headers", &j.Headers[i].Value, secret, hide)
	}
	return err
}
