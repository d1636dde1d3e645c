package main

import (
	"fmt"
	"net"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const lookupDelay = 20 * time.Millisecond

func hostName(n int) string { return fmt.Sprintf("h%d.bench.test", n) }

// serveNames answers for each hostName with its hostAddr, after lookupDelay, until conn is closed.
func serveNames(conn net.PacketConn) {
	for buffer := make([]byte, 1500); ; {
		size, from, err := conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var m dnsmessage.Message
		if m.Unpack(buffer[:size]) != nil || len(m.Questions) != 1 {
			continue
		}
		m.Response, m.RecursionAvailable, m.Additionals = true, true, nil
		question, n := m.Questions[0], 0
		if _, err := fmt.Sscanf(question.Name.String(), "h%d.", &n); err != nil {
			m.RCode = dnsmessage.RCodeNameError
		} else if question.Type == dnsmessage.TypeA {
			m.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
				Body:   &dnsmessage.AResource{A: hostAddr(n).As4()},
			}}
		}
		if reply, err := m.Pack(); err == nil {
			time.AfterFunc(lookupDelay, func() { _, _ = conn.WriteTo(reply, from) })
		}
	}
}
