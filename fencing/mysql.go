package fencing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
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
		isolation: sql.LevelReadCommitted,
		raise:     mysqlTable(table).raise,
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

// doMySQL is [SQL.Do] where a transaction can end unasked, which frees the
// mark's row while the work goes on. Two settings of the session keep that work
// from being committed, and neither changes the transaction that is open.
//
// TRUNCATE and DDL commit the transaction. The session's later transactions are
// read-only, so the server refuses whatever would write after it, the TRUNCATE
// itself included.
//
// A deadlock rolls the transaction back, and so does a lock wait timeout under
// innodb_rollback_on_timeout. The next one then stays writable. With autocommit
// off it also stays open, until Do finds its savepoint gone and rolls it back.
func (s *SQL) doMySQL(ctx context.Context, db *sql.DB, resource string, token Token, fn func(*sql.Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("fencing: begin: %w", err)
	}
	session := mysqlSession{conn: conn}
	defer session.close(ctx)
	err = s.do(ctx, conn, resource, token, func(tx *sql.Tx) error {
		if err := session.restrict(ctx, tx); err != nil {
			return fmt.Errorf("fencing: forbid writes after the transaction: %w", err)
		}
		return runAndConfirm(ctx, tx, fn)
	})
	session.committed = err == nil
	return explainEarlyEnd(err, "TRUNCATE, DDL, a deadlock or a lock wait timeout")
}

// mysqlSession is a connection whose settings one Do changes and puts back.
type mysqlSession struct {
	conn *sql.Conn
	// undo has the statements that put back what has been changed.
	undo      []string
	committed bool
}

// restrict makes the session's later transactions read-only, and turns autocommit off. It runs
// after the check, which has written, so the session cannot have been read-only before.
func (s *mysqlSession) restrict(ctx context.Context, tx *sql.Tx) error {
	autocommit, err := queryNumber[int64](ctx, tx, "SELECT @@SESSION.autocommit + 0")
	if err != nil {
		return err
	}
	s.undo = append(s.undo, "SET SESSION TRANSACTION READ WRITE")
	if autocommit != 0 {
		s.undo = append(s.undo, "SET SESSION autocommit = 1")
	}
	return execAll(ctx, tx, "SET SESSION TRANSACTION READ ONLY", "SET SESSION autocommit = 0")
}

// close puts the settings back and returns the connection to the pool, or discards it if that fails.
func (s *mysqlSession) close(ctx context.Context) {
	if len(s.undo) > 0 && !s.committed {
		// Turning autocommit on commits what is open, and the rollback of Do may have failed.
		s.undo = slices.Insert(s.undo, 0, "ROLLBACK AND NO CHAIN")
	}
	restoreOrDiscard(ctx, s.conn, s.undo)
}
