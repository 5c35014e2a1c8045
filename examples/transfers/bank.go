package main

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/examples/internal/tempdb"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// An account's name is also that of its lock, and of the resource that is fenced.
const (
	checking = "example:account:checking"
	savings  = "example:account:savings"
)

type bank struct {
	db    *sql.DB
	guard *fencing.SQL
}

func openBank(ctx context.Context) (*bank, error) {
	guard, err := fencing.NewSQL(fencing.SQLite, "fencing_marks")
	if err != nil {
		return nil, err
	}
	db, err := tempdb.Open(ctx, guard.DDL(),
		"CREATE TABLE accounts (name TEXT PRIMARY KEY, balance INTEGER NOT NULL)",
		"INSERT INTO accounts VALUES ('"+checking+"', 500), ('"+savings+"', 500)")
	if err != nil {
		return nil, err
	}
	return &bank{db: db, guard: guard}, nil
}

// transfer reads, has the transfer approved, and writes, with no transaction open
// in between. It may list the accounts in any order without a deadlock.
func (b *bank) transfer(ctx context.Context, client *redlock.Client, from, to string, amount int, approve func() error) error {
	accounts := []string{from, to}
	return multilock.Do(ctx, client, accounts, func(ctx context.Context, lock *multilock.Lock) error {
		balances := map[string]int{}
		err := b.eachFenced(ctx, lock, accounts, func(tx *sql.Tx, name string) error {
			var balance int
			err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE name = ?", name).Scan(&balance)
			balances[name] = balance
			return err
		})
		if err != nil {
			return err
		}
		if balances[from] < amount {
			return fmt.Errorf("%s has only %d", from, balances[from])
		}
		if err := approve(); err != nil {
			return err
		}
		balances[from] -= amount
		balances[to] += amount
		return b.eachFenced(ctx, lock, accounts, func(tx *sql.Tx, name string) error {
			_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = ? WHERE name = ?", balances[name], name)
			return err
		})
	}, redlock.WithWait(30*time.Second))
}

// eachFenced calls fn for each account, in one transaction that has checked the tokens of all.
func (b *bank) eachFenced(ctx context.Context, lock *multilock.Lock, accounts []string, fn func(*sql.Tx, string) error) error {
	tx, err := b.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	// A check locks a row, so the database needs one order too.
	for _, name := range slices.Sorted(slices.Values(accounts)) {
		if err := b.guard.Check(ctx, tx, name, lock.Token(name)); err != nil {
			return err
		}
	}
	for _, name := range accounts {
		if err := fn(tx, name); err != nil {
			return err
		}
	}
	return tx.Commit()
}

func (b *bank) statement(ctx context.Context) (string, error) {
	var inChecking, total int
	err := b.db.QueryRowContext(ctx, "SELECT SUM(balance) FILTER (WHERE name = ?), SUM(balance) FROM accounts", checking).
		Scan(&inChecking, &total)
	return fmt.Sprintf("checking %d, savings %d, total %d", inChecking, total-inChecking, total), err
}
