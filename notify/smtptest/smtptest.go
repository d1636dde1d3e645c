// Package smtptest runs a real SMTP server on loopback for tests, and hands over the mail it gets.
package smtptest

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"mime"
	"mime/multipart"
	"net"
	"net/mail"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// Options says what the server offers and demands. The zero value takes any mail in plain text.
type Options struct {
	StartTLS, ImplicitTLS bool
	User, Password        string // If User is set, a login is required.
	// Refuse, if set, returns the reply code with which to refuse a recipient, or 0 to accept.
	Refuse func(recipient string) int
}

// Mail is one accepted message, decoded.
type Mail struct {
	From, To            string // From the envelope.
	TLS                 bool
	Header              mail.Header
	Subject, Text, HTML string
}

// Server is a running server.
type Server struct {
	Addr    string
	RootCAs *x509.CertPool // Trusts the server.
	CertPEM []byte         // The same, for another process's SSL_CERT_FILE.
	// Mail yields what was accepted. Once 1,024 are unread, the server asks senders to try later.
	Mail <-chan Mail
}

// Start runs a server until the test ends.
func Start(t testing.TB, opts Options) *Server {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	inbox := make(chan Mail, 1024)
	cert := selfSigned(t)
	s := &Server{Addr: listener.Addr().String(), RootCAs: x509.NewCertPool(), Mail: inbox}
	s.CertPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert.Certificate[0]})
	s.RootCAs.AppendCertsFromPEM(s.CertPEM)

	server := smtp.NewServer(smtp.BackendFunc(func(c *smtp.Conn) (smtp.Session, error) {
		return &session{opts: opts, conn: c, inbox: inbox}, nil
	}))
	server.Domain, server.AllowInsecureAuth, server.ErrorLog = "localhost", true, log.New(io.Discard, "", 0)
	tlsConfig := &tls.Config{Certificates: []tls.Certificate{cert}}
	if opts.ImplicitTLS {
		listener = tls.NewListener(listener, tlsConfig)
	} else if opts.StartTLS {
		server.TLSConfig = tlsConfig
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = server.Serve(listener) // It ends when the listener is closed.
	}()
	t.Cleanup(func() {
		_, _ = server.Close(), listener.Close() // The server may not have taken over the listener yet.
		<-done
	})
	return s
}

// Next waits for a mail, and fails the test if none comes within a minute.
func (s *Server) Next(t testing.TB) Mail {
	t.Helper()
	select {
	case m := <-s.Mail:
		return m
	case <-time.After(time.Minute):
		t.Fatal("no mail arrived")
		return Mail{}
	}
}

func selfSigned(t testing.TB) tls.Certificate {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	template := &x509.Certificate{
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}

type session struct {
	opts     Options
	conn     *smtp.Conn
	inbox    chan<- Mail
	loggedIn bool
	mail     Mail
}

func (s *session) Reset()                   { s.mail = Mail{} }
func (s *session) Logout() error            { return nil }
func (s *session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.loggedIn = user == s.opts.User && password == s.opts.Password; !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *session) Mail(from string, _ *smtp.MailOptions) error {
	if s.opts.User != "" && !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	s.mail.From = from
	_, s.mail.TLS = s.conn.TLSConnectionState()
	return nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	if s.opts.Refuse != nil {
		if code := s.opts.Refuse(to); code != 0 {
			return &smtp.SMTPError{Code: code, EnhancedCode: smtp.EnhancedCode{code / 100, 1, 1}, Message: "recipient refused"}
		}
	}
	s.mail.To = to
	return nil
}

func (s *session) Data(r io.Reader) error {
	if err := s.mail.decode(r); err != nil {
		return err
	}
	select {
	case s.inbox <- s.mail:
		return nil
	default:
		return &smtp.SMTPError{Code: 452, Message: "inbox full"}
	}
}

func (m *Mail) decode(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	m.Header = message.Header
	if m.Subject, err = new(mime.WordDecoder).DecodeHeader(m.Header.Get("Subject")); err != nil {
		return err
	}
	_, params, err := mime.ParseMediaType(m.Header.Get("Content-Type"))
	if err != nil {
		return err
	}
	parts := multipart.NewReader(message.Body, params["boundary"])
	for _, into := range []*string{&m.Text, &m.HTML} {
		part, err := parts.NextPart()
		if err != nil {
			return err
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		*into = strings.ReplaceAll(string(content), "\r\n", "\n")
	}
	return nil
}
