package fencing

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strings"
)

// MySQL and SQLite can end a transaction by themselves, and go on running its
// caller's statements. This file has what the two guards share to prevent that.

// runAndConfirm runs fn, and fails unless the fenced transaction is still open.
func runAndConfirm(ctx context.Context, tx *sql.Tx, fn func(*sql.Tx) error) error {
	if err := fn(tx); err != nil {
		return err
	}
	// The savepoint ends with the transaction. fn may have ignored the error that said so.
	if _, err := tx.ExecContext(ctx, "RELEASE SAVEPOINT "+savepoint); err != nil {
		return fmt.Errorf("fencing: confirm that the transaction is still open: %w", err)
	}
	return nil
}

// explainEarlyEnd adds the likely causes, since the database's own words name only a missing savepoint.
func explainEarlyEnd(err error, causes string) error {
	if err != nil && strings.Contains(err.Error(), savepoint) {
		return fmt.Errorf("fencing: the transaction ended early, as it does on %s: %w", causes, err)
	}
	return err
}

// execAll stops at the first error.
func execAll(ctx context.Context, on Querier, statements ...string) error {
	for _, statement := range statements {
		if _, err := on.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// restoreOrDiscard returns conn to its pool only if all of undo has run.
func restoreOrDiscard(ctx context.Context, conn *sql.Conn, undo []string) {
	if err := execAll(ctx, conn, undo...); err != nil {
		// This error makes database/sql discard the connection.
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	_ = conn.Close()
}
