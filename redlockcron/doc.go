// Package redlockcron makes a gocron v2 job run once a period, however many
// instances schedule it.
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
//
// The job's name is the name of its lock. Give every job its own with
// gocron.WithName; the default is the name of its function.
//
// # Daylight saving
//
// A job with a [Daily] period runs at most once for each calendar date in its
// zone. If its time comes twice, the second is skipped. If its time does not
// exist, it runs when gocron fires it, and gocron's default for a CronJob is not
// to fire that day: give the job gocron.DaylightSavingsTimeRunAfterTransition.
//
// # Fencing
//
// gocron gives a task nothing from its locker, so the task has no token and is
// not told if the lock is lost. A task that needs either uses no locker, and
// calls Once itself with [Period.Slot].
package redlockcron
