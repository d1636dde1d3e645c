package job

import (
	"slices"
	"strings"
)

// Method is chronos's RequestMethod.
type Method uint8

// The methods, in chronos's order.
const (
	Get Method = iota
	Post
	Options
	Head
	Put
	Delete
	Trace
	Connect
	Patch
)

var methodNames = []string{"GET", "POST", "OPTIONS", "HEAD", "PUT", "DELETE", "TRACE", "CONNECT", "PATCH"}

func (m Method) String() string { return nameOf(methodNames, m) }

// SendsBody reports whether a request with this method carries the job's body.
func (m Method) SendsBody() bool { return m == Post || m == Put || m == Patch || m == Delete }

// ParseMethod reads a method's name, in any case.
func ParseMethod(name string) (Method, error) {
	i := slices.Index(methodNames, strings.ToUpper(strings.TrimSpace(name)))
	if i < 0 {
		return 0, Invalid("requestMethod", "%q is none of %s", name, strings.Join(methodNames, ", "))
	}
	return Method(i), nil
}

func nameOf[T ~uint8](names []string, value T) string {
	if int(value) < len(names) {
		return names[value]
	}
	return "invalid"
}
