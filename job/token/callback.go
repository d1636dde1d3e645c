package token

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"

	"carillon/codec"
	"carillon/job"
)

// A callback's token names its run and carries a MAC. So a request can be made ready before its run has an id,
// and any node can tell a repeated callback from a made-up one without keeping a list of past runs.

const macSize = 16

// ForCallback is the last part of the path at which the run's result is taken.
func ForCallback(key *job.TokenKey, run job.Callback) string {
	named := codec.Encode(run)
	return base64.RawURLEncoding.EncodeToString(append(named, macOf(key, named)...))
}

// ReadCallback is the inverse of ForCallback. It reports false of any text that was not made with the key.
func ReadCallback(key *job.TokenKey, text string) (run job.Callback, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || key == nil || len(raw) <= macSize {
		return run, false
	}
	named, mac := raw[:len(raw)-macSize], raw[len(raw)-macSize:]
	if !hmac.Equal(mac, macOf(key, named)) {
		return run, false
	}
	err = codec.Decode(named, &run)
	return run, err == nil
}

func macOf(key *job.TokenKey, named []byte) []byte {
	mac := hmac.New(sha256.New, key.Callbacks[:])
	mac.Write(named)
	return mac.Sum(nil)[:macSize]
}
