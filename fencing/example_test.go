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
	var db *sql.DB // from sql.Open
	ctx, token := context.Background(), fencing.Token(34)

	guard, err := fencing.NewSQL(fencing.PostgreSQL, "fencing_marks")
	if err != nil {
		log.Fatal(err)
	}
	err = guard.Do(ctx, db, "account:7", token, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, "UPDATE accounts SET balance = balance - 10 WHERE id = 7")
		return err
	})
	if errors.Is(err, fencing.ErrStale) {
		fmt.Println("a later holder has been here")
	}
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
