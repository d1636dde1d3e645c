package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"carillon/web"
	"carillon/web/api"
)

func TestASecretIsRotatedAndNarrowedButWidenedOnlyWithItsValue(t *testing.T) {
	s := newSite(t, web.Config{})
	s.refused("PUT /secrets/token", `{"secret":{"value":"classified"}}`, 400, "hosts")
	s.refused("PUT /secrets/token", `{"secret":{"hosts":["a.example.com"]}}`, 400, "value")
	s.holds(s.ok("PUT /secrets/token", `{"secret":{"value":"classified","hosts":[" *.Example.com","example.org"]}}`), `{"created":true}`)
	s.holds(s.ok("PUT /secrets/token", `{"secret":{"value":"classified-2"}}`), `{"created":false}`)
	s.holds(s.ok("GET /secrets/token", ""), `{"secret":{"name":"token","hosts":["*.example.com","example.org"]}}`)

	id := s.create(`{"url":"https://example.org/?t=%secret:token%","name":"nightly"}`)
	s.create(`{"url":"https://a.example.com/?t=%secret:token%"}`)
	s.holds(s.ok("PUT /secrets/token", `{"secret":{"hosts":["a.example.com"]}}`),
		fmt.Sprintf(`{"warnings":[{"message":"job %d (nightly) can no longer be sent: %s"}]}`, id,
			"the secret token may not go to example.org:443: it is only for a.example.com"))
	s.refused("PUT /secrets/token", `{"secret":{"hosts":["*.example.com"]}}`, 400, "value")
	s.refused("PUT /secrets/token", `{"secret":{"value":"classified","hosts":[]}}`, 400, "hosts")
	s.ok("PUT /secrets/token", `{"secret":{"value":"classified","hosts":["*.example.com"]}}`)

	s.holds(s.ok("GET /secrets/token", ""), `{"secret":{"usedBy":{"jobs":2}}}`)
	s.refused("DELETE /secrets/token", "", http.StatusConflict, "")
	s.refused("GET /secrets/other", "", http.StatusNotFound, "")
}

func TestARotationNamesWhatItStrands(t *testing.T) {
	s := newSite(t, web.Config{})
	s.ok("PUT /secrets/hook", `{"secret":{"value":"https://a/classified","hosts":["a"]}}`)
	s.create(`{"url":"%secret:hook%"}`)
	s.create(`{"url":"%secret:hook%"}`)
	s.ok("PUT /channels", `{"channel":{"kind":"webhook","target":"https://a/?t=%secret:hook%"}}`)
	s.holds(s.ok("PUT /secrets/hook", `{"secret":{"value":"https://a/classified-2"}}`), `{"created":false}`)
	got := s.ok("PUT /secrets/hook", `{"secret":{"value":"https://classified/","hosts":["b"]}}`)
	if !strings.Contains(got, "and 1 more can no longer be sent") || !strings.Contains(got, "can no longer get alerts") || strings.Contains(got, "classified") {
		t.Errorf("got %s", got)
	}
}

func TestAChannelNamesOnlyASecretThatItCanSend(t *testing.T) {
	s := newSite(t, web.Config{})
	s.ok("PUT /secrets/k", `{"secret":{"value":"classified","hosts":["a"]}}`)
	for _, target := range []string{
		"https://b/?k=%secret:k%", "https://a/?k=%secret:other%", "%secret:k%", "https://a/?k=%SECRET:k%", "https://a/?k=%secret:k",
	} {
		s.refused("PUT /channels", `{"channel":{"kind":"webhook","target":"`+target+`"}}`, 400, "target")
	}
	s.ok("PUT /channels", `{"channel":{"kind":"webhook","target":"https://a/?k=%secret:k%"}}`)
}

func TestNoRefusalQuotesASecret(t *testing.T) {
	s := newSite(t, web.Config{})
	for _, body := range []string{
		`{"secret":{"value":ZZZ}}`, `{"secret":{"value":"a"ZZZ"}}`, `{"secret":{"value":"\ZZZ"}}`, `{"secret":"ZZZ"}`, `ZZZ`,
		`{"secret":{"value":["ZZZ"]}}`, `{"secret":{"value":777}}`, `{"secret":{"valeu":"ZZZ"}}`, `{"value":"ZZZ"}`,
		`{"secret":{"value":"ZZZ\u0000","hosts":["a"]}}`, `{"secret":{"value":"ZZZ","hosts":["https://u:ZZZ@a/?ZZZ"]}}`,
		"{\"secret\":{\"value\":\"ZZZ\xe4\",\"hosts\":[\"a\"]}}",
		`{"secret":{"value":"` + strings.Repeat("Z", 1<<20) + `","hosts":["a"]}}`,
	} {
		if got := s.send(s.node.AdminKey, "PUT /secrets/token", body); got.status != 400 || strings.ContainsAny(got.body, "Z") || strings.Contains(got.body, "777") {
			t.Errorf("%.80s: got %d %s", body, got.status, got.body)
		}
	}
}

// Whichever comes second would widen what the first has left.
func TestOfTwoNarrowingsAtOnceOneIsRefused(t *testing.T) {
	s := newSite(t, web.Config{})
	for range 10 {
		s.ok("PUT /secrets/token", `{"secret":{"value":"classified","hosts":["a","b"]}}`)
		var a, b error
		var both sync.WaitGroup
		both.Go(func() { _, a = s.admin.SetSecret(t.Context(), "token", api.SecretChange{Hosts: []string{"a"}}) })
		both.Go(func() { _, b = s.admin.SetSecret(t.Context(), "token", api.SecretChange{Hosts: []string{"b"}}) })
		if both.Wait(); (a == nil) == (b == nil) {
			t.Fatalf("got %v and %v", a, b)
		}
	}
}

func TestADestinationIsReplacedOrPatchedAndKeepsItsSecrets(t *testing.T) {
	s := newSite(t, web.Config{})
	s.refused("PATCH /destinations/api", `{"destination":{"rate":1}}`, http.StatusNotFound, "")
	s.refused("PUT /destinations/api", `{}`, 400, "destination")
	s.refused("PUT /destinations/api", `{"destination":{"oauth2":{"url":"x"}}}`, 400, "oauth2.url")
	s.refused("PUT /destinations/api", `{"destination":{"name":"other"}}`, 400, "name")
	s.ok("PUT /destinations/api", `{"destination":{"hosts":["*.example.com"],"concurrency":20,"proxy":"http://me:classified@proxy:3128",
		"oauth2":{"tokenUrl":"https://login.example.com/token","clientId":"me","clientSecret":"classified","scopes":["read"]}}}`)
	shown := s.ok("GET /destinations/api", "")
	s.holds(shown, `{"destination":{"proxy":"http://me:HIDDEN@proxy:3128","oauth2":{"clientSecret":"HIDDEN"}}}`)
	s.ok("PUT /destinations/api", shown)
	s.refused("PATCH /destinations/api", `{"destination":{"hosts":["example.org"]}}`, 400, "oauth2.clientSecret")

	var all sync.WaitGroup
	for _, patch := range []string{`{"rate":0.5}`, `{"concurrency":3}`, `{"oauth2":{"audience":"x"}}`, `{"oauth2":{"scopes":["write"]}}`} {
		all.Go(func() { s.send(s.node.AdminKey, "PATCH /destinations/api", `{"destination":`+patch+`}`) })
	}
	all.Wait()
	id := s.create(`{"url":"https://a.example.com/","destination":"api"}`)
	s.holds(s.ok("GET /destinations/api", ""), `{"destination":{"rate":0.5,"concurrency":3,"jobs":1,"oauth2":{"audience":"x","scopes":["write"]}}}`)
	s.refused("DELETE /destinations/api", "", http.StatusConflict, "")
	s.holds(s.ok("PUT /destinations/api", `{"destination":{"hosts":["b.example.com"]}}`),
		fmt.Sprintf(`{"warnings":[{"message":"job %d can no longer be sent: the destination api is not for a.example.com: its hosts are b.example.com"}]}`, id))
	s.holds(s.ok("GET /destinations", ""), `{"destinations":[{"name":"api","hosts":["b.example.com"],"concurrency":0,"rate":0,"jobs":1,"waiting":0,"running":0}]}`)
}

func TestAClientSecretNamesOnlyASecretForAllWhoSeeItOrItsToken(t *testing.T) {
	s := newSite(t, web.Config{})
	const body = `{"destination":{"hosts":["a"],"oauth2":{"tokenUrl":"https://login/token","clientId":"me","clientSecret":"%secret:client%"}}}`
	s.refused("PUT /destinations/api", body, 400, "oauth2.clientSecret")
	s.ok("PUT /secrets/client", `{"secret":{"value":"classified","hosts":["a"]}}`)
	s.refused("PUT /destinations/api", body, 400, "oauth2.clientSecret")
	s.ok("PUT /secrets/client", `{"secret":{"value":"classified","hosts":["a:443","login"]}}`)
	s.refused("PUT /destinations/api", body, 400, "oauth2.clientSecret")
	s.ok("PUT /secrets/client", `{"secret":{"value":"classified","hosts":["a","login","proxy"]}}`)
	s.ok("PUT /destinations/api", body)
	for _, diverted := range []string{`{"hosts":["a","b"]}`, `{"hosts":["*.a"]}`, `{"proxy":"https://b"}`} {
		s.refused("PATCH /destinations/api", `{"destination":`+diverted+`}`, 400, "oauth2.clientSecret")
	}
	s.ok("PATCH /destinations/api", `{"destination":{"proxy":"http://proxy:3128"}}`)
	s.holds(s.ok("GET /destinations/api", ""), `{"destination":{"oauth2":{"clientSecret":"%secret:client%"}}}`)
	s.holds(s.ok("PUT /secrets/client", `{"secret":{"hosts":["login","proxy"]}}`), `{"warnings":[{"message":"the destination api can no longer log in: `+
		`a token that the secret client buys may not go to a: the secret is only for login, proxy"}]}`)
}
