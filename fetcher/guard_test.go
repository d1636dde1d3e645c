package fetcher

import (
	"net/netip"
	"strings"
	"testing"

	"carillon/job"
)

func guardOf(ranges string) Guard {
	var allow []netip.Prefix
	for text := range strings.FieldsSeq(ranges) {
		allow = append(allow, netip.MustParsePrefix(text))
	}
	return NewGuard(allow)
}

func TestGuard(t *testing.T) {
	for _, c := range []struct{ allow, passes, refuses string }{
		{
			passes: "1.1.1.1 172.32.0.1 100.128.0.1 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
			refuses: `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.9.9.9 169.254.1.1 172.31.0.1 192.0.0.8 192.0.2.1
				192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
				:: ::1 ::127.0.0.1 ::ffff:10.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1 100::1 2001::1
				2001:db8::1 2002:7f00:1:: fc00::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 2606:4700::1%eth0`,
		},
		{"10.1.0.0/16 fe80::/10", "10.1.2.3 ::ffff:10.1.2.3 fe80::1%eth0 1.1.1.1", "10.2.0.1 64:ff9b::a01:203"},
		{"::ffff:10.0.0.0/104", "10.0.0.1", "127.0.0.1"},
		{"::/0", "::1", "127.0.0.1 ::ffff:127.0.0.1"},
	} {
		g := guardOf(c.allow)
		for text := range strings.FieldsSeq(c.passes) {
			if err := g.Check(netip.MustParseAddr(text)); err != nil {
				t.Errorf("%v: %v", g, err)
			}
		}
		for text := range strings.FieldsSeq(c.refuses) {
			if g.Check(netip.MustParseAddr(text)) == nil {
				t.Errorf("%v lets %s pass", g, text)
			}
		}
	}
}

func TestGuardTextIsCanonical(t *testing.T) {
	got := guardOf("::1/128 10.1.0.0/16 10.9.9.9/8 ::ffff:10.0.0.0/104 10.0.0.0/24").String()
	if want := "public,10.0.0.0/8,::1/128"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestGuardStopsTheConnection(t *testing.T) {
	s := serve(t, reply(okAnswer))
	f := New(Config{DNSServer: serveNames(t, map[string][]string{"inside.test.": {"127.0.0.1"}})})
	defer f.Close()
	for _, host := range []string{"127.0.0.1", "[::ffff:127.0.0.1]", "inside.test"} {
		result, _ := f.Do(t.Context(), taskFor(job.Job{URL: s.urlWith(host)}), Options{})
		wantResult(t, result, job.FailedConnect, job.Refused)
		if !strings.Contains(result.Text, "--allow-targets") || s.accepted.Load() != 0 {
			t.Errorf("%s: %q, with %d connections", host, result.Text, s.accepted.Load())
		}
	}
}
