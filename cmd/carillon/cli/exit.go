package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/spf13/cobra"

	"carillon/job"
	"carillon/service"
	"carillon/web/api"
)

// The exit codes. Scripts rely on them, so they are only ever added to.
const (
	exitOther       = 1
	exitInvalid     = 2
	exitNotFound    = 3
	exitDenied      = 4
	exitUnavailable = 5 // Nothing has changed.
	exitUncertain   = 6 // The change may still take effect.
	exitConflict    = 7
	exitLimit       = 8
	exitRunFailed   = 9
	exitDiffers     = 10
	exitInterrupted = 130
)

var exitCodes = map[api.Code]int{
	api.Invalid: exitInvalid, api.TooLarge: exitInvalid, api.NotFound: exitNotFound,
	api.Unauthenticated: exitDenied, api.Forbidden: exitDenied, api.Unavailable: exitUnavailable,
	api.Uncertain: exitUncertain, api.Conflict: exitConflict, api.Limit: exitLimit,
}

// failure is an error whose exit code is settled.
type failure struct {
	code int
	text string
}

func (f *failure) Error() string { return job.Printable(f.text) }

func fail(code int, format string, args ...any) error {
	return &failure{code, fmt.Sprintf(format, args...)}
}

func usage(cmd *cobra.Command, err error) error {
	return fail(exitInvalid, "%v (see `%s --help`)", err, cmd.CommandPath())
}

// ExitCode is the process's exit code for what a command returned.
func ExitCode(err error) int {
	if err == nil {
		return 0
	}
	if f, ok := errors.AsType[*failure](err); ok {
		return f.code
	}
	if code, ok := exitCodes[refusalOf(err).Code]; ok {
		return code
	}
	return exitOther
}

func refusalOf(err error) *api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal
	}
	return api.ErrorOf(job.AsError(err))
}

// explain adds what to try next, and settles the exit code.
func (s *session) explain(err error) error {
	if _, settled := errors.AsType[*failure](err); settled || err == nil {
		return err
	}
	if errors.Is(err, context.Canceled) || s.Err() != nil {
		return fail(exitInterrupted, "interrupted; a change that was under way may still take effect")
	}
	if broken, ok := errors.AsType[*url.Error](err); ok && s.node != nil {
		return s.unreachable(broken)
	}
	hint := ""
	switch refusal := refusalOf(err); {
	case refusal.Code == api.Unauthenticated && refusal.Message == service.ErrKeyExpired.Message:
		hint = fmt.Sprintf(" (it came from %s; an owner makes a new one with `carillon key add`)", s.keySource)
	case refusal.Code == api.Unauthenticated && s.keySource != "":
		hint = fmt.Sprintf(" (it came from %s; on a node's machine, `carillon user recover` makes a new one)", s.keySource)
	case refusal.Code == api.Uncertain:
		hint = " (look before you try again)"
	case flagFor(s.cmd, refusal.Field) != "":
		hint = " (see --" + flagFor(s.cmd, refusal.Field) + ")"
	}
	return fail(ExitCode(err), "%v%s", err, hint)
}

func (s *session) unreachable(err *url.Error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fail(exitUnavailable, "%s: %v (SSL_CERT_FILE can name a certificate to trust)", s.node.Addr(), err.Err)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" || err.Op == "Get" {
		return fail(exitUnavailable, "no node answers at %s: %v (start one with `carillon serve`, or give --addr or CARILLON_ADDR)", s.node.Addr(), err.Err)
	}
	return fail(exitUncertain, "the call to %s broke off: %v (the change may still take effect: look before you try again)", s.node.Addr(), err.Err)
}
