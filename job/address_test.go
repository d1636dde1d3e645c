package job

import (
	"testing"
)

func TestRangesAreKeptAsClientsAreCompared(t *testing.T) {
	for text, want := range map[string]string{
		"\t10.1.2.3\r\n": "10.1.2.3/32", "10.1.2.3/8": "10.0.0.0/8", "2001:DB8::1/32": "2001:db8::/32",
		"::ffff:10.1.2.3": "10.1.2.3/32", "::ffff:10.0.0.0/104": "10.0.0.0/8",
	} {
		if got, err := ParseRange(text); err != nil || got.String() != want {
			t.Errorf("%q is %v, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "example.com", "10.0.0.0/33"} {
		if got, err := ParseRange(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func TestLoopbackHosts(t *testing.T) {
	for host, want := range map[string]bool{
		"localhost": true, "LocalHost": true, "127.0.0.2": true, "::1": true, "": false, "0.0.0.0": false, "localhost.example.com": false,
	} {
		if IsLoopback(host) != want {
			t.Errorf("IsLoopback(%q) is not %t", host, want)
		}
	}
}
