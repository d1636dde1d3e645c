// Package protocol speaks cron-job.org's Thrift services: it serves ChronosNode, and is a client of
// ChronosNode and ChronosMaster. It owns the IDL, the limits of the wire, and conversion to and from
// package job. What an operation means is package service's business; Raft and storage are unknown here.
package protocol

// The code in ./chronos comes from version 0.17 of the Thrift compiler.
//go:generate thrift --gen go:skip_remote -out . chronos.thrift
//go:generate gofmt -w chronos
