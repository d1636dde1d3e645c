package crontab

import (
	"errors"
	"math"
)

var wget = client{name: "wget", follows: true, finish: finishWget, options: []option{
	{names: "-q --quiet -nv --no-verbose -v --verbose -S --server-response --no-cookies --no-proxy --no-hsts " +
		"--no-http-keep-alive --content-on-error --retry-connrefused"},
	{names: "-4 --inet4-only -6 --inet6-only", set: noteIPVersion},
	{names: "--no-check-certificate", set: func(r *request) { r.job.SkipVerify = true }},
	{names: "--spider", set: func(r *request) { r.head, r.discards = true, true }},
	{names: "--delete-after", set: func(r *request) { r.discards = true }},
	{names: "--auth-no-challenge", set: func(r *request) { r.eagerAuth = true }},
	{names: "--no-cache", set: func(r *request) {
		r.defaultHeader("Cache-Control", "no-cache")
		r.defaultHeader("Pragma", "no-cache")
	}},
	{names: "-O --output-document", apply: func(r *request, file string) error {
		r.discards = true
		return discard(r, file)
	}},
	{names: "-o --output-file -a --append-output", apply: discard},
	{names: "--method", apply: (*request).setMethod},
	{names: "--header", apply: (*request).addHeader},
	{names: "-U --user-agent", apply: header("User-Agent", "")},
	{names: "--referer", apply: header("Referer", "")},
	{names: "--post-data --body-data", apply: func(r *request, value string) error {
		r.body, r.hasBody = []byte(value), true
		return nil
	}},
	{names: "--post-file --body-file -i --input-file", apply: func(_ *request, file string) error { return needsFile(file) }},
	{names: "--user --http-user", apply: func(r *request, value string) error {
		r.job.Auth.User = value
		return nil
	}},
	{names: "--password --http-password", apply: func(r *request, value string) error {
		r.job.Auth.Password, r.hasPassword = value, true
		return nil
	}},
	{names: "-T --timeout --read-timeout", apply: func(r *request, value string) error {
		r.note("the timeout covers the whole request, where wget's covered each pause in it")
		return r.setTimeout(value)
	}},
	{names: "--connect-timeout --dns-timeout", apply: dropped(connectTimeoutNote)},
	{names: "--waitretry", apply: (*request).setBackoff},
	{names: "-t --tries", apply: (*request).setTries},
	{names: "--max-redirect", apply: func(r *request, value string) error {
		count, err := parseCount(value)
		r.follows = count > 0
		return err
	}},
}}

func (r *request) setTries(text string) error {
	r.triesGiven = true
	if text == "0" || text == "inf" {
		r.setRetries(math.MaxUint64)
		return nil
	}
	tries, err := parseCount(text)
	r.setRetries(max(tries, 1) - 1)
	return err
}

func finishWget(r *request) error {
	if r.job.Auth.Enable = r.job.Auth.User != ""; r.job.Auth.Enable != r.hasPassword {
		return errors.New("wget needs both a user and a password, or it looks in .netrc")
	}
	if r.job.Auth.Enable && !r.eagerAuth {
		r.note("the login is sent at once, as Basic, where wget waited to be asked")
	}
	if !r.discards {
		r.note("wget saved the answer in a file; the job does not")
	}
	if !r.triesGiven {
		r.note("wget tried up to 20 times; the job tries once")
	}
	return nil
}
