// Package sso finds out from an OpenID Connect provider who a person is and which groups they are in. It uses
// the code flow with PKCE, and knows nothing of users, sessions or cookies.
//
// No node keeps anything of a sign-in that is under way: the browser holds its [Ticket]. So any node can
// finish what another began, and beginning one costs the cluster nothing.
package sso

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"carillon/job"
)

// CallbackPath is where, under the public URL, the provider sends people back to.
const CallbackPath = "/ui/login/callback"

const (
	// patience bounds each request to the provider, and maxAnswer its answer.
	patience  = 5 * time.Second
	maxAnswer = 1 << 20
	// freshFor is how long the outcome of a discovery stands. It is short, so that nobody is sent to a provider
	// that has gone down. Whatever strangers ask for, they cause no more than one discovery in that time.
	freshFor = 3 * time.Second
	// A node redeems this many codes a second, and five times as many at once.
	codesPerSecond = 20
	// maxQuote is how much of the provider's own words goes into a message.
	maxQuote = 300
)

var usualScopes = []string{"profile", "email", "groups"}

// Provider is one node's client of the provider.
type Provider struct {
	Config
	callback string
	client   *http.Client
	codes    *rate.Limiter
	log      *slog.Logger

	mu     sync.Mutex
	latest *discovery
}

// discovery is one reading of the provider's description. Its other fields are set before done is closed.
type discovery struct {
	done  chan struct{}
	ended time.Time
	err   error

	provider *oidc.Provider
	oauth    oauth2.Config
	// namesItself is set if the provider promises an iss with each answer, as RFC 9207 has it.
	namesItself bool
}

// New reads the files that the settings name. It does not call the provider, which may be down.
func New(config Config, publicURL string, log *slog.Logger) (*Provider, error) {
	if config.ClientSecretFile != "" {
		text, err := os.ReadFile(config.ClientSecretFile)
		if err != nil {
			return nil, fmt.Errorf("oidc-client-secret-file: %w", err)
		}
		if config.ClientSecret = strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff")); config.ClientSecret == "" {
			return nil, fmt.Errorf("oidc-client-secret-file: %s is empty", config.ClientSecretFile)
		}
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: time.Minute}
	if config.CAFile != "" {
		text, err := os.ReadFile(config.CAFile)
		if err != nil {
			return nil, fmt.Errorf("oidc-ca-file: %w", err)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(text), "\ufeff"))) {
			return nil, fmt.Errorf("oidc-ca-file: %s holds no PEM certificate", config.CAFile)
		}
	}
	return &Provider{
		Config: config, callback: publicURL + CallbackPath, log: log,
		client: &http.Client{Transport: guarded{transport}, Timeout: patience},
		codes:  rate.NewLimiter(codesPerSecond, 5*codesPerSecond),
	}, nil
}

// guarded holds each request to the issuer's rule, wherever a description or a redirect points, and bounds its answer.
type guarded struct{ *http.Transport }

func (g guarded) RoundTrip(r *http.Request) (*http.Response, error) {
	if !protected(r.URL.String()) {
		return nil, errors.New("that address is not https")
	}
	response, err := g.Transport.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxAnswer)
	}
	return response, err
}

// Close waits for a discovery that is under way, and closes the connections.
func (p *Provider) Close() {
	p.mu.Lock()
	latest := p.latest
	p.mu.Unlock()
	if latest != nil {
		<-latest.done
	}
	p.client.CloseIdleConnections()
}

// Reach says why the provider cannot be used, or gives ctx's error if that ends first.
func (p *Provider) Reach(ctx context.Context) error {
	_, err := p.discover(ctx)
	return err
}

// discover gives a fresh description of the provider. Callers share one request, which outlives any that give up.
func (p *Provider) discover(ctx context.Context) (*discovery, error) {
	p.mu.Lock()
	if previous := p.latest; previous == nil || previous.stale() {
		p.latest = &discovery{done: make(chan struct{})}
		go p.fill(p.latest, previous != nil && previous.err != nil)
	}
	d := p.latest
	p.mu.Unlock()
	select {
	case <-d.done:
		return d, d.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (d *discovery) stale() bool {
	select {
	case <-d.done:
		return time.Since(d.ended) > freshFor
	default:
		return false
	}
}

func (p *Provider) fill(d *discovery, wasDown bool) {
	defer close(d.done)
	if err := p.describe(d); err != nil {
		d.err = job.Errorf(job.CodeUnavailable, "the sign-in provider cannot be used: %s", p.quote(err.Error()))
	}
	d.ended = time.Now()
	switch {
	case d.err != nil && !wasDown:
		p.log.Warn("nobody can sign in through the provider; keys still work", "error", d.err)
	case d.err == nil && wasDown:
		p.log.Info("the sign-in provider answers again")
	}
}

func (p *Provider) describe(d *discovery) (err error) {
	d.provider, err = oidc.NewProvider(oidc.ClientContext(context.Background(), p.client), p.Issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return fmt.Errorf("it calls itself %q, and oidc-issuer must be exactly that", mismatch.Discovered)
	} else if err != nil {
		return err
	}
	var offers struct {
		Scopes      []string `json:"scopes_supported"`
		Logins      []string `json:"token_endpoint_auth_methods_supported"`
		NamesItself bool     `json:"authorization_response_iss_parameter_supported"`
	}
	if err := d.provider.Claims(&offers); err != nil {
		return err
	}
	endpoint := d.provider.Endpoint()
	if !protected(endpoint.AuthURL) {
		return fmt.Errorf("its authorization_endpoint %q is not https", endpoint.AuthURL)
	}
	// Left to itself, the library would try both styles, and so send a refused code twice.
	endpoint.AuthStyle = oauth2.AuthStyleInHeader
	if p.ClientSecret == "" || len(offers.Logins) > 0 && !slices.Contains(offers.Logins, "client_secret_basic") {
		endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	d.namesItself = offers.NamesItself
	d.oauth = oauth2.Config{
		ClientID: p.ClientID, ClientSecret: p.ClientSecret, Endpoint: endpoint, RedirectURL: p.callback, Scopes: p.scopes(offers.Scopes),
	}
	return nil
}

// scopes lists what to ask for. Some providers give groups only for a scope of that name, and others refuse one that they lack.
func (p *Provider) scopes(offered []string) []string {
	wanted := strings.Fields(strings.Join(p.Scopes, " "))
	if len(wanted) == 0 {
		wanted = slices.DeleteFunc(slices.Clone(usualScopes), func(scope string) bool { return !slices.Contains(offered, scope) })
	}
	if !slices.Contains(wanted, oidc.ScopeOpenID) {
		wanted = slices.Insert(wanted, 0, oidc.ScopeOpenID)
	}
	return wanted
}

// quote makes one short line of the provider's words. An error page may repeat the request, with the secret in it.
func (p *Provider) quote(text string) string {
	if p.ClientSecret != "" {
		text = strings.ReplaceAll(text, p.ClientSecret, "***")
	}
	return job.Clip(strings.Join(strings.Fields(text), " "), maxQuote)
}
