package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var (
	// Unless it is given -g, curl takes these brackets and braces as written, and all others as a pattern.
	plainBrackets = regexp.MustCompile(`\\[][{}]|\[\]|\[[0-9a-fA-F.]*:[0-9a-fA-F:.]*\]`)
	unescapeGlob  = strings.NewReplacer(`\[`, "[", `\]`, "]", `\{`, "{", `\}`, "}")
	// Without a scheme, curl guesses one from the host's name.
	otherProtocol = regexp.MustCompile(`(?i)^(ftp|dict|ldap|imap|smtp|pop3)\.`)
	dotSegment    = regexp.MustCompile(`/\.\.?(/|$)`)
)

func (r *request) finishCurlURL(u *urlParts) error {
	if typed := r.urls[0]; !r.curl.noGlob {
		if strings.ContainsAny(plainBrackets.ReplaceAllString(typed, ""), "[]{}") {
			return errors.New("curl reads {} and [] as a pattern for several URLs; add -g if they are meant as written")
		}
		*u = splitURL(unescapeGlob.Replace(typed))
	}
	switch guess := otherProtocol.FindStringSubmatch(u.host); {
	case u.scheme == "" && guess != nil:
		return fmt.Errorf("curl speaks %s to a host of that name; write http:// if that is meant", strings.ToUpper(guess[1]))
	case r.curl.onlyHTTP2 && !strings.EqualFold(u.scheme, "https://"):
		return errors.New("a job speaks HTTP/2 only to an https:// URL")
	case r.curl.pathAsIs && dotSegment.MatchString(u.path):
		return errors.New("a job cannot send . or .. in a path")
	}
	u.path = escapeBytes(u.path, "%02x", func(i int) bool { return u.path[i] >= utf8.RuneSelf })

	added := r.curl.query
	if r.curl.bodyInQuery && r.hasBody {
		if len(added) > 0 {
			return errors.New("curl drops --url-query if -G has data; use one or the other")
		}
		added, r.body, r.hasBody = []string{string(r.body)}, nil, false
	}
	if len(added) > 0 {
		u.addToQuery(percentEscape.ReplaceAllStringFunc(strings.Join(added, "&"), strings.ToLower))
	}
	if strings.ContainsAny(r.urls[0]+u.query, asciiSpace) {
		return errors.New("curl refuses a URL with a blank or a line break in it; write a space as %20")
	}
	return nil
}

func (u *urlParts) addToQuery(text string) {
	switch {
	case len(u.query) > len("?") && !strings.HasSuffix(u.query, "&"):
		u.query += "&"
	case u.query == "" && text != "":
		u.query = "?"
	}
	u.query += text
}

func (r *request) addQuery(value string) (err error) {
	pair, asWritten := strings.CutPrefix(value, "+")
	if !asWritten {
		pair, err = encodePair(value)
	}
	r.curl.query = append(r.curl.query, pair)
	return err
}
