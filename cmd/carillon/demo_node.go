package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"carillon/service"
	"carillon/web/api"
	"carillon/web/client"
)

const (
	demoSize = 3
	// demoPorts holds, after one that is unused, each node's HTTP port and then each node's two cluster ports.
	demoPorts = 1 + 3*demoSize
	// demoPatience bounds the founding of the cluster.
	demoPatience = 2 * time.Minute
)

// demoNode is one `carillon serve` that can be started again and again.
type demoNode struct {
	name, httpAddr, logFile string
	args                    []string
	api                     *client.Client
	process                 atomic.Pointer[demoProcess]
}

type demoProcess struct {
	*os.Process
	ended chan struct{}
}

func (n *demoNode) start() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	log, err := os.OpenFile(n.logFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, n.args...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, demoChildAttributes()
	// The settings of a real installation must not reach the demo.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "CARILLON_") })
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("starting %s: %w", n.name, err)
	}
	p := &demoProcess{cmd.Process, make(chan struct{})}
	n.process.Store(p)
	go func() {
		defer close(p.ended)
		_ = cmd.Wait() // Its log says why.
	}()
	return nil
}

func (n *demoNode) running() bool {
	p := n.process.Load()
	if p == nil {
		return false
	}
	select {
	case <-p.ended:
		return false
	default:
		return true
	}
}

func (n *demoNode) stop(ctx context.Context) { n.signal(syscall.SIGTERM, ctx.Done()) }
func (n *demoNode) kill()                    { n.signal(syscall.SIGKILL, nil) }

// signal waits for the process to end, unless giveUp closes first.
func (n *demoNode) signal(sig os.Signal, giveUp <-chan struct{}) {
	if p := n.process.Load(); p != nil {
		_ = p.Signal(sig) // It may have ended already.
		select {
		case <-p.ended:
		case <-giveUp:
		}
	}
}

// await polls until ready holds. It fails if the node ends, or ctx does.
func (n *demoNode) await(ctx context.Context, ready func() bool) error {
	every(ctx, 50*time.Millisecond, func() bool { return !n.running() || ready() })
	if ctx.Err() == nil && n.running() {
		return nil
	}
	log, _ := os.ReadFile(n.logFile) // The error stands without it.
	return fmt.Errorf("%s did not become ready; its log ends:\n%s", n.name, log[max(len(log)-2000, 0):])
}

// found starts the nodes, and waits until any one of them can fail.
func (d *demo) found(ctx context.Context, from int) error {
	ctx, cancel := context.WithTimeout(ctx, demoPatience)
	defer cancel()
	port, err := freePorts(from, demoPorts)
	if err != nil {
		return err
	}
	for i := range demoSize {
		n := d.describeNode(i, port)
		d.nodes = append(d.nodes, n)
		if err := errors.Join(writeDemoScript(filepath.Join(d.dir, n.name+"-jobs")), n.start()); err != nil {
			return err
		}
		if i == 0 {
			if err := n.await(ctx, d.readKey); err != nil {
				return err
			}
		}
		if n.api, err = client.New(n.httpAddr, d.key); err != nil {
			return err
		}
		if err := n.await(ctx, func() bool { return n.api.Ready(ctx) == nil }); err != nil {
			return err
		}
	}
	first := d.nodes[0]
	return first.await(ctx, func() bool {
		status, err := first.api.Cluster(ctx)
		return err == nil && status.Tolerance > 0 && !slices.ContainsFunc(status.Members, func(m api.Member) bool { return m.Shards == 0 })
	})
}

func (d *demo) readKey() bool {
	key, _ := os.ReadFile(filepath.Join(d.dir, d.nodes[0].name, service.AdminKeyFile)) // It is written whole.
	d.key = strings.TrimSpace(string(key))
	return d.key != ""
}

func (d *demo) describeNode(i, port int) *demoNode {
	name := fmt.Sprintf("node%d", i+1)
	clusterAddr := func(i int) string { return loopback(port + 1 + demoSize + 2*i) }
	n := &demoNode{name: name, httpAddr: loopback(port + 1 + i), logFile: filepath.Join(d.dir, name+".log")}
	n.args = []string{
		"serve", "--name", name, "--data-dir", filepath.Join(d.dir, name), "--include", filepath.Join(d.dir, name+"-jobs"),
		"--http-addr", n.httpAddr, "--cluster-addr", clusterAddr(i),
		"--allow-targets", "127.0.0.1/32", "--shutdown-wait", "10s", "--disk-reserve", "16MB",
	}
	if i > 0 {
		n.args = append(n.args, "--join", clusterAddr(0), "--cluster-key-file", filepath.Join(d.dir, d.nodes[0].name, "cluster.key"))
	}
	return n
}

func loopback(port int) string { return fmt.Sprintf("127.0.0.1:%d", port) }

// freePorts finds the first of n ports in a row that are free for both TCP and UDP.
func freePorts(from, n int) (int, error) {
	closed := func(socket io.Closer, err error) bool { return err == nil && socket.Close() == nil }
	for first := max(from, 1024); first+n <= 1<<16; first += n {
		port := first
		for port < first+n && closed(net.Listen("tcp", loopback(port))) && closed(net.ListenPacket("udp", loopback(port))) {
			port++
		}
		if port == first+n {
			return first, nil
		}
	}
	return 0, fmt.Errorf("no %d ports in a row are free from %d on; choose another --port", n, from)
}
