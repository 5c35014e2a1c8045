package fencing

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
)

// tableName allows only lower case, since databases disagree on what a capital means.
var tableName = regexp.MustCompile(`^([a-z_][a-z0-9_]{0,62}\.)?[a-z_][a-z0-9_]{0,62}$`)

// savepoint parts the check from the work.
const savepoint = "fencing_checked"

// SQL guards data in a SQL database. It keeps the marks in a table of that
// database, one row for each resource. It is safe for concurrent use.
type SQL struct {
	dialect Dialect
	table   string
	marks   markTable
}

// NewSQL returns a guard that keeps its marks in table, which [SQL.CreateTable] creates.
// The name is "table" or "schema.table"; each part is up to 63 lower-case
// letters, digits and underscores, and does not start with a digit.
func NewSQL(dialect Dialect, table string) (*SQL, error) {
	if !tableName.MatchString(table) {
		return nil, fmt.Errorf("fencing: invalid table name %.140q: want table or schema.table, each up to 63 of a-z, 0-9 and _, not starting with a digit", table)
	}
	switch dialect {
	case PostgreSQL:
		return &SQL{dialect, table, postgresMarks(table)}, nil
	case MySQL:
		return &SQL{dialect, table, mysqlMarks(table)}, nil
	case SQLite:
		return &SQL{dialect, table, sqliteMarks(table)}, nil
	}
	return nil, fmt.Errorf("fencing: unknown SQL dialect %q: want %q, %q or %q", dialect, PostgreSQL, MySQL, SQLite)
}

// DDL returns the statement that creates the table of marks if it is missing,
// for a migration. At start-up, use [SQL.CreateTable].
func (s *SQL) DDL() string { return s.marks.ddl }

// CreateTable creates the table of marks if it is missing. Any number of
// processes may call it at once. If the table is there, in any schema of
// PostgreSQL's search path, the caller needs no right to create one.
func (s *SQL) CreateTable(ctx context.Context, db *sql.DB) error {
	err := s.createIfMissing(ctx, db)
	if err != nil {
		// PostgreSQL fails the losers of a race despite IF NOT EXISTS, but
		// only once the winner has committed, so a second try finds the table.
		err = s.createIfMissing(ctx, db)
	}
	if err != nil {
		return fmt.Errorf("fencing: create table %s: %w", s.table, err)
	}
	return nil
}

func (s *SQL) createIfMissing(ctx context.Context, db *sql.DB) error {
	found, err := s.marks.exists(ctx, db)
	if err != nil || found {
		return err
	}
	_, err = db.ExecContext(ctx, s.marks.ddl)
	return err
}

// Check is for a caller that must own the transaction; others use [SQL.Do]. It
// raises the resource's mark to token and holds off every other Check of the resource
// until tx ends, or it returns a [*StaleError]. After any error, roll tx back.
//
// Call it first, before the transaction reads: what was read earlier may be out
// of date. If an earlier read has fixed a snapshot that misses another fenced
// transaction, Check fails, with [ErrOldSnapshot] on MySQL and with the
// database's own error elsewhere; run the transaction again.
//
// The mark is part of tx, and a rollback lowers it again. MySQL and SQLite
// can end tx by themselves, and with it the fence, and then commit each later
// statement alone. Stop at the first error, and on MySQL run no TRUNCATE, DDL
// or procedure that commits; only [SQL.Do] guards against these.
func (s *SQL) Check(ctx context.Context, tx *sql.Tx, resource string, token Token) error {
	return s.CheckTx(ctx, tx, resource, token)
}

func check(resource string, token Token, raise func() (highest Token, err error)) error {
	if err := validate(resource, token); err != nil {
		return err
	}
	highest, err := raise()
	if err != nil {
		return fmt.Errorf("fencing: check %q: %w", resource, err)
	}
	return judge(resource, token, highest)
}

// Do runs fn in a fenced transaction and commits it, or returns a [*StaleError]
// without running fn. Transactions on one resource run one at a time, and each
// sees all that the earlier ones wrote. fn must not commit or roll back.
//
// If fn returns an error, its work is undone but the mark stays raised. If fn
// panics or ctx ends, both are undone. If MySQL reports that it could not undo
// a write, as to a MyISAM table, the error says so.
//
// On PostgreSQL and MySQL the isolation level is READ COMMITTED, whatever the
// server's default. For another level, begin the transaction and call [SQL.Check].
//
// On MySQL the transaction is an XA one, in which the server refuses whatever
// would commit early: TRUNCATE, DDL, or a procedure with a transaction of its own.
//
// If the database rolls the transaction back, as after a deadlock, Do fails and
// keeps none of the rows that fn writes afterwards. fn should still return the
// error, since SQLite's DDL and virtual tables are not fenced after such a rollback.
func (s *SQL) Do(ctx context.Context, db *sql.DB, resource string, token Token, fn func(*sql.Tx) error) error {
	if err := validate(resource, token); err != nil {
		return err
	}
	switch s.dialect {
	case MySQL:
		return s.doMySQL(ctx, db, resource, token, fn)
	case SQLite:
		return s.doSQLite(ctx, db, resource, token, fn)
	default:
		// PostgreSQL refuses every statement of a failed transaction, and its commit.
		return s.do(ctx, db, resource, token, fn)
	}
}

// beginner is a pool or one of its connections.
type beginner interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}

func (s *SQL) do(ctx context.Context, db beginner, resource string, token Token, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: s.marks.isolation})
	if err != nil {
		return fmt.Errorf("fencing: begin: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	return s.fence(ctx, tx, resource, token, fn, tx.Commit)
}

// fence checks the token and runs fn in tx, which it commits unless the check or the undoing of fn fails.
func (s *SQL) fence(
	ctx context.Context, tx *sql.Tx, resource string, token Token, fn func(*sql.Tx) error, commit func() error,
) error {
	if err := s.Check(ctx, tx, resource, token); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "SAVEPOINT "+savepoint); err != nil {
		return fmt.Errorf("fencing: savepoint: %w", err)
	}
	if err := fn(tx); err != nil {
		if markErr := commitMarkAlone(ctx, tx, commit); markErr != nil {
			return errors.Join(err, fmt.Errorf("fencing: undo the work and keep the mark: %w", markErr))
		}
		return err
	}
	err := commit()
	if err == nil {
		return nil
	}
	if errors.Is(err, sql.ErrTxDone) && ctx.Err() != nil {
		err = ctx.Err() // database/sql has rolled back, and does not say why
	}
	return fmt.Errorf("fencing: commit: %w", err)
}

// commitMarkAlone keeps older holders out after a failure: the caller has read
// the resource, and may act on what it saw.
func commitMarkAlone(ctx context.Context, tx *sql.Tx, commit func() error) error {
	if _, err := tx.ExecContext(ctx, "ROLLBACK TO SAVEPOINT "+savepoint); err != nil {
		return err
	}
	return commit()
}
