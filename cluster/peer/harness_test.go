package peer

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	"carillon/cluster/clustertest"
	"carillon/cluster/internal/throttle"
	"carillon/cluster/internal/wait"
	"carillon/job"
)

const testKey Key = "the key of the test cluster"

const echo Method[[]byte, []byte] = "test.echo"

// listen binds a member of the test cluster on loopback. It answers echo, once it serves.
func listen(t *testing.T, id job.NodeID, adjust ...func(*Config)) *Network {
	t.Helper()
	config := Config{
		Node: id, Addr: clustertest.FreeAddr(t), Keys: []Key{testKey}, Versions: Versions{1, 1}, Strangers: 256,
		Dial: new(net.Dialer).DialContext, Log: throttle.NewLogger(slog.New(slog.DiscardHandler)),
		ClusterID:   func() string { return "test" },
		NameOf:      func(id job.NodeID) string { return string(id) },
		Screen:      func(Greeting) *job.Error { return nil },
		OnClone:     func(addr string) { t.Errorf("%s met a clone at %s", id, addr) },
		OnSought:    func(net.Addr) {},
		OnForbidden: func(err error) { t.Errorf("%s was refused for good: %v", id, err) },
	}
	for _, f := range adjust {
		f(&config)
	}
	n, err := Listen(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, n.Close()) })
	echo.Handle(n, func(_ context.Context, body []byte) ([]byte, error) {
		if len(body) == 0 {
			return nil, job.Invalid("body", "it is empty")
		}
		return body, nil
	})
	return n
}

// serve has the networks answer, and tells each where the others are.
func serve(networks ...*Network) {
	for _, n := range networks {
		n.Serve()
		for _, other := range networks {
			n.Directory.Report(other.config.Node, other.Addr().String())
		}
	}
}

func ping(t *testing.T, from *Network, to job.NodeID) error {
	_, err := echo.Call(deadline(t), from, to, []byte("ping"))
	return err
}

func deadline(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := deadline(t); !holds(); {
		if !wait.Pause(ctx, 10*time.Millisecond, nil) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expectError(t *testing.T, err error, code job.Code, text string) {
	t.Helper()
	if !job.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got the error %v, want one with code %d and %q", err, code, text)
	}
}
