package job

import (
	"strings"
	"testing"
)

func TestParseURL(t *testing.T) {
	plain := func(path string) Target { return Target{Host: "a.test", Port: 80, HostHeader: "a.test", Path: path} }
	for raw, want := range map[string]Target{
		"http://a.test":                   plain("/"),
		"  HTTP://A.test:80?x=/../#y\n":   plain("/?x=/../"),
		"a.test/go?to=https://b.test/@":   plain("/go?to=https://b.test/@"),
		"http://a.test:/a/./b/../c//d/..": plain("/a/c//"),
		"a.test/../../.x/...":             plain("/.x/..."),
		"a.test/ä/100%/%2f|?ä=%":          plain("/%C3%A4/100%/%2f|?ä=%"),
		"https://a.test:443":              {TLS: true, Host: "a.test", Port: 443, HostHeader: "a.test", Path: "/"},
		"https://a.test:080":              {TLS: true, Host: "a.test", Port: 80, HostHeader: "a.test:80", Path: "/"},
		"my_host.:8080":                   {Host: "my_host.", Port: 8080, HostHeader: "my_host.:8080", Path: "/"},
		"http://[0::1]:81/":               {Host: "::1", Port: 81, HostHeader: "[::1]:81", Path: "/"},
		"a_b.Bücher.test":                 {Host: "a_b.xn--bcher-kva.test", Port: 80, HostHeader: "a_b.xn--bcher-kva.test", Path: "/"},
		"faß.test":                        {Host: "xn--fa-hia.test", Port: 80, HostHeader: "xn--fa-hia.test", Path: "/"},
		"http://u%40x:p:@+%zz%@a.test": {
			Host: "a.test", Port: 80, HostHeader: "a.test", Path: "/", User: "u@x", Password: "p:@+%zz%", HasLogin: true,
		},
	} {
		if got, err := ParseURL(raw); got != want || err != nil {
			t.Errorf("%q: got %+v, %v; want %+v", raw, got, err, want)
		}
	}
}

func TestUnusableURLs(t *testing.T) {
	for _, raw := range []string{
		"", "http://", "http://:80", "http://u:secret@", "/path", "ftp://a.test", "file:///etc/passwd", "http:/a.test",
		"a.test/a b", "a.test/\r\nX:1", "a.test:port", "a.test:0", "a.test:65536", "a.test:+80", "javascript:alert(1)",
		"http://::1/", "http://[::1", "http://[::1]x", "http://[1.2.3.4]", "http://[fe80::1%25eth0]", "a..test", ".",
		"a%0d%0a.test", "a\\b.test", "a\uff0fb.test", "\xff.test", "\u00ad", strings.Repeat("a", 64),
		strings.Repeat("a.", 128), "http://u:secret/x@a.test",
	} {
		_, err := ParseURL(raw)
		if !Is(err, CodeInvalid) || AsError(err).Field != "url" || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", raw, err)
		}
	}
}

func TestCheckURLAllowsVariables(t *testing.T) {
	if err := CheckURL("https://%cjo:uuid4%.%cjo:unixtime%.%carillon:planned%.test/"); err != nil {
		t.Error(err)
	}
	if CheckURL("https://%cjo:other%.test/") == nil {
		t.Error("an unknown variable passed as a host")
	}
}

func TestHidingSecrets(t *testing.T) {
	for _, c := range []struct{ raw, redacted, hidden string }{
		{"https://u:p@a.test/x?k=1#f", "https://u@a.test/x?k=1#f", "https://a.test/x"},
		{"https://token@a.test/x", "https://a.test/x", "https://a.test/x"},
		{"u:p@ss@a.test", "u@a.test", "a.test"},
		{" ftp://u:p w@a.test/", " ftp://u@a.test/", " ftp://a.test/"},
		{"http://u:p/?#w@a.test/x?k", "http://u@a.test/x?k", "http://a.test/x"},
		{"http://a.test:81/@me?to=a:b@c", "http://a.test:81/@me?to=a:b@c", "http://a.test:81/@me"},
		{"http://a.test:81/a b?to=a@c&key=k", "http://a.test:81/a b?to=a@c&key=k", "http://a.test:81/a b"},
		{"/jobs/a@b.godoit", "/jobs/a@b.godoit", "/jobs/a@b.godoit"},
	} {
		if redacted, hidden := RedactURL(c.raw), HideQuery(c.raw); redacted != c.redacted || hidden != c.hidden {
			t.Errorf("%q: got %q and %q", c.raw, redacted, hidden)
		}
	}
}

func FuzzURL(f *testing.F) {
	for _, seed := range []string{"https://u:p@bücher.test:8/a/../ä?q#f", "[::1]:80", "a.test/%"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		redacted, hidden := RedactURL(raw), HideQuery(raw)
		if strings.ContainsAny(hidden, "?#") {
			t.Errorf("HideQuery gave %q", hidden)
		}
		target, err := ParseURL(raw)
		if err != nil {
			return
		}
		if target.Path[0] != '/' || !isASCII(target.HostHeader) ||
			strings.ContainsAny(target.HostHeader+target.Path, " \t\r\n\x00#") {
			t.Errorf("%+v is not safe to send", target)
		}
		target.Password = ""
		if again, err := ParseURL(redacted); err != nil || again.Password != "" || again.HostHeader+again.Path != target.HostHeader+target.Path {
			t.Errorf("%q gave %+v, %v; want %+v", redacted, again, err, target)
		}
	})
}

func BenchmarkParseURL(b *testing.B) {
	for b.Loop() {
		_, _ = ParseURL("https://example.test/cron/run.php?key=12345")
	}
}
