package job

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

var certificatesEnd = time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)

func newPair(t testing.TB) (cert, key string) {
	private, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "cron"}, NotBefore: certificatesEnd.AddDate(-1, 0, 0), NotAfter: certificatesEnd}
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	keyDER, derErr := x509.MarshalPKCS8PrivateKey(private)
	if err := First(keyErr, certErr, derErr); err != nil {
		t.Fatal(err)
	}
	return pemOf("CERTIFICATE", certDER), pemOf("PRIVATE KEY", keyDER)
}

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

// fullDestination has every kind of login, as it is stored.
func fullDestination(t testing.TB) Destination {
	cert, key := newPair(t)
	return Destination{
		Name: "api", Hosts: Hosts{"*.example.com"}, Proxy: "http://me:classified@proxy:3128",
		OAuth2: OAuth2{TokenURL: "https://login.example.com/t", ClientID: "me", ClientSecret: "classified", Scopes: []string{"a", "b"}},
		TLS:    DestinationTLS{CA: cert, Cert: cert, Key: key},
	}
}

type destinationEdit = func(*Destination)

func TestADestinationIsTakenAsPeopleSaveIt(t *testing.T) {
	want := fullDestination(t)
	messy := strings.NewReplacer("\n", " \r\n\r\n\t")
	for name, edit := range map[string]destinationEdit{
		"CRLF, BOM and blanks": func(d *Destination) {
			d.TLS = DestinationTLS{"\uFEFF" + messy.Replace(d.TLS.CA), "Bag Attributes\n" + messy.Replace(d.TLS.Cert), "\uFEFF " + messy.Replace(d.TLS.Key)}
			d.Proxy, d.OAuth2.ClientSecret, d.OAuth2.Scopes, d.Hosts = " "+d.Proxy, "classified\n", []string{" a b", ""}, Hosts{" *.EXAMPLE.com"}
		},
		"the key with its certificate": func(d *Destination) { d.TLS.Cert, d.TLS.Key = d.TLS.Key+d.TLS.Cert, "" },
		"one file for both":            func(d *Destination) { d.TLS.Cert += d.TLS.Key; d.TLS.Key = d.TLS.Cert },
		"OpenSSL's parameters":         func(d *Destination) { d.TLS.Key = pemOf("EC PARAMETERS", []byte{1}) + d.TLS.Key },
	} {
		d := want
		edit(&d)
		if err := d.Settle(nil); err != nil || !reflect.DeepEqual(d, want) {
			t.Errorf("%s: got %v, and %+v", name, err, d)
		}
	}
}

func TestABadDestinationIsRefusedByItsMember(t *testing.T) {
	good := fullDestination(t)
	_, otherKey := newPair(t)
	oldEncrypted := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: []byte("x"), Headers: map[string]string{"Proc-Type": "4,ENCRYPTED", "DEK-Info": "AES-128-CBC,00"}}))
	for _, c := range []struct {
		want string
		edit destinationEdit
	}{
		{"name: must be", func(d *Destination) { d.Name = "a b" }},
		{"hosts: is missing", func(d *Destination) { d.Hosts = nil }},
		{"concurrency: is -1", func(d *Destination) { d.Concurrency = -1 }},
		{"concurrency: is 10001", func(d *Destination) { d.Concurrency = 10_001 }},
		{"rate: is 0.0009", func(d *Destination) { d.Rate = 0.0009 }},
		{"rate: is NaN", func(d *Destination) { d.Rate = math.NaN() }},
		{"rate: is +Inf", func(d *Destination) { d.Rate = math.Inf(1) }},
		{"proxy: must start with http", func(d *Destination) { d.Proxy = "socks5://me:classified@proxy" }},
		{"proxy: must start with http", func(d *Destination) { d.Proxy = "me:classified@proxy:3128" }},
		{"proxy: must have no path", func(d *Destination) { d.Proxy = "http://me:classified/x@proxy" }},
		{"proxy: holds a character", func(d *Destination) { d.Proxy = "http://me:classified%@proxy" }},
		{"proxy: holds HIDDEN", func(d *Destination) { d.Proxy = "http://me:HIDDEN@proxy" }},
		{"proxy: names a secret", func(d *Destination) { d.Proxy = "http://me:%secret:a%@proxy" }},
		{"oauth2.clientId: names a secret", func(d *Destination) { d.OAuth2.ClientID = "%secret:a%" }},
		{"tls.key: names a secret", func(d *Destination) { d.TLS.Key = "%secret:a%" }},
		{"oauth2.tokenUrl: is missing", func(d *Destination) { d.OAuth2.TokenURL = "" }},
		{"oauth2.tokenUrl: must start with http", func(d *Destination) { d.OAuth2.TokenURL = "login.example.com/t" }},
		{"oauth2.tokenUrl: must hold no login", func(d *Destination) { d.OAuth2.TokenURL = "https://me:classified@login/" }},
		{"oauth2.clientId: is missing", func(d *Destination) { d.OAuth2.ClientID = " " }},
		{"oauth2.clientSecret: is missing", func(d *Destination) { d.OAuth2.ClientSecret = "" }},
		{"oauth2.clientSecret: holds HIDDEN", func(d *Destination) { d.OAuth2.ClientSecret = Hidden }},
		{"oauth2.clientSecret: must be either", func(d *Destination) { d.OAuth2.ClientSecret = "classified%secret:a%" }},
		{"oauth2.clientSecret: holds a line break", func(d *Destination) { d.OAuth2.ClientSecret = "classified\nx" }},
		{"tls.ca: is not PEM", func(d *Destination) { d.TLS.CA = "/etc/ssl/ca.pem" }},
		{"tls.ca: holds a private key", func(d *Destination) { d.TLS.CA += d.TLS.Key }},
		{"tls.ca: has a PEM block that is damaged", func(d *Destination) { d.TLS.CA += d.TLS.CA[:100] }},
		{"tls.ca: has 262145 bytes", func(d *Destination) { d.TLS.CA = strings.Repeat("a", MaxAuthorities+1) }},
		{"tls.cert: has a PEM block that is damaged", func(d *Destination) { d.TLS.Cert = strings.ReplaceAll(d.TLS.Cert, "\n", " ") }},
		{"tls.cert: block 1 is not a certificate", func(d *Destination) { d.TLS.Cert = pemOf("CERTIFICATE", []byte("x")) }},
		{"tls.cert: block 1 is neither", func(d *Destination) { d.TLS.Cert = pemOf("CERTIFICATE REQUEST", []byte("x")) }},
		{"tls.cert: holds no certificate", func(d *Destination) { d.TLS.Cert = d.TLS.Key }},
		{"tls.cert: is missing", func(d *Destination) { d.TLS.Cert = "" }},
		{"tls.key: is missing", func(d *Destination) { d.TLS.Key = "" }},
		{"tls.key: holds 0 private keys", func(d *Destination) { d.TLS.Key = d.TLS.Cert }},
		{"tls.key: cannot be used with the first certificate", func(d *Destination) { d.TLS.Key = otherKey }},
		{"tls.key: holds a key that is encrypted", func(d *Destination) { d.TLS.Key = pemOf("ENCRYPTED PRIVATE KEY", []byte("x")) }},
		{"tls.key: holds a key that is encrypted", func(d *Destination) { d.TLS.Key = oldEncrypted }},
	} {
		d := good
		c.edit(&d)
		if err := d.Settle(nil); !Is(err, CodeInvalid) || !strings.HasPrefix(err.Error(), c.want) || strings.Contains(err.Error(), "classified") {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestAStoredLoginIsKeptOnlyWhereItWentBefore(t *testing.T) {
	stored := fullDestination(t)
	otherCA, _ := newPair(t)
	for _, c := range []struct {
		refusal string
		edit    destinationEdit
	}{
		{"", func(*Destination) {}},
		{"", func(d *Destination) { d.OAuth2.ClientSecret, d.TLS.Key, d.Proxy = "", "", "http://me@proxy:3128" }},
		{"", func(d *Destination) { d.Hosts, d.Rate, d.OAuth2.Scopes = Hosts{"a.example.com:443"}, 5, nil }},
		{"the hosts are widened", func(d *Destination) { d.Hosts = Hosts{"*.example.com", "example.org"} }},
		{"the hosts are widened", func(d *Destination) { d.Hosts, d.OAuth2, d.TLS.Cert = nil, OAuth2{}, "" }},
		{"the token URL is changed", func(d *Destination) { d.OAuth2.TokenURL += "2" }},
		{"the token URL is changed", func(d *Destination) { d.OAuth2.TokenURL, d.OAuth2.ClientSecret = "https://mine/", "mine" }},
		{"the proxy is changed", func(d *Destination) { d.Proxy = "http://me:HIDDEN@mine:3128" }},
		{"the proxy is changed", func(d *Destination) { d.Proxy = "http://you:HIDDEN@proxy:3128" }},
		{"the proxy is changed", func(d *Destination) { d.Proxy = "http://proxy:3129" }},
		{"the proxy is changed", func(d *Destination) { d.Proxy = "" }},
		{"the authority is changed", func(d *Destination) { d.TLS.CA += otherCA }},
	} {
		d := stored.WithoutSecrets()
		c.edit(&d)
		err := d.Settle(&stored)
		kept := d.Proxy == stored.Proxy && d.TLS == stored.TLS && d.OAuth2.ClientSecret == stored.OAuth2.ClientSecret
		if c.refusal == "" && (err != nil || !kept) || c.refusal != "" && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("got %v, want %q, for %+v", err, c.refusal, d)
		}
	}
	d := stored
	d.Hosts, d.Proxy = Hosts{"example.org"}, "https://token@other"
	if err := d.Settle(&stored); err != nil || d.WithoutSecrets().Proxy != "https://HIDDEN@other" {
		t.Errorf("with all its secrets given again: %v, and the proxy shows as %s", err, d.WithoutSecrets().Proxy)
	}
}

func TestCertificatesThatAreOutOfDateArePointedOut(t *testing.T) {
	cert, _ := newPair(t)
	for now, want := range map[time.Time][]Unheeded{
		certificatesEnd:                   nil,
		certificatesEnd.Add(time.Second):  {{"tls.cert", "CN=cron expired at 2030-01-02T00:00:00Z", true}},
		certificatesEnd.AddDate(-2, 0, 0): {{"tls.cert", "CN=cron is not valid before 2029-01-02T00:00:00Z", true}},
	} {
		if got := (DestinationTLS{Cert: cert}).OutOfDate(now); !reflect.DeepEqual(got, want) {
			t.Errorf("at %v: got %v", now, got)
		}
	}
}

// What is shown of a stored destination holds no key, and can be saved again without a change.
func FuzzDestination(f *testing.F) {
	good := fullDestination(f)
	f.Add(good.TLS.CA, good.TLS.Cert+good.TLS.Key, "", good.Proxy)
	f.Add("", good.TLS.Cert, good.TLS.Key, "https://token@[::1]/")
	f.Fuzz(func(t *testing.T, ca, cert, key, proxy string) {
		d := Destination{Name: "a", Hosts: Hosts{"a"}, Proxy: proxy, TLS: DestinationTLS{ca, cert, key}}
		if d.Settle(nil) != nil {
			return
		}
		shown := d.WithoutSecrets()
		if strings.Contains(shown.TLS.CA+shown.TLS.Cert+shown.TLS.Key, "PRIVATE KEY") {
			t.Errorf("it shows %+v", shown)
		}
		if err := shown.Settle(&d); err != nil || !reflect.DeepEqual(shown, d) {
			t.Errorf("%+v came back as %+v: %v", d, shown, err)
		}
	})
}
