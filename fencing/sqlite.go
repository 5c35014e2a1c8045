package fencing

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
)

// latch is a temporary table. While it has a row, its connection may change no row of the database.
const latch = "fencing_latch"

// doSQLite is [SQL.Do] where a transaction can end unasked: ON CONFLICT ROLLBACK,
// RAISE(ROLLBACK), an interrupt and a full disk roll it back, and each later
// statement then commits alone.
//
// SQLite has no setting that applies only after the transaction. So temporary
// triggers, which no other connection sees, refuse every write while the latch has
// a row. The transaction deletes that row, and whatever rolls it back restores it.
func (s *SQL) doSQLite(ctx context.Context, db *sql.DB, resource string, token Token, fn func(*sql.Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("fencing: begin: %w", err)
	}
	session := sqliteSession{conn: conn}
	// The cleaning outlasts ctx, since to discard a connection is to lose a database that is in memory.
	defer session.close(context.WithoutCancel(ctx))
	if err := session.restrict(ctx, s.table); err != nil {
		return fmt.Errorf("fencing: forbid writes after the transaction: %w", err)
	}
	err = s.do(ctx, conn, resource, token, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "DELETE FROM temp."+latch); err != nil {
			return fmt.Errorf("fencing: allow writes in the transaction: %w", err)
		}
		return runAndConfirm(ctx, tx, fn)
	})
	return explainEarlyEnd(err, "ON CONFLICT ROLLBACK, an interrupt or a full disk")
}

// sqliteSession is a connection that has the latch and its triggers for one Do.
type sqliteSession struct {
	conn *sql.Conn
	// undo has the statements that drop what may have been created.
	undo []string
}

// restrict creates the latch and the triggers. It leaves out the table of marks, which the
// check writes while the latch still has its row.
func (s *sqliteSession) restrict(ctx context.Context, marks string) error {
	tables, err := s.tables(ctx, `SELECT schema, name FROM pragma_table_list WHERE type = 'table' AND schema <> 'temp'`)
	if err != nil {
		// That list is new in SQLite 3.37. A virtual table has no root page, and can have no trigger.
		tables, err = s.tables(ctx, `SELECT 'main', name FROM sqlite_master WHERE type = 'table' AND rootpage > 0`)
	}
	if err != nil {
		return err
	}
	create := []string{"CREATE TEMP TABLE " + latch + " AS SELECT 1 AS closed"}
	for i, table := range tables {
		if strings.HasPrefix(table.name, "sqlite_") || strings.EqualFold(table.name, marks) || strings.EqualFold(table.schema+"."+table.name, marks) {
			continue
		}
		for _, change := range []string{"INSERT", "UPDATE", "DELETE"} {
			trigger := fmt.Sprintf("%s_%d_%s", latch, i, change)
			s.undo = append(s.undo, "DROP TRIGGER IF EXISTS temp."+trigger)
			create = append(create, "CREATE TEMP TRIGGER "+trigger+" BEFORE "+change+" ON "+table.quoted()+
				" BEGIN SELECT RAISE(ABORT, 'fencing: the transaction has been rolled back') FROM "+latch+"; END")
		}
	}
	s.undo = append(s.undo, "DROP TABLE IF EXISTS temp."+latch)
	return execAll(ctx, s.conn, create...)
}

type sqliteTable struct{ schema, name string }

func (t sqliteTable) quoted() string {
	escape := func(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }
	return escape(t.schema) + "." + escape(t.name)
}

func (s *sqliteSession) tables(ctx context.Context, query string) (tables []sqliteTable, err error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var table sqliteTable
		if err := rows.Scan(&table.schema, &table.name); err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	return tables, rows.Err()
}

// close drops the latch and its triggers and returns the connection to the pool, or discards it if that fails.
func (s *sqliteSession) close(ctx context.Context) {
	// When a context ends, database/sql rolls back in the background. If that
	// came after the drops, it would bring the triggers back.
	_, _ = s.conn.ExecContext(ctx, "ROLLBACK") // it fails if nothing is open, as is usual
	restoreOrDiscard(ctx, s.conn, s.undo)
}
