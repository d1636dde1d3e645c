package fetcher

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"carillon/job"
)

// field is one header of a request.
type field struct {
	Name, Value string
	standIn     string // What is shown in place of a confidential value.
}

type fields []field

// fieldsOf lists a request's headers: the defaults that the job leaves alone, and then its own.
func fieldsOf(c *call, h hop, filled *job.Filled, signedToken string, second int64) (list fields, err error) {
	const usual = 4
	j := c.task.Job
	list = make(fields, 0, usual+len(filled.Headers))
	byDefault := func(f field) {
		if f.Value != "" && !slices.ContainsFunc(filled.Headers, func(own job.SaidHeader) bool { return f.is(own.Name) }) {
			list = append(list, f)
		}
	}
	byDefault(field{Name: "Host", Value: filled.Target.HostHeader})
	if signedToken != "" && j.PlacesToken() {
		signedToken = ""
	}
	byDefault(authorization(cmp.Or(h.bearer, signedToken), filled.Login))
	byDefault(field{"Proxy-Authorization", h.proxyLogin, job.Hidden})
	byDefault(field{Name: "User-Agent", Value: c.f.userAgent})
	byDefault(field{Name: "Accept", Value: "*/*"})
	if !h.keep {
		byDefault(field{Name: "Connection", Value: "close"})
	}
	if j.AtLeastOnce || j.Retry.Count > 0 || c.task.Trigger == job.Replay {
		byDefault(field{Name: "Idempotency-Key", Value: c.firingKey()})
	}
	if c.opts != nil {
		byDefault(field{Name: "X-Forwarded-For", Value: job.HeaderValue(c.opts.ForwardedFor)})
	}
	if h.body && j.SendsBody() {
		byDefault(field{Name: "Content-Length", Value: strconv.Itoa(len(filled.Body.Sent))})
		byDefault(field{Name: "Content-Type", Value: job.FormType})
	}
	for _, own := range filled.Headers {
		if own.Sent != "" {
			list = append(list, field{own.Name, own.Sent, own.Shown})
		}
	}
	if filled.SigningSecret != "" {
		return list.signed(filled, "msg_"+c.firingKey(), second)
	}
	return list, nil
}

// authorization is the header for a job that has none of its own. Its value is empty if there is no login.
func authorization(bearer string, login job.Said) field {
	f := field{Name: "Authorization"}
	switch {
	case bearer != "":
		f.Value, f.standIn = "Bearer "+bearer, "Bearer "+job.Hidden
	case login.Sent != "":
		f.Value = "Basic " + basic(login.Sent)
		if login.Confidential() {
			f.standIn = "Basic " + job.Hidden
		}
	}
	return f
}

func basic(login string) string { return base64.StdEncoding.EncodeToString([]byte(login)) }

// firingKey is the same for every attempt at a firing. A manual run or a test run has one of its own, or the
// target would drop the firing that is planned for the same second.
func (c *call) firingKey() string {
	key := fmt.Sprintf("%d-%d", c.task.Job.ID, c.task.Planned)
	switch {
	case c.isTest():
		return key + "-test"
	case c.task.Manual != 0:
		return fmt.Sprintf("%s-%d", key, c.task.Manual)
	}
	return key
}

func (c *call) isTest() bool { return c.opts != nil && c.opts.Test }

// signed adds the Standard Webhooks headers. A job may choose the message's id itself.
func (l fields) signed(filled *job.Filled, usualID string, second int64) (fields, error) {
	key, err := job.SigningKey(filled.SigningSecret)
	if err != nil {
		return nil, err
	}
	id, stamp := field{Name: "webhook-id", Value: usualID}, strconv.FormatInt(second, 10)
	if i := slices.IndexFunc(l, func(f field) bool { return f.is(id.Name) }); i >= 0 {
		id.Value, id.standIn = l[i].Value, l[i].standIn
	}
	mac := hmac.New(sha256.New, key)
	mac.Write(appendAll(nil, id.Value, ".", stamp, ".", filled.Body.Sent))
	return l.replace(id).replace(field{Name: "webhook-timestamp", Value: stamp}).
		replace(field{Name: "webhook-signature", Value: "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))}), nil
}

func (f field) is(name string) bool { return strings.EqualFold(f.Name, name) }

func (l fields) replace(with field) fields {
	return append(slices.DeleteFunc(l, func(f field) bool { return f.is(with.Name) }), with)
}

func (l fields) shown() fields {
	shown := make(fields, len(l))
	for i, f := range l {
		shown[i] = field{Name: f.Name, Value: cmp.Or(f.standIn, f.Value)}
	}
	return shown
}
