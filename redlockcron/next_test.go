package redlockcron_test

import (
	"fmt"
	"time"

	"github.com/redfence/redfence/redlockcron"
)

func ExampleNext() {
	after := time.Date(2026, time.March, 1, 0, 0, 0, 0, time.UTC)
	due, err := redlockcron.Next("CRON_TZ=Europe/London 0 18 L * *", after)
	fmt.Println(due, err)

	_, err = redlockcron.Next("CRON_TZ=UTC 0 0 30 2 *", after)
	fmt.Println(err)
	// Output:
	// 2026-03-31 18:00:00 +0100 BST <nil>
	// redlockcron: the schedule "CRON_TZ=UTC 0 0 30 2 *" cannot be used: it is never due
}
