package job

import "testing"

func TestAKeyExpiresSoon(t *testing.T) {
	const day = 24 * 60 * 60
	for _, c := range []struct {
		life, left int64
		want       bool
	}{{365 * day, 15 * day, false}, {365 * day, 14 * day, true}, {4 * day, 2 * day, false}, {4 * day, day, true}, {4 * day, 0, false}} {
		key := Key{Created: 1000, Expires: 1000 + c.life}
		if got := key.ExpiresSoon(key.Expires - c.left); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
	if (Key{}).ExpiresSoon(1) || (Key{Session: true, Expires: 100}).ExpiresSoon(99) {
		t.Error("a lasting key, or a sign-in, is said to need replacing")
	}
}
