// Package redlockcron runs a scheduled job on one instance of many.
//
//	err := redlockcron.Run(ctx, client, "digest", "CRON_TZ=Europe/London 0 6 * * *", sendDigest)
//
// [Run] needs no scheduler. It tries each due time until it succeeds, and catches up after downtime.
//
// # With gocron
//
// A program that has gocron v2 can keep it. A locker makes its job run at most
// once a period, and neither tries again nor catches up.
//
//	locker, err := redlockcron.NewLocker(client, redlockcron.Every(time.Hour))
//	...
//	scheduler.NewJob(gocron.CronJob("0 * * * *", false), task,
//		gocron.WithName("digest"), gocron.WithDistributedJobLocker(locker))
//
// A plain lock does not do that: a short job is over before the next instance
// fires, and runs again there. This locker records each run with
// [redlock.Client.Once]. gocron does not tell a locker which tick it is on, so
// you give the job's [Period], and the first instance to fire in each one runs it.
// That includes RunNow, and an instance that fires so late that the next period has
// begun takes that period's run. Use [Every] for a fixed or uneven schedule, and
// [Daily] for a daily, weekly or monthly one.
//
// gocron skips a tick silently when the locker fails, so log the errors in
// gocron.AfterLockError, except [ErrTaken].
//
// The job's name is the name of its lock. Give every job its own with
// gocron.WithName; the default is the name of its function.
//
// A job with a [Daily] period runs at most once for each calendar date in its
// zone. If its time comes twice, the second is skipped. If its time does not
// exist, it runs when gocron fires it, and gocron's default for a CronJob is not
// to fire that day: pass gocron.DaylightSavingsTimeRunAfterTransition to
// gocron.WithDaylightSavingsTimePolicy.
//
// gocron gives a task nothing from its locker, so the task has no token and is
// not told if the lock is lost. A task that needs either uses [Run].
package redlockcron
