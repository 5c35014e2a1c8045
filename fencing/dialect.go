package fencing

import (
	"cmp"
	"context"
	"database/sql"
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

// markTable is the table of marks in one dialect. Resource names are binary
// everywhere: a collation could merge two of them, and text refuses some bytes.
type markTable struct {
	ddl string
	// exists reports whether the name leads to a table, as it would in a check. It needs no right to create one.
	exists func(context.Context, Querier) (bool, error)
	// isolation lets each read see what was committed before the row was locked.
	isolation sql.IsolationLevel
	raise     raiseFunc
}

// raiseFunc locks the resource's row until tx ends, creating it if need be,
// raises its mark to token unless it is higher, and returns the mark.
type raiseFunc func(ctx context.Context, tx Querier, resource []byte, token Token) (Token, error)

// quote lets a table have a reserved word for its name.
func quote(table, mark string) string {
	return mark + strings.ReplaceAll(table, ".", mark+"."+mark) + mark
}

// readable finds a table by reading from it. Drivers share no error for a missing table, so
// any error counts as one. If the cause is another, the attempt to create the table reports it.
func readable(quotedTable string) func(context.Context, Querier) (bool, error) {
	return func(ctx context.Context, db Querier) (bool, error) {
		_, err := queryNumber[int64](ctx, db, "SELECT COUNT(*) FROM "+quotedTable+" WHERE 1 = 0")
		return err == nil, nil
	}
}

func sqliteMarks(table string) markTable {
	table = quote(table, `"`)
	return markTable{
		ddl: "CREATE TABLE IF NOT EXISTS " + table + ` (
  resource BLOB PRIMARY KEY,
  token    INTEGER NOT NULL
) WITHOUT ROWID`,
		exists: readable(table),
		raise: upsert("INSERT INTO " + table + ` (resource, token) VALUES (?, ?)
			ON CONFLICT (resource) DO UPDATE SET token = max(token, excluded.token) RETURNING token`),
	}
}

// upsert raises the mark with one statement. It writes the row even for an equal
// token, which makes PostgreSQL refuse a transaction with an older snapshot, and
// makes a deferred SQLite transaction take the write lock before it reads.
func upsert(query string) raiseFunc {
	return func(ctx context.Context, tx Querier, resource []byte, token Token) (Token, error) {
		return queryNumber[Token](ctx, tx, query, resource, int64(token))
	}
}

// queryNumber avoids QueryRowContext: when GORM cannot prepare a statement, it
// drops the error and returns a Row that panics.
func queryNumber[N ~int64](ctx context.Context, tx Querier, query string, args ...any) (n N, err error) {
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	if !rows.Next() {
		return 0, cmp.Or(rows.Err(), sql.ErrNoRows)
	}
	if err := rows.Scan(&n); err != nil {
		return 0, err
	}
	return n, rows.Close()
}
