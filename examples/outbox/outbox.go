package main

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite" // the driver
)

type event struct {
	ID   int64
	Text string
}

// outbox is the shop's database. SQLite has one writer, so ids are committed in
// order. Where transactions run side by side, the writers must see to that.
type outbox struct{ db *sql.DB }

func openOutbox(ctx context.Context, path string) (outbox, error) {
	db, err := sql.Open("sqlite", path)
	if err != nil {
		return outbox{}, err
	}
	db.SetMaxOpenConns(1) // the settings belong to the connection
	// With a write-ahead log, a relay that is paused in a read does not block the shop.
	_, err = db.ExecContext(ctx, `PRAGMA busy_timeout = 10000; PRAGMA journal_mode = WAL;
		CREATE TABLE IF NOT EXISTS orders (item TEXT NOT NULL);
		CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, text TEXT NOT NULL)`)
	if err != nil {
		return outbox{}, errors.Join(err, db.Close())
	}
	return outbox{db}, nil
}

// order stores an order together with the event that announces it.
func (o outbox) order(ctx context.Context, item string) error {
	tx, err := o.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after the commit
	if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?)", item); err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, "INSERT INTO outbox (text) VALUES (?)", "ordered "+item); err != nil {
		return err
	}
	return tx.Commit()
}

func (o outbox) after(ctx context.Context, id int64, limit int) (events []event, err error) {
	rows, err := o.db.QueryContext(ctx, "SELECT id, text FROM outbox WHERE id > ? ORDER BY id LIMIT ?", id, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var e event
		if err := rows.Scan(&e.ID, &e.Text); err != nil {
			return nil, err
		}
		events = append(events, e)
	}
	return events, rows.Err()
}
