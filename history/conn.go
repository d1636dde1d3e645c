package history

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"time"
)

// conn is one connection to one file, for one goroutine at a time. It talks to the driver directly:
// database/sql would add a pool and a goroutine for each of hundreds of files, with no common limit.
type conn struct {
	db         driver.Conn
	file       file
	statements map[string]statement
	lastUsed   time.Time
}

// statement leaves out the driver's Exec, which takes one step and does not reset. A statement that
// gives a row, as many pragmas do, would stay open, and the connection's next COMMIT would fail.
type statement interface {
	driver.StmtQueryContext
	Close() error
}

// openConn opens a file that exists, with a page cache of the given size.
func openConn(path string, f file, cacheKiB int) (*conn, error) {
	address := url.URL{Scheme: "file", Path: path}
	db, err := openSQLite(fmt.Sprintf("%s?mode=rw&_mutex=no&_sync=NORMAL&_cache_size=-%d", &address, cacheKiB))
	if err != nil {
		if _, gone := os.Stat(path); errors.Is(gone, fs.ErrNotExist) {
			return nil, fmt.Errorf("%w: %w", errDamaged, gone)
		}
		return nil, err
	}
	c := &conn{db: db, file: f, statements: map[string]statement{}}
	version, err := c.number("PRAGMA user_version")
	if err == nil && version == 0 { // SQLite takes a file cut to nothing for a new database.
		err = fmt.Errorf("%w: it is empty", errDamaged)
	}
	if err == nil {
		err = checkVersion(version)
	}
	if err == nil {
		err = c.exec("PRAGMA temp_store = MEMORY")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// raiseVersion stamps the file with the format version that rows about to be written need. A binary
// that is too old for them then says so, and does not take them for damage.
func (c *conn) raiseVersion(needed int) error {
	if needed == firstVersion {
		return nil
	}
	stamped, err := c.number("PRAGMA user_version")
	if err != nil || stamped >= int64(needed) {
		return err
	}
	return c.exec(fmt.Sprintf("PRAGMA user_version = %d", needed))
}

// close loses nothing if it fails: what is committed is in the file or in its WAL.
func (c *conn) close() {
	for _, s := range c.statements {
		s.Close()
	}
	c.db.Close()
}

func (c *conn) prepare(query string) (statement, error) {
	if s, ok := c.statements[query]; ok {
		return s, nil
	}
	s, err := c.db.Prepare(query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = s.(statement)
	return s.(statement), nil
}

// values is the parameters of a statement, or a row of its result. Each is an int64 or a []byte.
type values []driver.Value

func (v values) int(i int) int64 {
	n, _ := v[i].(int64)
	return n
}

func (v values) bytes(i int) []byte {
	b, _ := v[i].([]byte)
	return b
}

func named(args values) []driver.NamedValue {
	list := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		list[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return list
}

// exec runs a statement to its end, and ignores any rows.
func (c *conn) exec(query string, args ...driver.Value) error {
	return c.scan(context.Background(), query, args, func(values) error { return nil })
}

// errEnough ends a scan early, and without an error.
var errEnough = errors.New("enough rows")

// scan calls visit for each row. The row is reused, but the bytes in it are not.
func (c *conn) scan(ctx context.Context, query string, args values, visit func(row values) error) error {
	s, err := c.prepare(query)
	if err != nil {
		return err
	}
	// The driver pays for a cancellable context on every row, so it is checked here.
	rows, err := s.QueryContext(context.Background(), named(args))
	if err != nil {
		return err
	}
	defer rows.Close()
	row := make(values, len(rows.Columns()))
	for err == nil {
		if err = ctx.Err(); err == nil {
			err = rows.Next(row)
		}
		if err == nil {
			err = visit(row)
		}
	}
	if err == io.EOF || errors.Is(err, errEnough) { //nolint:errorlint // A wrapped EOF is a real error.
		return nil
	}
	return err
}

// number runs a query that gives one integer. It returns 0 for NULL or no rows.
func (c *conn) number(query string, args ...driver.Value) (n int64, err error) {
	err = c.scan(context.Background(), query, args, func(row values) error {
		n = row.int(0)
		return nil
	})
	return n, err
}

// transact commits what change does. After an error the pool closes the connection, which rolls back.
func (c *conn) transact(change func() error) error {
	if err := c.exec("BEGIN IMMEDIATE"); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	if err := c.exec("COMMIT"); err != nil {
		return err
	}
	// Files are written in turn, so one page cache's worth of memory can serve them all.
	return c.exec("PRAGMA shrink_memory")
}

// rowsAtOnce is where a longer statement stops saving time, and only costs memory in each connection.
const rowsAtOnce = 16

// insertion is an INSERT statement in two lengths: for one row, and for rowsAtOnce.
type insertion struct {
	one, many string
	columns   int
}

func newInsertion(head string, columns int, tail string) insertion {
	row := "(?" + strings.Repeat(",?", columns-1) + ")"
	return insertion{
		one:     head + " VALUES " + row + " " + tail,
		many:    head + " VALUES " + row + strings.Repeat(","+row, rowsAtOnce-1) + " " + tail,
		columns: columns,
	}
}

// insert stores the rows. Columns appends the values of one of them.
func insert[T any](c *conn, in insertion, rows []T, columns func(values, T) values) error {
	args := make(values, 0, min(len(rows), rowsAtOnce)*in.columns)
	for len(rows) > 0 {
		query, n := in.many, rowsAtOnce
		if len(rows) < n {
			query, n = in.one, 1
		}
		args = args[:0]
		for _, row := range rows[:n] {
			args = columns(args, row)
		}
		if err := c.exec(query, args...); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}
