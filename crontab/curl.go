package crontab

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"carillon/job"
)

// curlOptions is what only curl's options set.
type curlOptions struct {
	json, bodyInQuery, noGlob, pathAsIs, onlyHTTP2 bool
	follows, trustsHops, autoReferer, hasJar       bool

	cookies, query []string
	form           []formField
	retryDelay     job.Seconds
}

// Where versions of curl differ, this follows 7.88, which Debian 12 has.
var curl = client{name: "curl", finish: finishCurl, settingsFiles: []string{".curlrc", ".config/curlrc"}, options: []option{
	{names: "-s --silent -S --show-error -f --fail --fail-with-body --fail-early -v --verbose -i --include --show-headers " +
		"-# --progress-bar --no-progress-meter -N --no-buffer -q --disable --basic --http1.1 " +
		"--no-keepalive --tcp-nodelay --retry-all-errors --retry-connrefused"},
	{names: "--noproxy --keepalive-time", apply: func(*request, string) error { return nil }},
	{names: "-4 --ipv4 -6 --ipv6", set: noteIPVersion},
	{names: "--http2 -0 --http1.0", set: noteHTTPVersion},
	{names: "--http2-prior-knowledge", set: func(r *request) {
		r.curl.onlyHTTP2 = true
		noteHTTPVersion(r)
	}},
	{names: "-k --insecure", set: func(r *request) { r.job.SkipVerify = true }},
	{names: "-I --head", set: func(r *request) { r.head = true }},
	{names: "-G --get", set: func(r *request) { r.curl.bodyInQuery = true }},
	{names: "-g --globoff", set: func(r *request) { r.curl.noGlob = true }},
	{names: "--path-as-is", set: func(r *request) { r.curl.pathAsIs = true }},
	{names: "-L --location", set: func(r *request) { r.curl.follows = true }},
	{names: "--location-trusted", set: func(r *request) { r.curl.follows, r.curl.trustsHops = true, true }},
	{names: "--max-redirs", apply: (*request).setMaxHops},
	{names: "-X --request", apply: (*request).setMethod},
	{names: "--url", apply: func(r *request, value string) error {
		r.urls = append(r.urls, value)
		return nil
	}},
	{names: "--url-query", apply: (*request).addQuery},
	{names: "-H --header", apply: inline((*request).addCurlHeader)},
	{names: "-A --user-agent", apply: implies("User-Agent", "")},
	{names: "-e --referer", apply: func(r *request, value string) error {
		value, _, r.curl.autoReferer = strings.Cut(value, ";auto")
		return implies("Referer", "")(r, value)
	}},
	{names: "-r --range", apply: (*request).setRange},
	{names: "--compressed", set: func(r *request) { r.implied.set("Accept-Encoding", "deflate, gzip, br, zstd") }},
	{names: "--oauth2-bearer", apply: implies("Authorization", "Bearer ")},
	{names: "-b --cookie", apply: (*request).addCookie},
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
		r.body, r.hasBody, r.curl.json = append(r.body, value...), true, true
		return nil
	})},
	{names: "-F --form", apply: (*request).addFormField},
	{names: "--form-string", apply: (*request).addFormString},
	{names: "-m --max-time", apply: (*request).setTimeout},
	{names: "--connect-timeout", apply: dropped(connectTimeoutNote)},
	{names: "--retry-max-time", apply: dropped("the limit on the time of all retries is dropped")},
	{names: "--retry", apply: func(r *request, value string) error {
		count, err := parseCount(value)
		r.setRetries(count)
		return err
	}},
	{names: "--retry-delay", apply: func(r *request, value string) (err error) {
		r.curl.retryDelay, err = r.parseSeconds(value)
		return err
	}},
	{names: "-o --output -D --dump-header --stderr", apply: discard},
	{names: "-w --write-out", apply: inline(func(_ *request, format string) error {
		if strings.Contains(format, "%output{") {
			return errors.New("writes to a file")
		}
		return nil
	})},
	{names: "-T --upload-file -K --config -c --cookie-jar --netrc-file", apply: readsFile},
	{names: "-E --cert --key --cert-type --key-type --pass", apply: needsDestination("a client certificate")},
	{names: "--cacert --capath", apply: needsDestination("a private authority")},
	{names: "-x --proxy -U --proxy-user --proxy-cacert --socks5 --socks5-hostname", apply: needsDestination("a proxy")},
}}

func noteHTTPVersion(r *request) { r.note("the choice of HTTP version is dropped") }

// inline guards an option for which curl reads "@name" as a file.
func inline(apply func(*request, string) error) func(*request, string) error {
	return func(r *request, value string) error {
		if file, ok := strings.CutPrefix(value, "@"); ok {
			return needsFile(file)
		}
		return apply(r, value)
	}
}

func (r *request) addCurlHeader(line string) error {
	if line == "" {
		return nil
	}
	if name, ok := strings.CutSuffix(line, ";"); ok && !strings.Contains(name, ":") {
		return errEmptyHeader(job.Printable(name))
	}
	name, value, err := cutHeader(line)
	switch earlier, _ := r.spelt.get(name); {
	case err != nil:
		return err
	case value == "" && strings.EqualFold(name, "Host") && line != name+":": // Here alone, blanks count as a value.
		return errEmptyHeader(name)
	case earlier == "":
		r.spelt.set(name, value)
	case value != "" && !strings.EqualFold(name, "Host"): // Of Host, curl sends only the first.
		return fmt.Errorf("a job cannot send the header %s twice; give it once, with all its values", name)
	}
	return nil
}

func (r *request) addCookie(value string) error {
	switch {
	case value == "":
		r.curl.hasJar = true
	case !strings.Contains(value, "=") || value[0] == '@':
		return needsFile(value)
	default:
		r.curl.cookies = append(r.curl.cookies, value)
		r.implied.set("Cookie", strings.Join(r.curl.cookies, ";"))
	}
	return nil
}

var byteRanges = regexp.MustCompile(`^(\d+-\d*|-\d+)(,(\d+-\d*|-\d+))*$`)

func (r *request) setRange(value string) error {
	if !byteRanges.MatchString(value) {
		return errors.New("needs ranges of bytes, such as 0-499")
	}
	r.implied.set("Range", "bytes="+value)
	return nil
}

func finishCurl(r *request, u *urlParts) error {
	if len(r.curl.form) > 0 && r.hasBody {
		return errors.New("curl refuses a form together with other data")
	}
	if err := job.First(r.finishCurlURL(u), r.finishForm()); err != nil {
		return err
	}
	if r.head && r.hasBody {
		return errors.New("curl refuses -I together with data")
	}
	if _, ranged := r.implied.get("Range"); ranged && r.hasBody {
		return errors.New("with data, curl makes a Content-Range of -r; give that header with -H")
	}
	if r.curl.json {
		r.implied.set("Content-Type", "application/json")
		r.implied.set("Accept", "application/json")
	}
	r.setBackoff(r.curl.retryDelay)
	if r.curl.follows {
		r.follow()
	}
	if r.job.FollowRedirects {
		r.noteCurlRedirects()
	}
	return nil
}

func (r *request) noteCurlRedirects() {
	if r.method != "" && (r.hasBody || r.method != "GET" && r.method != "HEAD") {
		r.note("after a 301, 302 or 303, curl kept the method of -X and sent no body; the job goes on as a browser does")
	}
	if r.curl.trustsHops {
		r.note("no login goes along a redirect to another host")
	}
	if r.curl.autoReferer {
		r.note("a redirect does not change the Referer")
	}
	if r.curl.hasJar {
		r.note(cookieNote)
	}
}
