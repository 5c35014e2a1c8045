package guards_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/redfence/redfence/fencing"
)

func Example_do() {
	ctx, db := context.Background(), openBank()
	defer db.Close()

	guard, err := fencing.NewSQL(fencing.SQLite, "fencing_marks")
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.CreateTable(ctx, db); err != nil {
		log.Fatal(err)
	}
	withdraw := func(token fencing.Token, amount int) error {
		return guard.Do(ctx, db, "account:7", token, func(tx *sql.Tx) error {
			var balance int
			if err := tx.QueryRowContext(ctx, "SELECT balance FROM accounts WHERE id = 7").Scan(&balance); err != nil {
				return err
			}
			_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = ? WHERE id = 7", balance-amount)
			return err
		})
	}

	fmt.Println(withdraw(34, 10))
	fmt.Println(withdraw(33, 10))
	// Output:
	// <nil>
	// fencing: stale token 33: "account:7" has seen 34
}

func Example_check() {
	ctx, db := context.Background(), openBank()
	defer db.Close()
	guard, err := fencing.NewSQL(fencing.SQLite, "fencing_marks")
	if err != nil {
		log.Fatal(err)
	}
	if err := guard.CreateTable(ctx, db); err != nil {
		log.Fatal(err)
	}

	closeAccount := func(token fencing.Token) error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }()
		if err := guard.Check(ctx, tx, "account:7", token); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, "DELETE FROM accounts WHERE id = 7"); err != nil {
			return err
		}
		return tx.Commit()
	}

	fmt.Println(closeAccount(34))
	// Output: <nil>
}

func openBank() *sql.DB {
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	if _, err := db.Exec("CREATE TABLE accounts (id, balance); INSERT INTO accounts VALUES (7, 100)"); err != nil {
		log.Fatal(err)
	}
	return db
}
