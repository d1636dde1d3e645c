package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	netmail "net/mail"
	"net/netip"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/wneessen/go-mail"

	"carillon/job"
)

// The values of SMTP.TLS.
const (
	// TLSAuto is TLSImplicit on port 465 and TLSStart elsewhere, except that a server on loopback
	// need not offer STARTTLS or have a valid certificate.
	TLSAuto     = "auto"
	TLSStart    = "starttls"
	TLSImplicit = "tls"
	TLSNone     = "none"
)

// SMTP names the mail server. Without Addr, no mail is sent.
type SMTP struct {
	Addr           string // host:port
	User, Password string
	TLS            string // Empty means TLSAuto.
	From           string // The From header.
	// Sender is the envelope's address, if it differs from From. A "%s" in it becomes a tag that
	// names the job and event, signed with VERPSecret.
	Sender, VERPSecret string
	RootCAs            *x509.CertPool // Nil means the system's.
}

// mailTimeout bounds one whole conversation with the server.
const mailTimeout = 30 * time.Second

// relay is a checked SMTP configuration.
type relay struct {
	SMTP
	from      *netmail.Address
	host      string
	implicit  bool
	policy    mail.TLSPolicy
	tlsConfig *tls.Config
}

func newRelay(cfg SMTP) (*relay, error) {
	host, portText, err := net.SplitHostPort(cfg.Addr)
	port, portErr := strconv.ParseUint(portText, 10, 16)
	if err != nil || portErr != nil || host == "" || port == 0 {
		return nil, errors.New("the server's address must be host:port, such as mail.example.com:587")
	}
	r := &relay{SMTP: cfg, host: host, policy: mail.NoTLS}
	r.tlsConfig = &tls.Config{ServerName: host, RootCAs: cfg.RootCAs}
	if r.from, err = netmail.ParseAddress(cfg.From); err != nil {
		return nil, fmt.Errorf("from: %q is not a mail address", cfg.From)
	}
	if _, err = netmail.ParseAddress(r.envelopeSender(job.Alert{})); err != nil {
		return nil, fmt.Errorf("sender: %q is not a mail address", cfg.Sender)
	}
	switch mode := cmp.Or(strings.ToLower(strings.TrimSpace(cfg.TLS)), TLSAuto); {
	case mode == TLSImplicit, mode == TLSAuto && port == 465:
		r.implicit = true
	case mode == TLSAuto && job.IsLoopback(host):
		// A local relay usually has a self-signed certificate, and plain text would do as well.
		r.policy, r.tlsConfig.InsecureSkipVerify = mail.TLSOpportunistic, true
	case mode == TLSAuto, mode == TLSStart:
		r.policy = mail.TLSMandatory
	case mode != TLSNone:
		return nil, fmt.Errorf("tls: %q is none of auto, starttls, tls, none", cfg.TLS)
	case cfg.User != "" && !job.IsLoopback(host):
		return nil, errors.New("tls: none would send the password over the network in the clear")
	}
	return r, nil
}

func (r *relay) send(ctx context.Context, msg *mail.Msg) error {
	ctx, cancel := context.WithTimeout(ctx, mailTimeout)
	defer cancel()
	err := r.converse(ctx, msg)
	if err == nil || msg.IsDelivered() { // A server that hangs up after taking the mail has still taken it.
		return nil
	}
	failure := fmt.Errorf("mail server %s: %s", r.Addr, redact(cmp.Or(ctx.Err(), err).Error(), r.Password))
	switch e, ok := errors.AsType[*mail.SendError](err); {
	case !ok || e.ErrorCode() < 500:
	case e.Reason == mail.ErrSMTPRcptTo && slices.Contains(noSuchRecipient, e.EnhancedStatusCode()):
		return permanentError{failure}
	case e.Reason == mail.ErrSMTPDataClose:
		return contentError{failure}
	}
	return failure
}

// noSuchRecipient are the enhanced status codes that blame the recipient's address. Only they are final.
// Postfix also holds back until RCPT its refusals of our host, greeting, login and sender. Those are the
// operator's to mend, so letters wait for that.
var noSuchRecipient = []string{"5.1.1", "5.1.2", "5.1.3", "5.1.6", "5.1.10", "5.2.1"}

// contentError is a refusal that came once the server had read the mail.
type contentError struct{ error }

func (r *relay) converse(ctx context.Context, msg *mail.Msg) error {
	conn, err := r.dial(ctx)
	if err != nil {
		return err
	}
	hostname, _ := os.Hostname() // Without one, the address does.
	options := []mail.Option{
		mail.WithTLSPolicy(r.policy), mail.WithTLSConfig(r.tlsConfig), mail.WithTimeout(mailTimeout),
		mail.WithHELO(greeting(hostname, conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr())),
		mail.WithDialContextFunc(func(context.Context, string, string) (net.Conn, error) { return conn, nil }),
	}
	if r.User != "" {
		options = append(options, mail.WithUsername(r.User), mail.WithPassword(r.Password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	client, err := mail.NewClient(r.host, options...)
	if err != nil {
		return err
	}
	return client.DialAndSendWithContext(ctx, msg)
}

var fullName = regexp.MustCompile(`(?i)^([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z]([a-z0-9-]*[a-z0-9])?$`)

// greeting is our name in EHLO, which must be a full domain name or an address literal.
func greeting(hostname string, local netip.Addr) string {
	switch local = local.Unmap().WithZone(""); {
	case fullName.MatchString(hostname):
		return hostname
	case local.Is6():
		return "[IPv6:" + local.String() + "]"
	}
	return "[" + local.String() + "]"
}

// dial ties the connection's life to ctx. go-mail heeds a context only while dialling, and leaves
// the connection open after a failed greeting, STARTTLS or login.
func (r *relay) dial(ctx context.Context) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", r.Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	if r.implicit {
		return tls.Client(conn, r.tlsConfig), nil
	}
	return conn, nil
}

// redact makes another party's words fit for a log, should they repeat one of our secrets.
func redact(text string, secrets ...string) string {
	for _, secret := range secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "…")
		}
	}
	return oneLine(text)
}
