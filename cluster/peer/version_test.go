package peer

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"
	"testing"

	"carillon/cluster/internal/frame"
	"carillon/codec"
	"carillon/job"
)

func speaking(v Versions) func(*Config) { return func(c *Config) { c.Versions = v } }

// These are one message, as versions 1 and 2 know it.
type (
	oldOrder struct {
		Name string `cbor:"1,keyasint,omitzero"`
	}
	newOrder struct {
		Name  string `cbor:"1,keyasint,omitzero"`
		Actor string `cbor:"2,keyasint,omitzero" since:"2"`
	}
)

const (
	oldMethod Method[oldOrder, oldOrder] = "test.order"
	newMethod Method[newOrder, newOrder] = "test.order"
)

func TestBothSidesTakeTheHighestCommonVersion(t *testing.T) {
	for _, c := range []struct {
		a, b Versions
		want int
	}{
		{Versions{1, 1}, Versions{1, 2}, 1}, {Versions{1, 2}, Versions{1, 2}, 2},
		{Versions{1, 2}, Versions{2, 4}, 2}, {Versions{1, 5}, Versions{2, 3}, 3},
	} {
		a, b := listen(t, "a", speaking(c.a)), listen(t, "b", speaking(c.b))
		serve(a, b)
		check(t, ping(t, a, "b"))
		check(t, ping(t, b, "a"))
		for _, n := range []*Network{a, b} {
			var versions []int
			n.links.each(func(l *link) { versions = append(versions, l.version) })
			if len(versions) != 2 || versions[0] != c.want || versions[1] != c.want {
				t.Errorf("between %v and %v, the links of %s speak %v", c.a, c.b, n.config.Node, versions)
			}
		}
	}
}

func TestNoCommonVersionIsRefused(t *testing.T) {
	a, b := listen(t, "a", speaking(Versions{1, 2})), listen(t, "b", speaking(Versions{3, 3}))
	serve(a, b)
	_, err := a.Greet(deadline(t), b.Addr().String())
	expectError(t, err, job.CodeConflict, "speaks peer protocol 3, and the one at "+a.Addr().String()+" speaks 1 to 2")
	_, err = b.Greet(deadline(t), a.Addr().String())
	expectError(t, err, job.CodeConflict, "speaks peer protocol 1 to 2, and the one at "+b.Addr().String()+" speaks 3")
}

func TestSenderRefusesAFieldThatTheLinkLacks(t *testing.T) {
	caller, newer, older := listen(t, "caller", speaking(Versions{1, 2})), listen(t, "newer", speaking(Versions{1, 2})), listen(t, "older")
	var reached atomic.Int32
	oldMethod.Handle(older, func(_ context.Context, o oldOrder) (oldOrder, error) { reached.Add(1); return o, nil })
	newMethod.Handle(newer, func(_ context.Context, o newOrder) (newOrder, error) { return o, nil })
	serve(caller, newer, older)
	ctx, plain, signed := deadline(t), newOrder{Name: "drain"}, newOrder{Name: "drain", Actor: "ada"}

	if got, err := newMethod.Call(ctx, caller, "newer", signed); got != signed {
		t.Fatalf("the newer node answered %+v; %v", got, err)
	}
	_, err := newMethod.Call(ctx, caller, "older", signed)
	expectError(t, err, job.CodeConflict, "needs format version 2, but node older speaks only 1")
	if got, err := newMethod.Call(ctx, caller, "older", plain); got != plain || reached.Load() != 1 {
		t.Fatalf("the older node answered %+v, after %d calls; %v", got, reached.Load(), err)
	}
}

func TestUnknownFieldFailsARequestButNotAnAnswer(t *testing.T) {
	// The two claim the same version, as they would if a field's since tag had been forgotten.
	older, newer := listen(t, "older", speaking(Versions{1, 2})), listen(t, "newer", speaking(Versions{1, 2}))
	oldMethod.Handle(older, func(_ context.Context, o oldOrder) (oldOrder, error) { return o, nil })
	newMethod.Handle(newer, func(_ context.Context, o newOrder) (newOrder, error) { return newOrder{o.Name, "ada"}, nil })
	serve(older, newer)
	if got, err := oldMethod.Call(deadline(t), older, "newer", oldOrder{"drain"}); got.Name != "drain" || err != nil {
		t.Fatalf("the answer is %+v; %v", got, err)
	}
	_, err := newMethod.Call(deadline(t), newer, "older", newOrder{"drain", "ada"})
	expectError(t, err, job.CodeInvalid, "unknown field")
}

func TestGreetingMayCarryNewerFields(t *testing.T) {
	type futureGreeting struct {
		Greeting
		Zone string `cbor:"99,keyasint"`
	}
	hello := codec.Encode(futureGreeting{Greeting{Oldest: 1, Newest: 9, Node: "future"}, "north"})
	// exchange plays the newer node's side, in which either may speak first.
	exchange := func(conn net.Conn) (other Greeting, err error) {
		defer conn.Close()
		if err := frame.Write(conn, hello); err != nil {
			return other, err
		}
		return receive(&link{Conn: conn.(*tls.Conn)}, maxGreeting, codec.Decode[Greeting])
	}
	n, future := listen(t, "n"), listen(t, "future")
	n.Serve()
	secure := newKeyring(testKey).tls

	conn, err := tls.Dial("tcp", LinkAddr(n.Addr()), secure)
	check(t, err)
	if got, err := exchange(conn); got.Node != "n" || got.Refusal != nil {
		t.Fatalf("the newer caller got %+v; %v", got, err)
	}

	answered := make(chan error, 1)
	go func() {
		conn, err := future.listener.Accept()
		if err == nil {
			_, err = exchange(tls.Server(conn, secure))
		}
		answered <- err
	}()
	if got, err := n.Greet(deadline(t), future.Addr().String()); got.Newest != 9 {
		t.Fatalf("the newer node's greeting was read as %+v; %v", got, err)
	}
	check(t, <-answered)
}
