package api

import (
	"net/http"

	"carillon/job"
)

// Code sorts errors more finely than their HTTP status does.
type Code string

// The codes.
const (
	Internal        Code = "internal"
	Invalid         Code = "invalid"
	NotFound        Code = "not-found"
	Forbidden       Code = "forbidden"
	Conflict        Code = "conflict"
	Unauthenticated Code = "unauthenticated"
	Limit           Code = "limit"
	TooLarge        Code = "too-large"
	Unavailable     Code = "unavailable" // Nothing has changed.
	Uncertain       Code = "uncertain"   // The change may still take effect.
)

var codes = map[job.Code]Code{
	job.CodeInternal: Internal, job.CodeInvalid: Invalid, job.CodeNotFound: NotFound,
	job.CodeForbidden: Forbidden, job.CodeConflict: Conflict, job.CodeUnauthenticated: Unauthenticated,
	job.CodeLimit: Limit, job.CodeUnavailable: Unavailable, job.CodeUncertain: Uncertain,
}

// Error is the body of every answer that is not a success.
type Error struct {
	Code    Code   `json:"code" enum:"internal,invalid,not-found,forbidden,conflict,unauthenticated,limit,too-large,unavailable,uncertain"`
	Field   string `json:"field,omitempty" doc:"The input at fault, such as schedule.cron"`
	Message string `json:"message"`
	Index   *int   `json:"index,omitempty" doc:"Which job of a list is at fault, counted from 0"`
	Kind    string `json:"kind,omitempty" enum:"destination,calendar,channel,folder,timer" doc:"What the index counts, if not jobs"`
	Name    string `json:"name,omitempty" doc:"The name of the timer at that index"`
}

// ErrorOf converts an error of the service.
func ErrorOf(e *job.Error) *Error {
	return &Error{Code: codes[e.Code], Field: e.Field, Message: e.Message}
}

func (e *Error) Error() string {
	return (&job.Error{Field: e.Field, Message: e.Message}).Error()
}

// GetStatus is the HTTP status that goes with the error.
func (e *Error) GetStatus() int {
	switch e.Code {
	case Invalid:
		return http.StatusBadRequest
	case NotFound:
		return http.StatusNotFound
	case Forbidden:
		return http.StatusForbidden
	case Conflict:
		return http.StatusConflict
	case Unauthenticated:
		return http.StatusUnauthorized
	case Limit:
		return http.StatusTooManyRequests
	case TooLarge:
		return http.StatusRequestEntityTooLarge
	case Unavailable, Uncertain:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}
