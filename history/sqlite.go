//go:build cgo

package history

import (
	"database/sql/driver"
	"errors"

	"github.com/mattn/go-sqlite3"
)

// This file holds all that names the driver, so that a build without cgo gives one clear error.

func openSQLite(dsn string) (driver.Conn, error) { return new(sqlite3.SQLiteDriver).Open(dsn) }

// emptyFile returns the bytes of a database in WAL mode that holds the schema and no rows.
func emptyFile(schema string) ([]byte, error) {
	opened, err := openSQLite(":memory:")
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	db := opened.(*sqlite3.SQLiteConn)
	if _, err := db.Exec(schema, nil); err != nil {
		return nil, err
	}
	image, err := db.Serialize("main")
	if err != nil {
		return nil, err
	}
	image[18], image[19] = 2, 2 // The header's write and read versions: 2 means WAL.
	return image, nil
}

func isCorrupt(err error) bool {
	var failure sqlite3.Error
	return errors.As(err, &failure) && (failure.Code == sqlite3.ErrCorrupt || failure.Code == sqlite3.ErrNotADB)
}
