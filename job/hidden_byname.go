package job

import "regexp"

// The first release hid only values whose names suggest a secret. This file lets its exports be applied.

const secretWords = `auth|cookie|credential|key|pass|pwd|secret|session|sig|token`

// Each match is what leads up to a secret, in a group, then the secret.
var (
	namedInQuery = regexp.MustCompile(`(?i)([?&][^=&#]*(?:` + secretWords + `)[^=&#]*=)[^&#]+`)
	namedInBody  = regexp.MustCompile(`(?i)((?:^|&)[\w.-]*(?:` + secretWords + `)[\w.-]*=)[^&]+|("[\w.-]*(?:` + secretWords + `)[\w.-]*"\s*:\s*")(?:[^"\\]|\\.)+`)
)

// hiddenByName reports whether given is how that release exported the stored URL or body.
func hiddenByName(given, stored string) bool {
	if given == namedInBody.ReplaceAllString(stored, "${1}${2}"+Hidden) {
		return true
	}
	p := splitForDisplay(stored)
	if user, password := p.userAndPassword(); password != "" {
		p.login = user + ":" + Hidden + "@"
	} else if user != "" {
		p.login = Hidden + p.login[len(user):]
	}
	return given == p.scheme+p.login+p.host+namedInQuery.ReplaceAllString(p.path+p.tail, "${1}"+Hidden)
}
