package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/redfence/redfence/examples/internal/tempdb"
	"github.com/redfence/redfence/fencing"
)

// item names the lock, and the resource that its tokens fence.
const item = "example:stock:lamp"

var errSoldOut = errors.New("sold out")

type shop struct {
	db    *sql.DB
	guard *fencing.SQL
}

func openShop(ctx context.Context, units int) (*shop, error) {
	guard, err := fencing.NewSQL(fencing.SQLite, "fencing_marks")
	if err != nil {
		return nil, err
	}
	db, err := tempdb.Open(ctx, guard.DDL(),
		"CREATE TABLE orders (token INTEGER NOT NULL)",
		"CREATE TABLE stock (units INTEGER NOT NULL)",
		fmt.Sprintf("INSERT INTO stock VALUES (%d)", units))
	if err != nil {
		return nil, err
	}
	return &shop{db: db, guard: guard}, nil
}

// sell takes one unit, under the item's lock. No transaction stays open while
// the payment is authorized, so it is the lock that keeps other buyers out, and
// the guard that stops this one if it has lost the lock meanwhile.
func (s *shop) sell(ctx context.Context, token fencing.Token, authorize func() error) error {
	var units int
	err := s.guard.Do(ctx, s.db, item, token, func(tx *sql.Tx) error {
		return tx.QueryRowContext(ctx, "SELECT units FROM stock").Scan(&units)
	})
	if err != nil {
		return err
	}
	if units == 0 {
		return errSoldOut
	}
	if err := authorize(); err != nil {
		return err
	}
	return s.guard.Do(ctx, s.db, item, token, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, "UPDATE stock SET units = ?", units-1); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, "INSERT INTO orders VALUES (?)", token)
		return err
	})
}

func (s *shop) count(ctx context.Context) (sold, left int, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT (SELECT COUNT(*) FROM orders), units FROM stock").Scan(&sold, &left)
	return sold, left, err
}
