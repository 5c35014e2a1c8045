package main

import (
	"context"
	"database/sql"
	"errors"

	_ "modernc.org/sqlite" // the driver
)

// partitions is the most relays that can work at once. A customer's events all go to one, and so stay in order.
const partitions = 6

func partitionOf(customer int) int { return customer % partitions }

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
		CREATE TABLE IF NOT EXISTS orders (customer INTEGER NOT NULL, item TEXT NOT NULL);
		CREATE TABLE IF NOT EXISTS outbox (id INTEGER PRIMARY KEY AUTOINCREMENT, part INTEGER NOT NULL, text TEXT NOT NULL)`)
	if err != nil {
		return outbox{}, errors.Join(err, db.Close())
	}
	return outbox{db}, nil
}

// order stores an order together with the event that announces it.
func (o outbox) order(ctx context.Context, customer int, item string) error {
	tx, err := o.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after the commit
	if _, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?, ?)", customer, item); err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO outbox (part, text) VALUES (?, ?)", partitionOf(customer), "ordered "+item)
	if err != nil {
		return err
	}
	return tx.Commit()
}

func (o outbox) after(ctx context.Context, partition int, id int64, limit int) (events []event, err error) {
	rows, err := o.db.QueryContext(ctx,
		"SELECT id, text FROM outbox WHERE part = ? AND id > ? ORDER BY id LIMIT ?", partition, id, limit)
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
