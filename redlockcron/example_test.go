package redlockcron_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlockcron"
	"github.com/redfence/redfence/redlocktest"
)

func ExampleRun() {
	group := redlocktest.Start(1)
	defer group.Close()
	client := group.Client
	sendDigest := func(context.Context, time.Time, fencing.Token) error { return nil }
	ctx, stop := context.WithCancel(context.Background())
	stop() // a service does this when it shuts down

	err := redlockcron.Run(ctx, client, "digest", "CRON_TZ=Europe/London 0 6 * * *",
		func(ctx context.Context, due time.Time, token fencing.Token) error {
			return sendDigest(ctx, due, token)
		})
	fmt.Println(err)
	// Output: context canceled
}

func ExampleNewLocker() {
	group := redlocktest.Start(3)
	defer group.Close()
	client := group.Client
	scheduler, err := gocron.NewScheduler(gocron.WithLocation(time.UTC))
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = scheduler.Shutdown() }()
	sent := make(chan string, 2)
	sendDigest := func() { sent <- "digest sent" }

	locker, err := redlockcron.NewLocker(client, redlockcron.Every(time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	job, err := scheduler.NewJob(gocron.CronJob("0 * * * *", false), gocron.NewTask(sendDigest),
		gocron.WithName("digest"), gocron.WithDistributedJobLocker(locker))
	if err != nil {
		log.Fatal(err)
	}

	scheduler.Start()
	if err := job.RunNow(); err != nil { // rather than wait for the hour
		log.Fatal(err)
	}
	fmt.Println(<-sent)
	// Output: digest sent
}

// A task that needs the token, or must stop when the lock is lost, calls Once itself.
func ExamplePeriod_Slot() {
	group := redlocktest.Start(3)
	defer group.Close()
	client, zone := group.Client, time.UTC
	bill := func(context.Context, fencing.Token) error {
		fmt.Println("billed")
		return nil
	}

	task := func(ctx context.Context) error {
		_, err := client.Once(ctx, "billing", redlockcron.Daily(zone).Slot(time.Now()), bill)
		return err
	}

	if err := task(context.Background()); err != nil { // or gocron.NewTask(task)
		log.Fatal(err)
	}
	// Output: billed
}
