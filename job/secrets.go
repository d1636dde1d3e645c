package job

import (
	"regexp"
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
	rest := p.path + p.tail
	if strings.Contains(rest, "=") { // Most URLs have no query, and an export hides thousands.
		rest = secretInQuery.ReplaceAllString(rest, "${1}"+Hidden)
	}
	return p.scheme + p.login + p.host + rest
}

func hideInBody(body string) string { return secretInBody.ReplaceAllString(body, "${1}${2}"+Hidden) }

func hide(secret string) string {
	if secret == "" {
		return ""
	}
	return Hidden
}

// secretive is a value that can hold secrets.
type secretive interface {
	hide(j *Job)
	// restore undoes hide. It reports false if stored has no secret that fits.
	restore(j, stored *Job) bool
}

var secretiveValues = valuesThatAre[secretive]()

func (t *Text) hide(j *Job) {
	if value := t.In(j); t.mask != nil && *value != "" {
		*value = t.mask(*value)
	}
}

func (t *Text) restore(j, stored *Job) bool {
	return t.mask == nil || restore(t.In(j), t.Get(stored), t.mask)
}

// WithoutSecrets returns a copy in which Hidden stands for each secret setting, and for each header,
// query parameter and body field whose name suggests a secret.
func (j *Job) WithoutSecrets() *Job {
	shown := *j
	for _, v := range secretiveValues {
		v.value.hide(&shown)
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
	for _, v := range secretiveValues {
		if !v.value.restore(j, stored) {
			return Invalid(v.member, "holds %s, but no stored secret fits there: write the secret itself, or export with secrets", Hidden)
		}
	}
	return nil
}

// restore puts secret in place of a value that is what mask makes of it. It reports false for any other
// value in which Hidden stands for a secret.
func restore(value *string, secret string, mask func(string) string) bool {
	switch {
	case *value == secret || !strings.Contains(*value, Hidden) || !hiddenWord.MatchString(*value):
		return true
	case *value == mask(secret):
		*value = secret
		return true
	}
	return mask(secret) == secret && !standsForSecret(*value, mask)
}
