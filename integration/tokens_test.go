package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"carillon/job"
	"carillon/web/api"
)

type tokenClaims struct {
	Owner, Trigger, JTI string
	JobID               string `json:"job_id"`
	JobName             string `json:"job_name"`
	Planned             int64
}

// nextToken waits for a further request at the path, and returns it with the token from one of its headers.
func (target *target) nextToken(t *testing.T, path, header string) (arrival, string) {
	t.Helper()
	target.awaitMore(t, path, 1)
	all := target.at(path)
	return all[len(all)-1], strings.TrimPrefix(all[len(all)-1].header.Get(header), "Bearer ")
}

func TestAnIndependentVerifierAcceptsSignedTokensThroughARotation(t *testing.T) {
	t.Parallel()
	ctx, target, n := t.Context(), newTarget(t), newNode(t, "a")
	issuer := "http://" + n.httpAddr
	n.flags = []string{"--public-url", issuer}
	n.start()
	verify := func(audience, token string) (*oidc.IDToken, error) { // Each time with no keys from before.
		return must(oidc.NewProvider(ctx, issuer))(t).Verifier(&oidc.Config{ClientID: audience}).Verify(ctx, token)
	}
	id := n.addJob(target.url("/fired"), everySecond, func(j *api.JobDetails) {
		settings := j.Settings()
		settings.Name, settings.TokenAudience = "report", "https://reports.test"
		j.SetSettings(settings)
	})

	fired, first := target.nextToken(t, "/fired", "Authorization")
	token := must(verify("https://reports.test", first))(t)
	var claims tokenClaims
	check(t, token.Claims(&claims))
	want := tokenClaims{fmt.Sprint(job.FirstAdmin), "schedule", claims.JTI, fmt.Sprint(id), "report", fired.planned}
	if claims != want || claims.JTI == "" || token.Subject != fmt.Sprintf("user:%d:job:%d", job.FirstAdmin, id) ||
		token.Expiry.Sub(token.IssuedAt) != 5*time.Minute || token.IssuedAt.After(fired.at) {
		t.Errorf("got %+v for %s, from %v to %v; want %+v", claims, token.Subject, token.IssuedAt, token.Expiry, want)
	}
	if _, err := verify("https://other.test", first); err == nil {
		t.Error("the token passes for another audience")
	}

	edit := fmt.Sprintf(`{"url":%q,"extendedData":{"headers":{"X-Token":"%%carillon:token%%"}}}`, target.url("/tested"))
	must(n.api().StartTest(ctx, api.TestRequest{JobID: id, Job: api.Patch[api.JobDetails](json.RawMessage(edit))}))(t)
	eventually(t, "the test run", func() bool { return len(target.at("/tested")) > 0 })
	tested := target.at("/tested")[0].header
	token, claims = must(verify("https://reports.test", tested.Get("X-Token")))(t), tokenClaims{}
	check(t, token.Claims(&claims))
	if claims != (tokenClaims{Owner: want.Owner, Trigger: "test", JTI: claims.JTI}) || !strings.HasSuffix(token.Subject, ":test") ||
		tested.Get("Authorization") != "" {
		t.Errorf("a test run sent %+v for %s, with %v", claims, token.Subject, tested)
	}

	n.cli("cluster", "rotate-token-key")
	n.stop()
	n.start()
	_, second := target.nextToken(t, "/fired", "Authorization")
	must(verify("https://reports.test", first))(t)
	must(verify("https://reports.test", second))(t)
	if header, _, _ := strings.Cut(first, "."); strings.HasPrefix(second, header) {
		t.Error("the old key still signs")
	}
}
