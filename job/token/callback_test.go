package token

import (
	"testing"

	"pgregory.net/rapid"

	"carillon/job"
)

func TestOnlyTheKeysOwnCallbackTokensAreRead(t *testing.T) {
	own, other := &job.TokenKey{Callbacks: [32]byte{1}}, &job.TokenKey{Callbacks: [32]byte{2}}
	rapid.Check(t, func(t *rapid.T) {
		run := rapid.Make[job.Callback]().Draw(t, "run")
		text := ForCallback(own, run)
		if got, ok := ReadCallback(own, text); !ok || got != run {
			t.Fatalf("%s was read as %+v, %v", text, got, ok)
		}
		if _, ok := ReadCallback(other, text); ok {
			t.Fatal("another cluster takes the token")
		}
		changed := []byte(text)
		changed[rapid.IntRange(0, len(text)-1).Draw(t, "at")] = rapid.Byte().Draw(t, "byte")
		if got, ok := ReadCallback(own, string(changed)); ok && got != run {
			t.Fatalf("%s passes for %+v", changed, got)
		}
	})
}
