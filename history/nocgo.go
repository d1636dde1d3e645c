//go:build !cgo

package history

import "database/sql/driver"

// Without cgo the SQLite driver compiles, and then fails at its first use. Fail now instead.
const _ int = "Carillon stores history in SQLite, which needs cgo: install a C compiler and build with CGO_ENABLED=1"

var (
	openSQLite func(dsn string) (driver.Conn, error)
	emptyFile  func(schema string) ([]byte, error)
	isCorrupt  func(error) bool
)
