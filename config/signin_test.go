package config

import (
	"cmp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestBadSignInSettingsAreRefused(t *testing.T) {
	sound := map[string]string{
		"PUBLIC_URL": "https://cron.example/", "OIDC_ISSUER": "https://login.example/", "OIDC_CLIENT_ID": "c",
		"OIDC_CLIENT_SECRET": "hush\x01", "OIDC_ROLES": "ops=admin, web devs=web:editor",
	}
	for _, c := range []struct{ name, value, want string }{
		{"OIDC_ISSUER", "http://localhost:9000", ""},
		{"OIDC_ISSUER", "http://login.example", "only on loopback"},
		{"OIDC_ISSUER", "https://u:hush@login.example", "with no login"},
		{"OIDC_ISSUER", "https://login.example/.well-known/openid-configuration", "must end before"},
		{"OIDC_ISSUER", " ", "no effect without oidc-issuer"},
		{"OIDC_CLIENT_ID", " ", "needs oidc-client-id"},
		{"PUBLIC_URL", " ", "needs public-url"},
		{"PUBLIC_URL", "https://example.com/cron", "with no path"},
		{"OIDC_CLIENT_SECRET_FILE", "f", "give one"},
		{"OIDC_ROLES", " ", "needs oidc-roles"},
		{"OIDC_ROLES", "CN=ops,DC=example=web:viewer", "needs a list in the file"},
		{"OIDC_ROLES", "ops=web:boss", "must be viewer"},
		{"OIDC_SESSION", "48h", "from 1m to 24h"},
	} {
		flags := new(pflag.FlagSet)
		Flags(flags)
		_, err := Load(flags, func(variable string) string {
			name := strings.TrimPrefix(variable, "CARILLON_")
			return cmp.Or(map[string]string{c.name: c.value}[name], sound[name])
		})
		if (err == nil) != (c.want == "") || err != nil && (!strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s=%q gives %v, want %q", c.name, c.value, err, c.want)
		}
	}
}
