package crontab

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"carillon/job"
)

// urlParts is a URL as it was typed, less its fragment, which no client sends.
type urlParts struct {
	scheme string // With its colon and slashes.
	login  string // With its @.
	host   string // With its port.
	path   string
	query  string // With its ?.
}

var urlSyntax = regexp.MustCompile(`^([^:/?#@]+:/+)?([^/?#]*@)?([^/?#]*)([^?#]*)([^#]*)`)

func splitURL(text string) urlParts {
	match := urlSyntax.FindStringSubmatch(text) // Every part may be empty, so it always matches.
	return urlParts{match[1], match[2], match[3], match[4], match[5]}
}

func (u *urlParts) String() string { return u.scheme + u.login + u.host + u.path + u.query }

// numericHost finds an IPv4 address in any of the forms that the C library reads, such as 127.1 and 0x7f000001.
var numericHost = regexp.MustCompile(`^((\d+|0x[0-9a-f]+)\.){0,3}(\d+|0x[0-9a-f]+)$`)

func (u *urlParts) check() error {
	target, _ := job.ParseURL(u.String())
	if _, err := netip.ParseAddr(target.Host); err != nil && numericHost.MatchString(target.Host) {
		return errors.New("a job would look its host up as a name; write the address as four decimal numbers")
	}
	return job.CheckURL(u.String())
}

// escapeBytes percent-encodes the bytes that unsafe picks by their index. The format chooses the digits' case.
func escapeBytes(text, format string, unsafe func(i int) bool) string {
	var escaped []byte
	for i := range len(text) {
		if unsafe(i) {
			escaped = fmt.Appendf(append(escaped, '%'), format, text[i])
		} else {
			escaped = append(escaped, text[i])
		}
	}
	return string(escaped)
}

var percentEscape = regexp.MustCompile(`%[0-9a-fA-F]{2}`)

// isPerMachine reports whether a host is a different server to each machine that calls it.
func isPerMachine(host string) bool {
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = addr.Unmap()
		return addr.IsLoopback() || addr.IsUnspecified() || addr.IsLinkLocalUnicast()
	}
	return perMachineName.MatchString(host)
}

var perMachineName = regexp.MustCompile(
	`^((.*\.)?localhost|localhost[46]?(\.localdomain[46]?)?|ip6-(localhost|loopback)|host\.(docker|containers)\.internal)\.?$`)

func isInternal(host string) bool {
	addr, err := netip.ParseAddr(host)
	return isPerMachine(host) || err == nil && (!addr.IsGlobalUnicast() || addr.IsPrivate()) ||
		err != nil && host != "" && !strings.Contains(host, ".")
}
