package main

import (
	"bufio"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	bareLead    = 1900 * time.Millisecond
	bareWarm    = 15000
	bareWorkers = 256
)

// volley is one order to the bare sender.
type volley struct {
	At   time.Time
	URLs []string
}

// runBare is the least that a sender must do: it connects ahead and writes, with no catalog, consensus,
// timeouts or history. It shows what the kernel and the target cost, and is not a proven limit. Its few
// workers make it no reference for targets that answer slowly.
func runBare() error {
	sessions := tls.NewLRUClientSessionCache(1 << 20)
	for orders := json.NewDecoder(os.Stdin); orders.More(); {
		var v volley
		if err := orders.Decode(&v); err != nil {
			return err
		}
		urls := make([]*url.URL, len(v.URLs))
		for i, raw := range v.URLs {
			var err error
			if urls[i], err = url.Parse(raw); err != nil {
				return err
			}
		}
		fmt.Println("ready")
		fire(v.At, urls, sessions)
	}
	return nil
}

func fire(at time.Time, urls []*url.URL, sessions tls.ClientSessionCache) {
	time.Sleep(time.Until(at.Add(-bareLead)))
	warm := make([]net.Conn, min(len(urls), bareWarm))
	each(len(warm), 64, func(i int) {
		if time.Until(at) > 20*time.Millisecond {
			warm[i] = dial(urls[i], sessions)
		}
	})
	time.Sleep(time.Until(at))
	each(len(warm), 2, func(i int) { send(warm[i], urls[i]) })
	each(len(urls), bareWorkers, func(i int) {
		if i < len(warm) && warm[i] != nil {
			receive(warm[i])
			return
		}
		conn := dial(urls[i], sessions)
		send(conn, urls[i])
		receive(conn)
	})
}

func dial(u *url.URL, sessions tls.ClientSessionCache) net.Conn {
	conn, err := (&net.Dialer{KeepAlive: -1}).Dial("tcp", u.Host)
	if err == nil && u.Scheme == "https" {
		secure := tls.Client(conn, &tls.Config{
			ServerName: u.Hostname(), CurvePreferences: []tls.CurveID{tls.X25519}, ClientSessionCache: sessions,
		})
		conn, err = secure, secure.Handshake()
	}
	if err != nil {
		log.Print(err)
		return nil
	}
	return conn
}

func send(conn net.Conn, u *url.URL) {
	if conn != nil {
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", u.Path, u.Host)
	}
}

func receive(conn net.Conn) {
	if conn == nil {
		return
	}
	defer conn.Close()
	r := readers.Get().(*bufio.Reader)
	defer readers.Put(r)
	r.Reset(conn)
	if response, err := http.ReadResponse(r, nil); err == nil {
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

// each calls do for 0 to n-1 from the given number of goroutines.
func each(n, workers int, do func(int)) {
	var next atomic.Int64
	var working sync.WaitGroup
	for range workers {
		working.Go(func() {
			for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
				do(i)
			}
		})
	}
	working.Wait()
}
