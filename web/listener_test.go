package web

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func limitedServer(t *testing.T, size int, handler http.HandlerFunc) *httptest.Server {
	server := httptest.NewUnstartedServer(takeTurns(handler))
	server.Listener, server.Config.ConnContext = Limit(server.Listener, size), withConn
	t.Cleanup(server.Close)
	return server
}

func post(server *httptest.Server, path string) error {
	client := http.Client{Transport: server.Client().Transport, Timeout: 20 * time.Second}
	resp, err := client.Post(server.URL+path, "", strings.NewReader("body"))
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

func occupy(t *testing.T, server *httptest.Server, sent string) {
	socket, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	if _, err := io.WriteString(socket, sent); err != nil {
		t.Fatal(err)
	}
}

func TestSlowClientsMakeRoom(t *testing.T) {
	for name, sent := range map[string]string{
		"silent":        "",
		"half a header": "GET / HTTP/1.1\r\nHo",
		"idle":          "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
		"half a body":   "PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n{",
		"not reading":   "GET /endless HTTP/1.1\r\nHost: a\r\n\r\n",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := limitedServer(t, 1, func(w http.ResponseWriter, r *http.Request) {
				_, err := io.Copy(io.Discard, r.Body)
				for err == nil && r.URL.Path == "/endless" {
					_, err = w.Write(make([]byte, 64<<10))
				}
			})
			server.Start()
			occupy(t, server, sent)
			if err := post(server, "/"); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestARequestThatIsBeingServedKeepsItsPlace(t *testing.T) {
	begun, finish := make(chan struct{}), make(chan struct{})
	server := limitedServer(t, 2, func(_ http.ResponseWriter, r *http.Request) {
		if _, err := io.ReadAll(r.Body); err == nil && r.URL.Path == "/long" {
			close(begun)
			<-finish
		}
	})
	server.StartTLS()
	long := make(chan error)
	go func() { long <- post(server, "/long") }()
	<-begun
	occupy(t, server, "") // It is younger than the long request, but the one to go.
	if err := post(server, "/"); err != nil {
		t.Error(err)
	}
	close(finish)
	if err := <-long; err != nil {
		t.Error(err)
	}
}
