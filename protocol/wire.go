package protocol

import (
	"bufio"
	"context"
	"fmt"
	"io"

	"github.com/apache/thrift/lib/go/thrift"
)

// sizeLimits bounds one incoming message. Nesting is bounded by the library, at 64 levels.
type sizeLimits struct{ bytes, elements int32 }

// wire is the unframed transport under the binary protocol. The library bounds each string and
// container of such a stream but not their sum, so wire counts the bytes of a whole message.
type wire struct {
	*bufio.Reader
	*bufio.Writer
	source io.LimitedReader
	limits sizeLimits
}

func newWire(stream io.ReadWriter, limits sizeLimits) (*wire, *thrift.TBinaryProtocol) {
	w := &wire{Writer: bufio.NewWriterSize(stream, 16<<10), source: io.LimitedReader{R: stream}, limits: limits}
	w.Reader = bufio.NewReader(&w.source)
	return w, thrift.NewTBinaryProtocolConf(w, &thrift.TConfiguration{
		MaxMessageSize: limits.bytes, MaxContainerSize: limits.elements, TBinaryStrictRead: new(true),
	})
}

// expect starts the count for the next message.
func (w *wire) expect() { w.source.N = int64(w.limits.bytes) - int64(w.Reader.Buffered()) }

// explain names the limit, if that is what ended the message.
func (w *wire) explain(err error) error {
	if w.source.N <= 0 {
		return fmt.Errorf("the message is longer than %d bytes", w.limits.bytes)
	}
	return err
}

// The rest of thrift.TTransport. The stream's owner opens and closes it.

func (w *wire) Flush(context.Context) error { return w.Writer.Flush() }
func (w *wire) RemainingBytes() uint64      { return uint64(w.source.N) + uint64(w.Reader.Buffered()) }
func (w *wire) Open() error                 { return nil }
func (w *wire) IsOpen() bool                { return true }
func (w *wire) Close() error                { return nil }
