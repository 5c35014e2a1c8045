package fencing

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	mysqlReadCommitted = "SET TRANSACTION ISOLATION LEVEL READ COMMITTED"
	// mysqlRollback does the same whatever the session's completion_type.
	mysqlRollback = "ROLLBACK AND NO CHAIN NO RELEASE"
	// mysqlIncompleteRollback is the code of the only sign that a rollback has left writes behind, a warning.
	mysqlIncompleteRollback = 1196
	// mysqlRollbackTime limits a rollback, which outlasts the caller's context.
	mysqlRollbackTime = time.Second
)

var errIncompleteRollback = errors.New(
	"fencing: the rollback was incomplete: writes to a table without transactions, such as a MyISAM one, stay")

// doMySQL is [SQL.Do] where a transaction can end unasked, which frees the
// mark's row while the work goes on. P3 needs none of that work to be committed.
//
// TRUNCATE, DDL and a procedure's START TRANSACTION commit an ordinary transaction.
// In an XA transaction the server refuses them all. Some servers have no XA, such
// as a Galera cluster, so the session's later transactions are also read-only.
//
// A deadlock rolls the transaction back, and so does a lock wait timeout under
// innodb_rollback_on_timeout. The next one then stays writable. With autocommit
// off it also stays open, until Do finds its savepoint gone and rolls it back.
func (s *SQL) doMySQL(
	ctx context.Context, db *sql.DB, resource string, token Token, fn func(*sql.Tx) error,
) (err error) {
	conn, err := db.Conn(ctx)
	if err != nil {
		return fmt.Errorf("fencing: begin: %w", err)
	}
	session := mysqlSession{conn: conn}
	rollBack := sync.OnceFunc(func() { session.rollBack(ctx) })
	defer func() {
		if !session.committed {
			rollBack()
		}
		session.close(ctx)
		if session.keptWrites {
			err = errors.Join(err, errIncompleteRollback)
		}
	}()
	if err := session.begin(ctx); err != nil {
		return fmt.Errorf("fencing: begin: %w", err)
	}
	// The end of ctx frees the mark's row even if fn is stuck. database/sql cannot roll XA back.
	stopWatching := context.AfterFunc(ctx, rollBack)
	defer stopWatching()

	work := func(tx *sql.Tx) error {
		if err := session.restrict(ctx); err != nil {
			return fmt.Errorf("fencing: forbid writes after the transaction: %w", err)
		}
		err := runAndConfirm(ctx, tx, fn)
		session.workFailed = err != nil
		return err
	}
	commit := func() error {
		if !stopWatching() {
			return ctx.Err()
		}
		return session.commit(context.WithoutCancel(ctx)) // the caller needs to learn the outcome
	}
	err = s.fence(ctx, session.tx, resource, token, work, commit)
	return explainEarlyEnd(err, "a deadlock, a lock wait timeout, or TRUNCATE or DDL on a server without XA")
}

// mysqlSession is a connection that one Do runs its transaction on, and then puts back as it was.
type mysqlSession struct {
	conn *sql.Conn
	tx   *sql.Tx
	// xid is the quoted name of the XA transaction, or empty for an ordinary one.
	xid string
	// undo has the statements that put back the settings which have been changed.
	undo []string

	workFailed, committed bool
	// keptWrites says that a rollback could not undo everything.
	keptWrites bool
}

// begin opens the transaction. Only a driver can make a [sql.Tx], and it starts an
// ordinary transaction for it, so begin ends that one and starts its own under the same handle.
func (s *mysqlSession) begin(ctx context.Context) (err error) {
	// ctx can cut this call short, but does not end the handle later: that is left to rollBack.
	handleCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, cancel)
	s.tx, err = s.conn.BeginTx(handleCtx, nil)
	if !stop() || err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	if err := execAll(ctx, s.tx, mysqlRollback); err != nil {
		return err
	}
	if s.beginXA(ctx) == nil {
		return nil
	}
	// Servers refuse XA in many words. If it was the connection that failed, this fails too.
	return execAll(ctx, s.tx, mysqlReadCommitted, "START TRANSACTION")
}

func (s *mysqlSession) beginXA(ctx context.Context) error {
	// MySQL has this setting since 8.0.29, and allows XA no temporary table while it is on.
	// Older servers and MariaDB skip the comment.
	detaches, err := queryNumber[int64](ctx, s.tx, "SELECT 0 /*!80029 + @@SESSION.xa_detach_on_prepare */")
	if err != nil {
		return err
	}
	if detaches != 0 {
		s.undo = append(s.undo, "SET SESSION xa_detach_on_prepare = ON")
		if err := execAll(ctx, s.tx, "SET SESSION xa_detach_on_prepare = OFF"); err != nil {
			return err
		}
	}
	xid := "'fencing-" + rand.Text() + "'"
	if err := execAll(ctx, s.tx, mysqlReadCommitted, "XA START "+xid); err != nil {
		return err
	}
	s.xid = xid
	return nil
}

// restrict makes the session's later transactions read-only, and turns autocommit off. It runs
// after the check, which has written, so the session cannot have been read-only before.
func (s *mysqlSession) restrict(ctx context.Context) error {
	autocommit, err := queryNumber[int64](ctx, s.tx, "SELECT @@SESSION.autocommit + 0")
	if err != nil {
		return err
	}
	s.undo = append(s.undo, "SET SESSION TRANSACTION READ WRITE")
	if autocommit != 0 {
		s.undo = append(s.undo, "SET SESSION autocommit = 1")
	}
	return execAll(ctx, s.tx, "SET SESSION TRANSACTION READ ONLY", "SET SESSION autocommit = 0")
}

// commit takes one phase, so no crash can leave a prepared transaction that keeps the mark's row.
func (s *mysqlSession) commit(ctx context.Context) (err error) {
	if s.workFailed {
		s.noteKeptWrites(ctx) // the last statement was the rollback to the savepoint
	}
	if s.xid == "" {
		err = s.tx.Commit()
	} else {
		err = execAll(ctx, s.tx, "XA END "+s.xid, "XA COMMIT "+s.xid+" ONE PHASE")
	}
	s.committed = err == nil
	return err
}

// noteKeptWrites reads the warnings of the rollback that has just run.
func (s *mysqlSession) noteKeptWrites(ctx context.Context) {
	rows, err := s.conn.QueryContext(ctx, "SHOW WARNINGS")
	if err != nil {
		return // Do is failing already
	}
	defer rows.Close()
	for rows.Next() {
		var level, message string
		var code int
		if rows.Scan(&level, &code, &message) == nil && code == mysqlIncompleteRollback {
			s.keptWrites = true
		}
	}
	_ = rows.Err() // as above
}

// rollBack undoes what is open. It ends the handle first, so that no statement of the work can follow.
func (s *mysqlSession) rollBack(ctx context.Context) {
	if s.tx == nil {
		return
	}
	_ = s.tx.Rollback() // the server refuses this for an XA transaction
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), mysqlRollbackTime)
	defer cancel()
	if s.xid != "" {
		// XA END fails after a deadlock, and XA ROLLBACK is due all the same.
		_ = execAll(ctx, s.conn, "XA END "+s.xid)
		_ = execAll(ctx, s.conn, "XA ROLLBACK "+s.xid)
	}
	s.noteKeptWrites(ctx)
}

// close puts the settings back and returns the connection to the pool, or discards it if that fails.
func (s *mysqlSession) close(ctx context.Context) {
	if s.committed {
		_ = s.tx.Rollback() // an XA commit leaves the handle open
	} else {
		// Turning autocommit on commits what is open, and rollBack may have failed.
		s.undo = slices.Insert(s.undo, 0, mysqlRollback)
	}
	restoreOrDiscard(ctx, s.conn, s.undo)
}
