package fencing

import (
	"context"
	"database/sql"
	"errors"
	"strings"
)

// Dialect names the database behind a [SQL] guard.
type Dialect string

// The supported databases.
const (
	PostgreSQL Dialect = "postgresql"
	MySQL      Dialect = "mysql"  // and MariaDB
	SQLite     Dialect = "sqlite" // 3.35 or later
)

// ErrOldSnapshot reports that a MySQL transaction would read the resource as it
// was before another fenced transaction. The token is not at fault: roll back
// and run the transaction again.
var ErrOldSnapshot = errors.New("the transaction's snapshot is out of date: check the token before the first read, or use READ COMMITTED")

// markTable is the table of marks in one dialect. Resource names are binary
// everywhere: a collation could merge two of them, and text refuses some bytes.
type markTable struct {
	ddl string
	// isolation lets each read see what was committed before the row was locked.
	isolation sql.IsolationLevel
	raise     raiseFunc
}

// raiseFunc locks the resource's row until tx ends, creating it if need be,
// raises its mark to token unless it is higher, and returns the mark.
type raiseFunc func(ctx context.Context, tx *sql.Tx, resource []byte, token Token) (Token, error)

// quote lets a table have a reserved word for its name.
func quote(table, mark string) string {
	return mark + strings.ReplaceAll(table, ".", mark+"."+mark) + mark
}

func postgresMarks(table string) markTable {
	table = quote(table, `"`)
	return markTable{
		ddl: "CREATE TABLE IF NOT EXISTS " + table + ` (
  resource BYTEA PRIMARY KEY,
  token    BIGINT NOT NULL
)`,
		isolation: sql.LevelReadCommitted,
		raise: upsert("INSERT INTO " + table + ` AS mark (resource, token) VALUES ($1, $2)
			ON CONFLICT (resource) DO UPDATE SET token = GREATEST(mark.token, excluded.token) RETURNING token`),
	}
}

func sqliteMarks(table string) markTable {
	table = quote(table, `"`)
	return markTable{
		ddl: "CREATE TABLE IF NOT EXISTS " + table + ` (
  resource BLOB PRIMARY KEY,
  token    INTEGER NOT NULL
) WITHOUT ROWID`,
		raise: upsert("INSERT INTO " + table + ` (resource, token) VALUES (?, ?)
			ON CONFLICT (resource) DO UPDATE SET token = max(token, excluded.token) RETURNING token`),
	}
}

// upsert raises the mark with one statement. It writes the row even for an equal
// token, which makes PostgreSQL refuse a transaction with an older snapshot, and
// makes a deferred SQLite transaction take the write lock before it reads.
func upsert(query string) raiseFunc {
	return func(ctx context.Context, tx *sql.Tx, resource []byte, token Token) (highest Token, err error) {
		err = tx.QueryRowContext(ctx, query, resource, int64(token)).Scan(&highest)
		return highest, err
	}
}

func mysqlMarks(table string) markTable {
	table = quote(table, "`")
	return markTable{
		ddl: "CREATE TABLE IF NOT EXISTS " + table + ` (
  resource VARBINARY(1024) PRIMARY KEY,
  token    BIGINT NOT NULL,
  version  BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
		isolation: sql.LevelReadCommitted,
		raise:     mysqlTable(table).raise,
	}
}

type mysqlTable string

// raise also refuses an old snapshot, which MySQL does not do itself: under
// REPEATABLE READ it writes to the newest row while plain reads see the
// snapshot's. So every pass counts in version, and the update goes through only
// if a plain read saw the newest count.
func (t mysqlTable) raise(ctx context.Context, tx *sql.Tx, resource []byte, token Token) (Token, error) {
	table := string(t)
	// This must not change a row that exists: a transaction always sees its own
	// changes, so the plain read would no longer show the snapshot.
	_, err := tx.ExecContext(ctx, "INSERT INTO "+table+" (resource, token, version) VALUES (?, ?, 0) ON DUPLICATE KEY UPDATE token = token", resource, int64(token))
	if err != nil {
		return 0, err
	}
	seen := int64(-1) // no row has this version
	err = tx.QueryRowContext(ctx, "SELECT version FROM "+table+" WHERE resource = ?", resource).Scan(&seen)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, err
	}
	result, err := tx.ExecContext(ctx, "UPDATE "+table+" SET token = ?, version = version + 1 WHERE resource = ? AND version = ? AND token <= ?", int64(token), resource, seen, int64(token))
	if err != nil {
		return 0, err
	}
	// A row that matches also changes, so clientFoundRows makes no difference.
	if updated, err := result.RowsAffected(); err != nil || updated == 1 {
		return token, err
	}
	return t.whyRefused(ctx, tx, resource, token)
}

func (t mysqlTable) whyRefused(ctx context.Context, tx *sql.Tx, resource []byte, token Token) (highest Token, err error) {
	err = tx.QueryRowContext(ctx, "SELECT token FROM "+string(t)+" WHERE resource = ? FOR UPDATE", resource).Scan(&highest)
	if err == nil && highest <= token {
		return 0, ErrOldSnapshot
	}
	return highest, err
}
