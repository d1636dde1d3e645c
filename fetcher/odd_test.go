package fetcher

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"carillon/job"
	"carillon/testenv"
)

// broken is the verdict on an exchange that gave no whole answer. Any other verdict is the answer's status.
const broken = 0

const (
	statusOK    = "HTTP/1.1 200 OK\r\n"
	sizedRest   = "Content-Length: 2\r\n\r\nok"
	chunkedHead = statusOK + "Transfer-Encoding: chunked\r\n\r\n"
	okChunks    = "2\r\nok\r\n0\r\n\r\n"
)

func withHeader(line string) string { return statusOK + line + "\r\n" + sizedRest }

func withLength(value string) string { return statusOK + "Content-Length:" + value + "\r\n\r\nok" }

func withCoding(value string) string { return statusOK + "Transfer-Encoding:" + value + "\r\n\r\n" }

// oddAnswer is all that a server sends before it hangs up.
type oddAnswer struct {
	text string
	want int
	// differs says why curl's verdict is not ours, in some or all of its versions.
	differs string
}

const (
	mayBeIncomplete = "curl passes it, but it may be incomplete"
	onlyCurl7       = "curl 7.88 takes it and curl 8.23 does not"
	onlyCurl8       = "curl 8.23 takes it and curl 7.88 does not"
)

var oddAnswers = map[string]oddAnswer{
	"plain":                    {text: okAnswer, want: 200},
	"HTTP/1.0":                 {text: "HTTP/1.0 200 OK\r\n\r\nok", want: 200},
	"no reason":                {text: "HTTP/1.1 200\r\n" + sizedRest, want: 200},
	"empty reason":             {text: "HTTP/1.1 200 \r\n" + sizedRest, want: 200},
	"reason in Latin-1":        {text: "HTTP/1.1 200 Gr\xfc\xdfe\r\n" + sizedRest, want: 200},
	"reason without a space":   {text: "HTTP/1.1 200OK\r\n" + sizedRest, want: 200},
	"tab before the reason":    {text: "HTTP/1.1 200\tOK\r\n" + sizedRest, want: 200},
	"spaces before the code":   {text: "HTTP/1.1   200 OK\r\n" + sizedRest, want: 200, differs: onlyCurl7},
	"tab before the code":      {text: "HTTP/1.1\t200 OK\r\n" + sizedRest, differs: onlyCurl8},
	"lower-case protocol":      {text: "http/1.1 200 OK\r\n" + sizedRest, want: 200},
	"lower-case failure":       {text: "http/1.1 500 Oops\r\n" + sizedRest, want: 500, differs: "curl takes any status line in lower case for a 200"},
	"HTTP/2 in words":          {text: "HTTP/2 200\r\n" + sizedRest, want: 200},
	"HTTP/1.2":                 {text: "HTTP/1.2 200 OK\r\n" + sizedRest},
	"status 999":               {text: "HTTP/1.1 999 No\r\n" + sizedRest, want: 999},
	"two-digit status":         {text: "HTTP/1.1 20 OK\r\n" + sizedRest},
	"four-digit status":        {text: "HTTP/1.1 2000 OK\r\n" + sizedRest, differs: onlyCurl8},
	"no status":                {text: "HTTP/1.1 OK\r\n" + sizedRest},
	"blank line first":         {text: "\r\n" + okAnswer},
	"byte order mark first":    {text: "\ufeff" + okAnswer},
	"no head":                  {text: "just some text\n"},
	"nothing":                  {},
	"bare LF throughout":       {text: "HTTP/1.1 200 OK\nContent-Length: 2\n\nok", want: 200},
	"two CRs before an LF":     {text: withHeader("A: b\r"), want: 200, differs: onlyCurl7},
	"slash in a name":          {text: withHeader("X/Foo: 1"), want: 200},
	"Unicode hyphens":          {text: withHeader("X\u2010Frame\u2011Options: deny"), want: 200},
	"space in a name":          {text: withHeader("X Foo: 1"), want: 200},
	"space before the colon":   {text: withHeader("Foo : 1"), want: 200},
	"empty name":               {text: withHeader(": 1"), want: 200},
	"empty value":              {text: withHeader("Foo:"), want: 200},
	"controls in a value":      {text: withHeader("Foo: \x01\x1b\x7f\xff"), want: 200},
	"CR in a value":            {text: withHeader("Foo: a\rb"), want: 200, differs: onlyCurl7},
	"CR in a name":             {text: withHeader("F\roo: a")},
	"two CRs end the head":     {text: statusOK + "Content-Length: 2\r\n\r\r\nok", want: 200},
	"a CR alone ends the head": {text: statusOK + "Content-Length: 2\r\n\rok"},
	"NUL in a value":           {text: withHeader("Foo: a\x00b")},
	"no colon":                 {text: withHeader("Foo")},
	"second status line":       {text: statusOK + okAnswer},
	"long header":              {text: withHeader("Foo: " + strings.Repeat("x", 20<<10)), want: 200},
	"many headers":             {text: withHeader(strings.Repeat("A: b\r\n", 500) + "C: d"), want: 200},
	"folded":                   {text: withHeader("Foo: a\r\n b\r\n\tc"), want: 200},
	"folded blank":             {text: withHeader("Foo: a\r\n "), want: 200},
	"folded first line":        {text: withHeader(" Foo: a"), differs: onlyCurl8},
	"folded length":            {text: withLength("\r\n 2"), want: 200, differs: onlyCurl8},
	"folded length, short":     {text: withLength("\r\n 3")},
	"folded coding":            {text: withCoding("\r\n chunked") + okChunks, want: 200},
	"folded coding, short":     {text: withCoding("\r\n chunked") + "2\r\nok\r\n", differs: mayBeIncomplete},
	"padded length":            {text: withLength("\t002 "), want: 200},
	"length with a plus":       {text: withLength(" +2"), want: 200, differs: onlyCurl7},
	"negative length":          {text: withLength(" -2")},
	"length in words":          {text: withLength(" two")},
	"length with a unit":       {text: withLength(" 2 bytes"), want: 200, differs: onlyCurl7},
	"empty length":             {text: withLength("")},
	"length as a list":         {text: withLength(" 2, 2"), want: 200},
	"length twice":             {text: withHeader("Content-Length: 2"), want: 200},
	"smaller length first":     {text: withHeader("Content-Length: 1"), want: 200, differs: onlyCurl7},
	"larger length first":      {text: withHeader("Content-Length: 3"), differs: mayBeIncomplete},
	"larger length in a list":  {text: withLength(" 2, 3"), differs: mayBeIncomplete},
	"length beyond 64 bits":    {text: withLength(" 99999999999999999999"), differs: mayBeIncomplete},
	"more than the length":     {text: okAnswer + "more", want: 200},
	"less than the length":     {text: withLength(" 3")},
	"cut in the status line":   {text: "HTTP/1.1 200 O"},
	"cut after the status":     {text: statusOK, differs: mayBeIncomplete},
	"cut in a header":          {text: statusOK + "Foo: a", differs: mayBeIncomplete},
	"cut after a header":       {text: statusOK + "Foo: a\r\n", differs: mayBeIncomplete},
	"interim answers":          {text: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\n" + okAnswer, want: 200},
	"interim with a length":    {text: "HTTP/1.1 100 Continue\r\nContent-Length: 0\r\n\r\n" + okAnswer, want: 200},
	"interim, then a failure":  {text: "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 500 No\r\n" + sizedRest, want: 500},
	"interim only":             {text: "HTTP/1.1 100 Continue\r\n\r\n"},
	"204 with a length":        {text: "HTTP/1.1 204 None\r\nContent-Length: 5\r\n\r\n", want: 204},
	"204 with chunks":          {text: "HTTP/1.1 204 None\r\nTransfer-Encoding: chunked\r\n\r\n", want: 204},
	"304 with a length":        {text: "HTTP/1.1 304 Same\r\nContent-Length: 5\r\n\r\n", want: 304},
	"unknown Content-Encoding": {text: withHeader("Content-Encoding: UTF-8, odd"), want: 200},

	"chunks":                    {text: chunkedHead + okChunks, want: 200},
	"chunks with bare LFs":      {text: chunkedHead + "2\nok\n0\n\n", want: 200},
	"one bare LF":               {text: chunkedHead + "2\nok\r\n0\r\n\r\n", want: 200},
	"two CRs after the data":    {text: chunkedHead + "2\r\nok\r\r\n0\r\n\r\n", want: 200},
	"chunk extensions":          {text: chunkedHead + "2;a=\"b\"\r\nok\r\n0;c\r\n\r\n", want: 200},
	"long chunk extension":      {text: chunkedHead + "2;" + strings.Repeat("x", 9000) + "\r\nok\r\n0\r\n\r\n", want: 200},
	"space after the size":      {text: chunkedHead + "2  \r\nok\r\n0 \r\n\r\n", want: 200},
	"space before the size":     {text: chunkedHead + " " + okChunks},
	"padded size":               {text: chunkedHead + "00000002\r\nok\r\n000\r\n\r\n", want: 200},
	"negative size":             {text: chunkedHead + "-" + okChunks},
	"size with 0x":              {text: chunkedHead + "0x" + okChunks},
	"size with 0x, then blank":  {text: chunkedHead + "0x2\r\n\r\n\r\n", differs: mayBeIncomplete},
	"size beyond 64 bits":       {text: chunkedHead + "10000000000000002\r\nok\r\n0\r\n\r\n"},
	"chunk longer than said":    {text: chunkedHead + "1\r\nok\r\n0\r\n\r\n"},
	"no line end after data":    {text: chunkedHead + "2\r\nok0\r\n\r\n"},
	"blank line between chunks": {text: chunkedHead + "2\r\nok\r\n\r\n0\r\n\r\n"},
	"not chunks at all":         {text: chunkedHead + "hello"},
	"trailers":                  {text: chunkedHead + "2\r\nok\r\n0\r\nX/Sum: 1\r\nContent-Length: 9\r\n\r\n", want: 200},
	"trailer with a bare LF":    {text: chunkedHead + "2\r\nok\r\n0\r\nA: b\n\n", want: 200},
	"trailer without a colon":   {text: chunkedHead + "2\r\nok\r\n0\r\nFatal error\r\n\r\n"},
	"more after the chunks":     {text: chunkedHead + okChunks + "more", want: 200},
	"cut in a chunk":            {text: chunkedHead + "2\r\no"},
	"cut after a chunk":         {text: chunkedHead + "2\r\nok\r\n"},
	"cut after the last chunk":  {text: chunkedHead + "2\r\nok\r\n0\r\n"},
	"cut in a trailer":          {text: chunkedHead + "2\r\nok\r\n0\r\nA: b\r\n"},
	"chunks and a length":       {text: withCoding(" chunked\r\nContent-Length: 99") + okChunks, want: 200},
	"chunks in HTTP/1.0":        {text: "HTTP/1.0 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + okChunks, want: 200},
	"chunked in capitals":       {text: withCoding("CHUNKED ") + okChunks, want: 200},
	"chunked twice":             {text: withCoding(" chunked\r\nTransfer-Encoding: chunked") + okChunks, want: 200},
	"identity":                  {text: withCoding(" identity") + "ok", want: 200},
	"identity and chunked":      {text: withCoding(" identity, chunked") + okChunks, want: 200},
	"identity, short":           {text: withCoding(" identity\r\nContent-Length: 3") + "ok", differs: mayBeIncomplete},
	"unknown coding":            {text: withCoding(" odd") + "ok"},
}

func TestOddAnswersGetCurlsVerdict(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "curl")
	f := newFetcher(t, Config{})
	for name, c := range oddAnswers {
		t.Run(name, func(t *testing.T) {
			s := serve(t, reply(c.text))
			task := taskFor(job.Job{URL: s.url})
			task.Limits.MaxSize = 1 << 20
			if result := do(t, f, task); verdictOf(result) != c.want {
				t.Errorf("got %v %d (%q), want %d", result.Status, result.HTTPStatus, result.Text, c.want)
			}
			if c.differs != "" {
				return
			}
			if got := curlVerdict(t, s.url); got != c.want {
				t.Errorf("curl got %d, want %d", got, c.want)
			}
		})
	}
}

func verdictOf(result job.Result) int {
	if result.Status != job.OK && result.Status != job.FailedHTTP {
		return broken
	}
	return int(result.HTTPStatus)
}

func curlVerdict(t *testing.T, args ...string) int {
	t.Helper()
	plain := []string{"--disable", "--silent", "--noproxy", "*", "--output", os.DevNull, "--write-out", "%{http_code}"}
	code, err := exec.CommandContext(t.Context(), "curl", append(plain, args...)...).Output()
	if errors.As(err, new(*exec.ExitError)) {
		return broken
	}
	return must(strconv.Atoi(string(must(code, err))))
}
