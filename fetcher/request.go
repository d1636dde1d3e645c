package fetcher

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"carillon/job"
)

// The variables that a job's URL, header values and body may hold.
const (
	varTime    = "%cjo:unixtime%"
	varUUID    = "%cjo:uuid4%"
	varPlanned = "%carillon:planned%"
)

// request is a job's request, rendered ahead for the second in which it is expected to leave.
type request struct {
	template string // The URL with every variable but the time filled in.
	url      string
	target   job.Target
	wire     []byte
	headSize int
	second   int64
	timed    bool // The bytes depend on second.
}

// newRequest returns a request whose url is set even if there is an error.
func newRequest(c *call) (request, error) {
	r := request{template: expandFixed(c.task.Job.URL, c.task.Planned)}
	err := r.render(c, later(time.Now(), c.task.At).Unix())
	return r, err
}

// refresh renders the request again if it holds a time that is no longer true.
func (r *request) refresh(c *call, now time.Time) {
	if fresh := *r; r.timed && r.second != now.Unix() && fresh.render(c, now.Unix()) == nil {
		*r = fresh
	}
}

func (r *request) render(c *call, second int64) (err error) {
	j := c.task.Job
	r.second = second
	r.url = r.withTime(r.template)
	if r.target, err = job.ParseURL(r.url); err != nil {
		return failure{job.FailedURL, err}
	}
	var body string
	if j.Method.SendsBody() {
		body = r.withTime(expandFixed(j.Body, c.task.Planned))
	}
	fields := r.headers(c, make(headers, 0, 8), len(body))
	if j.SigningSecret != "" {
		r.timed = true
		if fields, err = sign(fields, c.task, second, body); err != nil {
			return failure{job.FailedOther, err}
		}
	}

	const framing = 24 // The method, the version and the line ends.
	size := framing + len(r.target.Path) + len(body)
	for _, h := range fields {
		size += len(h.Name) + len(": \r\n") + len(h.Value)
	}
	wire := appendAll(make([]byte, 0, size), j.Method.String(), " ", r.target.Path, " HTTP/1.1\r\n")
	for _, h := range fields {
		if h.Value != "" {
			wire = appendAll(wire, h.Name, ": ", h.Value, "\r\n")
		}
	}
	r.wire = appendAll(wire, "\r\n", body)
	r.headSize = len(r.wire) - len(body)
	return nil
}

// headers appends the request's headers to h. One with an empty value is not to be sent.
func (r *request) headers(c *call, h headers, bodySize int) headers {
	j := c.task.Job
	var own headers
	for _, typed := range j.Headers {
		if name := headerName(typed.Name); name != "" && !job.IsReservedHeader(name) {
			own = own.with(name, headerValue(r.withTime(expandFixed(typed.Value, c.task.Planned))))
		}
	}
	byDefault := func(name, value string) {
		if own.index(name) < 0 {
			h = h.with(name, value)
		}
	}
	byDefault("Host", r.target.HostHeader)
	if j.Auth.Enable {
		byDefault("Authorization", basicAuth(j.Auth.User, j.Auth.Password))
	} else if r.target.HasLogin {
		byDefault("Authorization", basicAuth(r.target.User, r.target.Password))
	}
	h = h.with("User-Agent", c.f.userAgent)
	byDefault("Accept", "*/*")
	if j.AtLeastOnce {
		byDefault("Idempotency-Key", firingKey(c.task))
	}
	if c.opts != nil {
		h = h.with("X-Forwarded-For", headerValue(c.opts.ForwardedFor))
	}
	if j.Method.SendsBody() {
		h = h.with("Content-Length", strconv.Itoa(bodySize))
		byDefault("Content-Type", "application/x-www-form-urlencoded")
	}
	return append(h, own...)
}

// sign adds the Standard Webhooks headers. A job may choose the message's id itself.
func sign(h headers, task job.Task, second int64, body string) (headers, error) {
	key, err := job.SigningKey(task.Job.SigningSecret)
	if err != nil {
		return nil, err
	}
	id, stamp := "msg_"+firingKey(task), strconv.FormatInt(second, 10)
	if i := h.index("webhook-id"); i >= 0 && h[i].Value != "" {
		id = h[i].Value
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(appendAll(nil, id, ".", stamp, ".", body))
	return h.replace("webhook-id", id).replace("webhook-timestamp", stamp).
		replace("webhook-signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil))), nil
}

// firingKey is the same for every attempt at a firing.
func firingKey(task job.Task) string { return fmt.Sprintf("%d-%d", task.Job.ID, task.Planned) }

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

type headers []job.Header

func (h headers) with(name, value string) headers {
	return append(h, job.Header{Name: name, Value: value})
}

func (h headers) index(name string) int {
	return slices.IndexFunc(h, func(f job.Header) bool { return strings.EqualFold(f.Name, name) })
}

func (h headers) replace(name, value string) headers {
	return slices.DeleteFunc(h, func(f job.Header) bool { return strings.EqualFold(f.Name, name) }).with(name, value)
}

func headerName(typed string) string {
	return strings.Map(func(r rune) rune {
		if r <= ' ' || r == 0x7f || strings.ContainsRune(`()<>@,;:\"/[]?={}`, r) {
			return -1
		}
		return r
	}, typed)
}

func headerValue(typed string) string {
	return strings.Trim(strings.ReplaceAll(strings.ReplaceAll(typed, "\r", ""), "\n", ""), " \t")
}

func (r *request) withTime(s string) string {
	r.timed = r.timed || strings.Contains(s, varTime)
	return expandTime(s, r.second)
}

func expandTime(s string, second int64) string { return expandNumber(s, varTime, second) }

// expandFixed fills in the variables that do not depend on the moment of sending.
func expandFixed(s string, planned int64) string {
	s = expandNumber(s, varPlanned, planned)
	if !strings.Contains(s, varUUID) {
		return s
	}
	parts := strings.Split(s, varUUID)
	for i := range len(parts) - 1 {
		parts[i] += newUUID()
	}
	return strings.Join(parts, "")
}

func expandNumber(s, variable string, n int64) string {
	if !strings.Contains(s, variable) {
		return s
	}
	return strings.ReplaceAll(s, variable, strconv.FormatInt(n, 10))
}

func newUUID() string {
	var b [16]byte
	rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80 // Version 4, variant 1.
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func appendAll(to []byte, parts ...string) []byte {
	for _, part := range parts {
		to = append(to, part...)
	}
	return to
}
