package crontab

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"carillon/job"
)

const connectTimeoutNote = "the limit on connecting is dropped: a job has one timeout for the whole request"

var curl = client{name: "curl", finish: finishCurl, options: []option{
	{names: "-s --silent -S --show-error -f --fail --fail-with-body -v --verbose -i --include --show-headers " +
		"-# --progress-bar --no-progress-meter -N --no-buffer -q --disable --compressed --basic --http1.1 " +
		"--no-keepalive --retry-all-errors --retry-connrefused"},
	{names: "-4 --ipv4 -6 --ipv6", set: noteIPVersion},
	{names: "--http2 -0 --http1.0", set: func(r *request) { r.note("the choice of HTTP version is dropped") }},
	{names: "-k --insecure", set: func(r *request) { r.job.SkipVerify = true }},
	{names: "-I --head", set: func(r *request) { r.head = true }},
	{names: "-G --get", set: func(r *request) { r.bodyInQuery = true }},
	{names: "-g --globoff", set: func(r *request) { r.noGlob = true }},
	{names: "-L --location --location-trusted", set: func(r *request) { r.follows = true }},
	{names: "--max-redirs", apply: func(*request, string) error { return nil }}, // -L has the note.
	{names: "-X --request", apply: (*request).setMethod},
	{names: "--url", apply: func(r *request, value string) error {
		r.urls = append(r.urls, value)
		return nil
	}},
	{names: "-H --header", apply: inline((*request).addHeader)},
	{names: "-A --user-agent", apply: header("User-Agent", "")},
	{names: "-e --referer", apply: func(r *request, value string) error {
		return r.addHeader("Referer: " + strings.TrimSuffix(value, ";auto"))
	}},
	{names: "--oauth2-bearer", apply: header("Authorization", "Bearer ")},
	{names: "-b --cookie", apply: func(r *request, value string) error {
		if value != "" && !strings.Contains(value, "=") {
			return needsFile(value)
		}
		return r.addHeader("Cookie: " + value)
	}},
	{names: "-u --user", apply: func(r *request, value string) error {
		user, password, ok := strings.Cut(value, ":")
		if !ok {
			return errors.New("asks for a password; write USER:PASSWORD")
		}
		r.job.Auth = job.Auth{User: user, Password: password, Enable: true}
		return nil
	}},
	{names: "-d --data --data-ascii --data-binary", apply: inline((*request).addData)},
	{names: "--data-raw", apply: (*request).addData},
	{names: "--data-urlencode", apply: (*request).addEncodedData},
	{names: "--json", apply: inline(func(r *request, value string) error {
		r.body, r.hasBody, r.json = append(r.body, value...), true, true
		return nil
	})},
	{names: "-m --max-time", apply: (*request).setTimeout},
	{names: "--connect-timeout", apply: dropped(connectTimeoutNote)},
	{names: "--retry-max-time", apply: dropped("the limit on the time of all retries is dropped")},
	{names: "--retry", apply: func(r *request, value string) error {
		count, err := parseCount(value)
		r.setRetries(count)
		return err
	}},
	{names: "--retry-delay", apply: (*request).setBackoff},
	{names: "-o --output -D --dump-header --stderr", apply: discard},
	{names: "-w --write-out", apply: inline(func(_ *request, format string) error {
		if strings.Contains(format, "%output{") {
			return errors.New("writes to a file")
		}
		return nil
	})},
}}

func noteIPVersion(r *request) { r.note("the choice of IP version is dropped") }

// inline guards an option for which curl reads "@name" as a file.
func inline(apply func(*request, string) error) func(*request, string) error {
	return func(r *request, value string) error {
		if file, ok := strings.CutPrefix(value, "@"); ok {
			return needsFile(file)
		}
		return apply(r, value)
	}
}

func (r *request) addData(value string) error {
	if len(r.body) > 0 {
		r.body = append(r.body, '&')
	}
	r.body, r.hasBody = append(r.body, value...), true
	return nil
}

func (r *request) addEncodedData(value string) error {
	name, content, named := strings.Cut(value, "=")
	if !named {
		if _, file, ok := strings.Cut(value, "@"); ok {
			return needsFile(file)
		}
		name, content = "", value
	}
	if name != "" {
		name += "="
	}
	return r.addData(name + url.QueryEscape(content))
}

func (r *request) setBackoff(text string) error {
	seconds, err := parseSeconds(text)
	r.job.Retry.Backoff = min(max(seconds, 1), job.MaxBackoff)
	return err
}

// urlGlob finds curl's {a,b} and [1-9], but not an IPv6 address.
var urlGlob = regexp.MustCompile(`[{}]|\[\w+-\w+(:\d+)?\]`)

func finishCurl(r *request) error {
	if !r.noGlob && urlGlob.MatchString(r.job.URL) {
		return errors.New("curl makes several URLs of one with {} or []; add -g if they are meant as written")
	}
	if r.json {
		r.defaultHeader("Content-Type", "application/json")
		r.defaultHeader("Accept", "application/json")
	}
	if r.bodyInQuery && len(r.body) > 0 {
		base, _, _ := strings.Cut(r.job.URL, "#")
		if !strings.Contains(base, "?") {
			base += "?"
		} else if !strings.HasSuffix(base, "?") && !strings.HasSuffix(base, "&") {
			base += "&"
		}
		r.job.URL, r.body = base+string(r.body), nil
	}
	r.hasBody = r.hasBody && !r.bodyInQuery
	return nil
}
