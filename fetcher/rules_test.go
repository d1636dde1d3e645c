package fetcher

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"carillon/job"
)

func packer(open func(io.Writer) io.WriteCloser) func(string) string {
	return func(text string) string {
		var packed bytes.Buffer
		w := open(&packed)
		must(io.WriteString(w, text))
		must(0, w.Close())
		return packed.String()
	}
}

var (
	gzipped = packer(func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) })
	// packers are by Content-Encoding, which ignores case.
	packers = map[string]func(string) string{
		"gzip":       gzipped,
		"deflate":    packer(func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) }),
		"Deflate":    packer(func(w io.Writer) io.WriteCloser { return must(flate.NewWriter(w, 1)) }),
		"br":         packer(func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, 1) }),
		"zstd":       packer(func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) }),
		"gzip, gzip": func(text string) string { return gzipped(gzipped(text)) },
	}
)

func page(header, body string) string {
	return fmt.Sprintf("HTTP/1.1 200 OK\r\n%s\r\nContent-Length: %d\r\n\r\n%s", header, len(body), body)
}

// numbered is a text of n lines that does not compress to nothing.
func numbered(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "step %x\n", uint32(i)*2654435761)
	}
	return text.String()
}

func standardTask(j job.Job) job.Task { return job.Task{Job: &j, Limits: job.StandardLimits()} }

func fetch(t *testing.T, answer string, rules job.Success) (job.Result, *job.Response) {
	return newFetcher(t, Config{}).Do(t.Context(), standardTask(job.Job{URL: serve(t, reply(answer)).url, Success: rules}), Options{})
}

func TestRulesSeeAllOfACompressedBody(t *testing.T) {
	text := numbered(30_000) + "Fatal"
	for name, pack := range packers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			header, packed := "Content-Encoding: "+name, pack(text)
			result, kept := fetch(t, page(header, packed), job.Success{BodyLacks: "Fatal"})
			if result.Text != `the body contains "Fatal"` {
				t.Errorf("with the rejected text last: %+v", result)
			}
			if !kept.Cut || kept.Received != int64(len(packed)) || string(kept.Body) != text[:64<<10-len(kept.Headers)] {
				t.Errorf("kept %d bytes of %d, cut %t: %.20q", len(kept.Body), kept.Received, kept.Cut, kept.Body)
			}
			rules := job.Success{BodyContains: "Fatal", BodyLacks: "Warning"}
			for body, want := range map[string]bool{packed: true, packed[:len(packed)-3]: false, packed + "Warning": false, text: false, "": false} {
				if result, _ := fetch(t, page(header, body), rules); result.Succeeded() != want {
					t.Errorf("a body of %d bytes, where %d are right: %+v", len(body), len(packed), result)
				}
			}
		})
	}
}

func TestTheWindowLimitOfZstdIsNoLimitOnItsText(t *testing.T) {
	t.Parallel()
	answer := page("Content-Encoding: zstd", packers["zstd"](strings.Repeat("x", 2*zstdWindow)+"done"))
	result, _ := fetch(t, answer, job.Success{BodyContains: "done"})
	wantResult(t, result, job.OK, job.Ran)
}

func TestRulesAndEncodings(t *testing.T) {
	const latin1, rejected = "Content-Type: text/html; charset=ISO-8859-1", `the body contains "Échec"`
	utf16 := must(unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String("Échec"))
	sjis := must(japanese.ShiftJIS.NewEncoder().String(numbered(9000) + "失敗"))
	reject, whole := job.Success{BodyLacks: "Échec"}, gzipped("all is well")
	for name, c := range map[string]struct {
		answer     string
		rules      job.Success
		text, kept string
	}{
		"Latin-1":            {page(latin1, "\xc9chec"), reject, rejected, "Échec"},
		"UTF-8 mislabelled":  {page(latin1, "Échec"), reject, rejected, "Échec"},
		"compressed Latin-1": {page(latin1+"\r\nContent-Encoding: gzip", gzipped("\xc9chec")), reject, rejected, "Échec"},
		"meta":               {page("A: b", "<meta charset='latin1'>\xc9chec"), reject, rejected, "<meta charset='latin1'>Échec"},
		"byte order mark":    {page(latin1, utf16), reject, rejected, "\ufeffÉchec"},
		"late in Shift JIS":  {page("Content-Type: text/plain;charset=\"Shift_JIS\"", sjis), job.Success{BodyContains: "失敗"}, "OK", "step 0"},
		"unknown charset": {
			page("Content-Type: text/plain; charset=odd", "a"), reject,
			`the body cannot be checked: its charset "odd" is not supported`, "a",
		},
		"found in an unknown charset": {page("Content-Type: text/plain; charset=odd", "a"), job.Success{BodyContains: "a"}, "OK", "a"},
		"unknown coding": {
			page("Content-Encoding: compress", "a"), reject,
			`the body cannot be checked: its Content-Encoding "compress" is not supported`, "a",
		},
		"unknown coding, no rule":   {page("Content-Encoding: compress", "a"), job.Success{}, "OK", "a"},
		"misspelt charset":          {page("Content-Type: text/plain; charset=latin-1", "\xc9chec"), reject, rejected, "Échec"},
		"a line end after gzip":     {page("Content-Encoding: gzip", whole+"\r\n"), reject, "OK", "all is well"},
		"unframed, and a line end":  {"HTTP/1.0 200 OK\nContent-Encoding: gzip\n\n" + whole + "\n", job.Success{}, "OK", "all is well"},
		"two gzip members":          {page("Content-Encoding: gzip", whole+gzipped("")+gzipped("Échec")), reject, rejected, "all is wellÉchec"},
		"no body to unpack":         {page("Content-Encoding: gzip", ""), reject, "OK", ""},
		"unframed, and broken off":  {"HTTP/1.0 200 OK\nContent-Encoding: gzip\n\n" + whole[:len(whole)-4], job.Success{}, "the answer was cut short", "all is well"},
		"unframed, and mislabelled": {"HTTP/1.0 200 OK\nContent-Encoding: gzip\n\nok", job.Success{}, "OK", "ok"},
	} {
		t.Run(name, func(t *testing.T) {
			result, kept := fetch(t, c.answer, c.rules)
			if result.Text != c.text || result.Succeeded() != (c.text == "OK") || !strings.HasPrefix(string(kept.Body), c.kept) {
				t.Errorf("got %v, %q, and kept %.40q", result.Status, result.Text, kept.Body)
			}
		})
	}
}

func TestAMatchMayStraddleAnyTwoReads(t *testing.T) {
	for pad := sniffSize - 8; pad < sniffSize+8; pad++ {
		text := iotest.OneByteReader(strings.NewReader(strings.Repeat(".", pad) + "done, but Fatal"))
		found := findings{expect: []byte("done"), reject: []byte("Fatal")}
		if _ = found.search(text, form{}, &effort{}); !found.expected || !found.rejected {
			t.Errorf("after %d bytes: %+v", pad, found)
		}
	}
}
