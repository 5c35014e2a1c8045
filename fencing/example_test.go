package fencing_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/fencing"
)

func ExampleMemory_Do() {
	ctx := context.Background()
	var guard fencing.Memory
	stock := 10

	for _, token := range []fencing.Token{34, 33} {
		err := guard.Do(ctx, "stock", token, func(context.Context) error {
			stock--
			return nil
		})
		if stale, ok := errors.AsType[*fencing.StaleError](err); ok {
			fmt.Println(stale.Token, "was overtaken by", stale.Highest)
		}
	}
	fmt.Println(stock)
	// Output:
	// 33 was overtaken by 34
	// 9
}

func ExampleSQL_Do() {
	ctx, db := context.Background(), openBank()
	defer db.Close()

	guard, err := fencing.NewSQL(fencing.SQLite, "fencing_marks")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.ExecContext(ctx, guard.DDL()); err != nil {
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

func ExampleSQL_Check() {
	ctx, db := context.Background(), openBank()
	defer db.Close()
	guard, err := fencing.NewSQL(fencing.SQLite, "fencing_marks")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.ExecContext(ctx, guard.DDL()); err != nil {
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

func ExampleRedis_Update() {
	server, err := miniredis.Run()
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	defer client.Close()
	ctx, token := context.Background(), fencing.Token(34)

	guard := fencing.NewRedis(client)
	err = guard.Update(ctx, "seat:12A", token, func(passenger string, taken bool) (string, error) {
		if taken {
			return "", fmt.Errorf("the seat is taken by %s", passenger)
		}
		return "booking 881", nil
	})

	fmt.Println(err)
	fmt.Println(guard.Set(ctx, "seat:12A", token-1, "booking 880"))
	// Output:
	// <nil>
	// fencing: stale token 33: "seat:12A" has seen 34
}

func ExampleMiddleware() {
	ship := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusAccepted) })

	var guard fencing.Memory
	byOrder := fencing.Middleware(&guard, func(r *http.Request) string { return r.PathValue("id") })
	mux := http.NewServeMux()
	mux.Handle("POST /orders/{id}/ship", byOrder(ship))

	server := httptest.NewServer(mux)
	defer server.Close()
	for _, token := range []fencing.Token{34, 33} {
		req, err := http.NewRequest(http.MethodPost, server.URL+"/orders/7/ship", nil)
		if err != nil {
			log.Fatal(err)
		}
		resp, err := fencing.Send(http.DefaultClient, req, token)
		if err != nil {
			fmt.Println(err)
			continue
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	// Output:
	// 202 Accepted
	// fencing: stale token 33: "/orders/7/ship" has seen 34
}
