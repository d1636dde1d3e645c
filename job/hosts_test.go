package job

import (
	"slices"
	"testing"
)

func TestHostsAreReadAsPeopleTypeThem(t *testing.T) {
	got, err := ParseHosts([]string{" API.Example.com. ", "*.example.net:443", "::1", "[::1]:8080", "bücher.example", "api.example.com", "10.0.0.7:80"})
	want := Hosts{"*.example.net:443", "10.0.0.7:80", "[::1]", "[::1]:8080", "api.example.com", "xn--bcher-kva.example"}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	for _, bad := range []string{"", "*", "*.", "a.*.com", "https://example.com", "example.com/path", "u:p@example.com", "example.com:0", "*.10.0.0.1", "a b"} {
		if hosts, err := ParseHosts([]string{bad}); err == nil {
			t.Errorf("%q was taken as %q", bad, hosts)
		}
	}
}

func TestHostsCoverOnlyWhatTheyName(t *testing.T) {
	hosts := Hosts{"*.example.net", "*.0.1", "10.0.0.7:80", "[::1]", "api.example.com"}
	for url, want := range map[string]bool{
		"https://api.example.com": true, "http://API.example.com.:8080/": true, "https://a.b.example.net": true,
		"http://10.0.0.7": true, "http://[0::1]:9": true,
		"https://example.net": false, "https://badexample.net": false, "https://api.example.com.evil.example": false,
		"https://x.api.example.com": false, "https://10.0.0.7": false, "https://api.example.com@evil.example": false,
		"http://127.0.0.1": false,
	} {
		target, err := ParseURL(url)
		if err != nil || hosts.Cover(target) != want {
			t.Errorf("%s: covered is %v, %v", url, !want, err)
		}
	}
	for host, want := range map[string]bool{
		"*.example.net": true, "*.a.example.net:443": true, "api.example.com:443": true, "a.example.net": true,
		"*.net": false, "example.net": false, "10.0.0.7": false, "*.api.example.com": false,
	} {
		if (Hosts{host}).Within(hosts) != want {
			t.Errorf("%s: within is %v", host, !want)
		}
	}
}

func FuzzHostsKeepTheirSpelling(f *testing.F) {
	for _, seed := range []string{"*.Example.com:443", "::1", "[::ffff:1.2.3.4]:1", "%41.com."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		if hosts, err := ParseHosts([]string{typed}); err == nil {
			if again, err := ParseHosts(hosts); err != nil || !slices.Equal(again, hosts) || !hosts.Within(hosts) {
				t.Errorf("%q became %q, and then %q, %v", typed, hosts, again, err)
			}
		}
	})
}
