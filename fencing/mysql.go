package fencing

import (
	"context"
	"database/sql"
	"errors"
)

// ErrOldSnapshot reports that a MySQL transaction would read the resource as it
// was before another fenced transaction. The token is not at fault: roll back
// and run the transaction again.
var ErrOldSnapshot = errors.New("the transaction's snapshot is out of date: check the token before the first read, or use READ COMMITTED")

func mysqlMarks(table string) markTable {
	table = quote(table, "`")
	return markTable{
		ddl: "CREATE TABLE IF NOT EXISTS " + table + ` (
  resource VARBINARY(1024) PRIMARY KEY,
  token    BIGINT NOT NULL,
  version  BIGINT NOT NULL
) ENGINE=InnoDB ROW_FORMAT=DYNAMIC`,
		exists: readable(table),
		raise:  mysqlTable(table).raise,
	}
}

type mysqlTable string

// raise also refuses an old snapshot, which MySQL does not do itself: under
// REPEATABLE READ it writes to the newest row while plain reads see the
// snapshot's. So every pass counts in version, and the update goes through only
// if a plain read saw the newest count.
func (t mysqlTable) raise(ctx context.Context, tx Querier, resource []byte, token Token) (Token, error) {
	table := string(t)
	// This must not change a row that exists: a transaction always sees its own
	// changes, so the plain read would no longer show the snapshot.
	_, err := tx.ExecContext(ctx, "INSERT INTO "+table+" (resource, token, version) VALUES (?, ?, 0) ON DUPLICATE KEY UPDATE token = token", resource, int64(token))
	if err != nil {
		return 0, err
	}
	seen, err := queryNumber[int64](ctx, tx, "SELECT version FROM "+table+" WHERE resource = ?", resource)
	if errors.Is(err, sql.ErrNoRows) {
		seen = -1 // no row has this version
	} else if err != nil {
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

func (t mysqlTable) whyRefused(ctx context.Context, tx Querier, resource []byte, token Token) (Token, error) {
	highest, err := queryNumber[Token](ctx, tx, "SELECT token FROM "+string(t)+" WHERE resource = ? FOR UPDATE", resource)
	if err == nil && highest <= token {
		return 0, ErrOldSnapshot
	}
	return highest, err
}
