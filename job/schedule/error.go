package schedule

import "fmt"

// Error says why a schedule was refused.
type Error struct {
	// Field is cron, at, timezone, expiresAt, minutes, hours, mdays, months or wdays.
	Field  string
	Reason string
}

func (e *Error) Error() string { return e.Field + ": " + e.Reason }

func refuse(field, format string, args ...any) error {
	return &Error{Field: field, Reason: fmt.Sprintf(format, args...)}
}
