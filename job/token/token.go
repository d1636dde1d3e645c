// Package token makes the signed tokens by which a target can tell who calls it, and the keys that sign them.
// A token is a JWT signed with ES256, which any verifier of OpenID Connect's ID tokens can check. It also makes the
// tokens by which a target that calls back names its run.
package token

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"fmt"
	"strings"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"carillon/job"
)

// Algorithm is the only one that tokens are signed with.
const Algorithm = jose.ES256

// NewKey makes a key. The state fills in the rest as it takes it.
func NewKey() (job.TokenKey, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return job.TokenKey{}, err
	}
	private, privateErr := key.Bytes()
	public, publicErr := key.PublicKey.Bytes()
	made := job.TokenKey{ID: strings.ToLower(rand.Text()), Public: public, Private: private}
	rand.Read(made.Callbacks[:])
	return made, job.First(privateErr, publicErr)
}

// Issuer is the iss of the tokens that a node signs with the key.
func Issuer(publicURL string, key *job.TokenKey) string {
	if publicURL != "" {
		return publicURL
	}
	return "urn:carillon:" + key.FirstID
}

// Claims are what a token says. Ids are strings, as not every reader of JSON keeps a large number whole.
type Claims struct {
	Issuer   string `json:"iss"`
	Audience string `json:"aud"`
	Subject  string `json:"sub"`
	IssuedAt int64  `json:"iat"`
	Expiry   int64  `json:"exp"`
	ID       string `json:"jti"`

	Owner   job.UserID `json:"owner,string"`
	Trigger string     `json:"trigger"`
	JobID   job.ID     `json:"job_id,omitempty,string"`
	JobName string     `json:"job_name,omitempty"`
	Planned int64      `json:"planned,omitempty"`
	Attempt int32      `json:"attempt"` // 0 for the first.
}

// ForRun describes one request of a firing or of a manual run, which leaves in the second now.
func ForRun(task *job.Task, issuer string, now int64) Claims {
	j := task.Job
	c := ForTest(j, issuer, now)
	c.Subject, c.Trigger = fmt.Sprintf("user:%d:job:%d", j.User, j.ID), task.Trigger.String()
	c.JobID, c.JobName, c.Planned, c.Attempt = j.ID, j.Name, task.Planned, task.Attempt
	return c
}

// ForTest describes a test run. It names no job, since whoever starts one can say anything of the job.
func ForTest(j *job.Job, issuer string, now int64) Claims {
	return Claims{
		Issuer: issuer, Audience: j.TokenAudience, Subject: fmt.Sprintf("user:%d:test", j.User),
		IssuedAt: now, Expiry: now + int64(job.TokenLife), ID: rand.Text(), Owner: j.User, Trigger: "test",
	}
}

// Sign returns the token in its compact form.
func Sign(key *job.TokenKey, claims Claims) (string, error) {
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), key.Private)
	if err != nil {
		return "", fmt.Errorf("reading the token key: %w", err)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: Algorithm, Key: jose.JSONWebKey{Key: private, KeyID: key.ID}},
		new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", fmt.Errorf("using the token key: %w", err)
	}
	return jwt.Signed(signer).Claims(claims).Serialize()
}

// KeySet is the public halves of the keys, in the form in which verifiers fetch them.
func KeySet(keys []*job.TokenKey) (jose.JSONWebKeySet, error) {
	set := jose.JSONWebKeySet{Keys: []jose.JSONWebKey{}}
	for _, key := range keys {
		public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), key.Public)
		if err != nil {
			return set, fmt.Errorf("reading the token key: %w", err)
		}
		set.Keys = append(set.Keys, jose.JSONWebKey{Key: public, KeyID: key.ID, Algorithm: string(Algorithm), Use: "sig"})
	}
	return set, nil
}
