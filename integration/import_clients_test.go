package integration

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"carillon/testenv"
)

// wireRecorder keeps requests as they came, which net/http would not: it merges and rewrites headers.
type wireRecorder struct {
	addr     string
	mu       sync.Mutex
	requests []string
}

func newWireRecorder(t *testing.T) *wireRecorder {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	r := &wireRecorder{addr: listener.Addr().String()}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { r.serve(conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return r
}

var redirectPath = regexp.MustCompile(`^\S+ /(30\d) `)

func (r *wireRecorder) serve(conn net.Conn) {
	defer conn.Close()
	in := textproto.NewReader(bufio.NewReader(conn))
	first, err := in.ReadLine()
	if err != nil {
		return
	}
	var headers []string
	size, loggedIn := 0, false
	for line, _ := in.ReadLine(); line != ""; line, _ = in.ReadLine() {
		name, value, _ := strings.Cut(line, ":")
		name, value = strings.ToLower(name), strings.TrimSpace(value)
		headers, loggedIn = append(headers, name+": "+value+"\n"), loggedIn || name == "authorization"
		if name == "content-length" {
			size, _ = strconv.Atoi(value) // The comparison shows a bad one.
		}
	}
	body, _ := io.ReadAll(io.LimitReader(in.R, int64(size)))
	slices.Sort(headers)

	const rest = "Content-Length: 0\r\nConnection: close\r\n\r\n"
	if strings.Contains(first, " /login ") && !loggedIn {
		fmt.Fprint(conn, "HTTP/1.1 401 Who\r\nWWW-Authenticate: Basic realm=\"test\"\r\n"+rest)
		return
	}
	r.mu.Lock()
	r.requests = append(r.requests, first+"\n"+strings.Join(headers, "")+"\n"+string(body))
	r.mu.Unlock()
	if status := redirectPath.FindStringSubmatch(first); status != nil {
		fmt.Fprint(conn, "HTTP/1.1 "+status[1]+" Moved\r\nLocation: /there?a=1\r\n"+rest)
	} else {
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n"+rest)
	}
}

// allowedDifferences is all in which a job's request may differ from its command's, beside the order of the
// headers, the case of their names, and the request with which wget waits to be asked for its login.
var allowedDifferences = []struct {
	pattern *regexp.Regexp
	same    string
}{
	{regexp.MustCompile(`(?m)^user-agent: (curl/|Wget/|.*Carillon).*$`), "user-agent: its own"},
	{regexp.MustCompile(`(?m)^connection: .*\n`), ""},
	{regexp.MustCompile(`(?m)^content-length: 0\n`), ""},
	{regexp.MustCompile(`(?m)^idempotency-key: \d+-.*\n`), ""}, // With retries.
	{regexp.MustCompile(`-{24}[0-9a-f]{16}`), "a form's boundary"},
}

// take returns the requests since it was last called, without the allowed differences.
func (r *wireRecorder) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	text := strings.Join(r.requests, "\n---\n")
	r.requests = nil
	for _, allowed := range allowedDifferences {
		text = allowed.pattern.ReplaceAllLiteralString(text, allowed.same)
	}
	return text
}

// commandInFile finds a command with the lines that continue it.
var commandInFile = regexp.MustCompile(`(?m)^(curl|wget) (.*\\\n)*.*`)

func TestAJobSendsWhatItsCommandSent(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "bash", "curl", "wget")
	n, server, home := newNode(t, "a").start(), newWireRecorder(t), t.TempDir()
	table := strings.ReplaceAll(string(must(os.ReadFile("testdata/import/commands.txt"))(t)), "HOST", server.addr)
	commands := commandInFile.FindAllString(table, -1)
	for i, command := range commands {
		tool := exec.CommandContext(t.Context(), "bash", "-c", command)
		tool.Dir, tool.Env = home, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LC_ALL=C.UTF-8"}
		toolSaid, _ := tool.CombinedOutput() // One that may follow no redirect fails at the first.
		want := server.take()

		name := fmt.Sprint("line", i)
		jobSaid, err := n.try("job", "add", "--name", name, "--cron", "0 0 29 2 *", "--curl", command)
		if err == nil {
			jobSaid, _ = n.try("job", "test", name) // So does its job.
		}
		if got := server.take(); got != want || want == "" {
			t.Errorf("%s\nsent:\n%s\n%s\nIts job sent:\n%s\n%s", command, want, toolSaid, got, jobSaid)
		}
	}

	// A form's line ends, and a header that is taken away, must come through a jobs file as they are.
	file := filepath.Join(home, "jobs.toml")
	check(t, os.WriteFile(file, []byte(n.cli("export", "--secrets")), 0o600))
	wantParts(t, n.cli("apply", "-f", file), fmt.Sprint(" ", len(commands), " unchanged"))
}
