package redlocktest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/redfence/redfence/redlock"
	"github.com/redfence/redfence/redlocktest"
)

func Example() {
	ctx := context.Background()
	group := redlocktest.Start(3) // in a test: redlocktest.New(t, 3)
	defer group.Close()

	group.Masters[0].Kill()
	_, err := group.Client.Acquire(ctx, "report")
	fmt.Println("two masters of three:", err)

	group.Masters[1].Kill()
	_, err = group.Client.TryAcquire(ctx, "invoice")
	fmt.Println("one master is no quorum:", errors.Is(err, redlock.ErrNoQuorum))
	// Output:
	// two masters of three: <nil>
	// one master is no quorum: true
}

func TestLockSurvivesACrash(t *testing.T) {
	group := redlocktest.New(t, 3)
	if _, err := group.Client.Acquire(t.Context(), "report"); err != nil {
		t.Fatal(err)
	}
	group.Masters[0].Kill()

	_, err := group.NewClient().TryAcquire(t.Context(), "report")
	if !errors.Is(err, redlock.ErrHeld) {
		t.Fatalf("a second instance got %v, want ErrHeld", err)
	}
}
