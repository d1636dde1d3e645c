package fetcher

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"carillon/job"
)

// reading is what a parser made of the start of a connection.
type reading struct {
	whole  bool
	status int
	body   string
}

// readOurs also reports whether the connection would be kept.
func readOurs(from io.Reader, limits job.Limits) (_ reading, kept bool) {
	work := effort{budget: newBudget(), deadline: time.Now().Add(patience)}
	a, err := readAnswer(recorded{answer: from}, expectation{job: &job.Job{}, limits: limits, save: true, effort: work})
	if err != nil {
		return reading{}, a.idle > 0
	}
	return reading{true, a.status, string(a.sample.start)}, a.idle > 0
}

// readNetHTTP also returns how much of the text follows the answer.
func readNetHTTP(text string) (_ reading, left int) {
	from := bufio.NewReader(strings.NewReader(text))
	for {
		response, err := http.ReadResponse(from, nil)
		if err != nil {
			return reading{}, 0
		}
		body, err := io.ReadAll(response.Body)
		if errors.Join(err, response.Body.Close()) != nil {
			return reading{}, 0
		}
		if response.StatusCode/100 != 1 || response.StatusCode == http.StatusSwitchingProtocols {
			return reading{true, response.StatusCode, string(body)}, len(must(io.ReadAll(from)))
		}
	}
}

var (
	// net/http ignores a Transfer-Encoding in HTTP/1.0, and reads on after a line that starts with CR. curl does neither.
	readOtherwise = regexp.MustCompile(`(?is)HTTP/1\.0.*transfer-encoding|\n\r[^\n]`)
	bothFramings  = regexp.MustCompile(`(?i)\n(content-length:.*\n(.+\r\n)*transfer-encoding|transfer-encoding:.*\n(.+\r\n)*content-length):`)
)

// checkParsing holds an answer to what must be true of any.
func checkParsing(t *testing.T, text string) {
	t.Helper()
	limits := job.Limits{MaxSize: int32(len(text))}
	ours, kept := readOurs(strings.NewReader(text), limits)
	if trickled, _ := readOurs(iotest.OneByteReader(strings.NewReader(text)), limits); trickled != ours {
		t.Fatalf("got %+v at once, and %+v byte by byte", ours, trickled)
	}
	theirs, left := readNetHTTP(text)
	if ours.whole && theirs.whole && ours != theirs && (kept || !readOtherwise.MatchString(text)) {
		t.Fatalf("got %+v, and net/http %+v", ours, theirs)
	}
	if !kept {
		return
	}
	// Bytes that have not come yet cannot be seen, so the rest concerns the answer alone.
	rest := strings.NewReader(text)
	readOurs(iotest.OneByteReader(rest), limits)
	text = text[:len(text)-rest.Len()]
	if !ours.whole || theirs.whole && left != rest.Len() {
		t.Fatalf("kept the connection after %+v with %d bytes left, where net/http leaves %d", ours, rest.Len(), left)
	}
	if head, _, _ := strings.Cut(text, "\r\n\r\n"); bothFramings.MatchString(head) {
		t.Fatal("kept the connection after an answer with two framings")
	}
	if short, _ := readOurs(strings.NewReader(text[:len(text)-1]), limits); short.whole {
		t.Fatal("the answer passes without its last byte")
	}
}

func FuzzHead(f *testing.F) {
	for _, c := range oddAnswers {
		f.Add(c.text[:min(len(c.text), 200)])
	}
	f.Fuzz(checkParsing)
}

func FuzzChunks(f *testing.F) {
	for _, c := range oddAnswers {
		if chunks, ok := strings.CutPrefix(c.text, chunkedHead); ok {
			f.Add(chunks)
		}
	}
	f.Fuzz(func(t *testing.T, chunks string) { checkParsing(t, chunkedHead+chunks) })
}

func TestOnlyAnUnambiguousAnswerKeepsItsConnection(t *testing.T) {
	for text, want := range map[string]bool{
		okAnswer:                                       true,
		withHeader("X/Foo: 1"):                         true,
		withHeader("Content-Length: 2"):                true,
		chunkedHead + okChunks:                         true,
		chunkedHead + "2;a\r\nok\r\n0\r\nA: b\r\n\r\n": true,
		"HTTP/1.1 100 Go\r\n\r\n" + okAnswer:           true,

		okAnswer + "more":                                         false,
		withHeader("Connection: Close"):                           false,
		withHeader("Content-Length: 1"):                           false,
		withHeader("Content-Length : 9"):                          false,
		withHeader("A: b\r\n c"):                                  false,
		withHeader("A: b\rContent-Length: 9"):                     false,
		withHeader("A: b\nC: d"):                                  false,
		withLength(" +2"):                                         false,
		withLength(" 2, 2"):                                       false,
		"HTTP/1.0 200 OK\r\n" + sizedRest:                         false,
		"HTTP/1.1 101 Switching\r\n\r\n":                          false,
		chunkedHead + "2\nok\r\n0\r\n\r\n":                        false,
		chunkedHead + "2;\ra\r\nok\r\n0\r\n\r\n":                  false,
		withCoding(" chunked\r\nContent-Length: 2") + okChunks:    false,
		withCoding(" identity\r\nContent-Length: 2") + "ok":       false,
		"HTTP/1.1 204 None\r\nContent-Length: 2\r\n\r\n":          false,
		"HTTP/1.1 100 Go\r\nContent-Length: 2\r\n\r\n" + okAnswer: false,
	} {
		if got, kept := readOurs(strings.NewReader(text), job.ChronosLimits()); !got.whole || kept != want {
			t.Errorf("%q: got %+v, and kept is %v", text, got, kept)
		}
	}
}

func TestEndlessLinesTakeLittleMemory(t *testing.T) {
	const sent, allowed = 32 << 20, 4 << 20
	for _, c := range []struct{ start, repeated string }{
		{"HTTP/1.1 200 ", "x"},
		{statusOK, "A: b\r\n"},
		{statusOK + "A: b\r\n", " c\r\n"},
		{"", "HTTP/1.1 100\r\n\r\n"},
		{chunkedHead, "0"},
		{chunkedHead + "1;", "x"},
		{chunkedHead + "1\r\nx", "\r"},
		{chunkedHead, "1\r\nx\r\n"},
		{chunkedHead + "0\r\nA: ", "x"},
		{chunkedHead + "0\r\n", "A: b\r\n"},
	} {
		flood := bytes.NewReader(bytes.Repeat([]byte(c.repeated), sent/len(c.repeated)))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		got, _ := readOurs(io.MultiReader(strings.NewReader(c.start), flood), job.Limits{MaxSize: 4 << 10, Truncate: true})
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; got.whole || taken > allowed {
			t.Errorf("%q: whole is %v, after %d bytes were allocated", c, got.whole, taken)
		}
	}
}
