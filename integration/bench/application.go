package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"
)

// application makes REST calls as a plain net/http client does. It writes its JSON by hand, so that the
// two cores that it shares with the nodes go to them.
type application struct {
	client *http.Client
	addrs  []string
	key    string
}

func newApplication(key string, addrs ...string) *application {
	return &application{&http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 256}}, addrs, key}
}

// call picks a node by turn.
func (a *application) call(ctx context.Context, turn int, method, path string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+a.addrs[turn%len(a.addrs)]+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + a.key}, "Content-Type": {"application/json"}}
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, text)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// order is the n-th timer. Its URL and body have 100 bytes together, and the body cannot be compressed.
type order struct {
	n           int
	at          int64
	url         string
	destination string
}

func (o order) name() string { return "order-" + strconv.Itoa(o.n) }

func (o order) appendJSON(to []byte) []byte {
	to = fmt.Appendf(to, `{"name":%q,"at":%d,"url":%q,`, o.name(), o.at, o.url)
	if o.destination != "" {
		to = fmt.Appendf(to, `"destination":%q,`, o.destination)
	}
	to = append(to, `"body":"`...)
	for range 100 - len(o.url) {
		to = append(to, 'a'+byte(rand.Uint32()%26))
	}
	return append(to, `"}`...)
}

func (a *application) set(ctx context.Context, o order) error {
	return a.call(ctx, o.n, http.MethodPut, "/timers/"+o.name(), append(o.appendJSON([]byte(`{"timer":`)), '}'))
}

const timerBatch = 1000

// setBatch sets the timers from first on, up to end or timerBatch of them.
func (a *application) setBatch(ctx context.Context, first, end int, orderOf func(int) order) error {
	body := append(make([]byte, 0, 200*timerBatch), `{"timers":[`...)
	for n := first; n < min(first+timerBatch, end); n++ {
		body = append(orderOf(n).appendJSON(body), ',')
	}
	return a.call(ctx, first/timerBatch, http.MethodPost, "/timers", append(body[:len(body)-1], "]}"...))
}

// setAll sets the timers from first to end in batches, and returns how many that made a second.
func (a *application) setAll(ctx context.Context, first, end int, orderOf func(int) order) (float64, error) {
	const clients = 4
	batches := (end - first + timerBatch - 1) / timerBatch
	rate, err := rateOf(batches, clients, func(i int) error { return a.setBatch(ctx, first+i*timerBatch, end, orderOf) })
	return rate * float64(end-first) / float64(batches), err
}

// rateOf makes n calls, and returns how many that made a second. It stops at the first error.
func rateOf(n, clients int, call func(int) error) (float64, error) {
	var failure atomic.Pointer[error]
	start := time.Now()
	each(n, clients, func(i int) {
		if failure.Load() != nil {
			return
		}
		if err := call(i); err != nil {
			failure.CompareAndSwap(nil, &err)
		}
	})
	if err := failure.Load(); err != nil {
		return 0, *err
	}
	return float64(n) / time.Since(start).Seconds(), nil
}

// startEmptyServer starts a process whose net/http handler does nothing, and returns its address.
func startEmptyServer(ctx context.Context) (addr string, stop func(), err error) {
	self, err := os.Executable()
	if err != nil {
		return "", nil, err
	}
	cmd := exec.CommandContext(ctx, self, "-empty")
	out, err := cmd.StdoutPipe()
	if err != nil {
		return "", nil, err
	}
	if err := cmd.Start(); err != nil {
		return "", nil, err
	}
	stop = func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
	if _, err := fmt.Fscanln(out, &addr); err != nil {
		stop()
		return "", nil, err
	}
	return addr, stop, nil
}

func runEmptyServer() error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	fmt.Println(listener.Addr())
	return http.Serve(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
}
