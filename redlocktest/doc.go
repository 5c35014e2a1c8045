// Package redlocktest starts masters and a client for tests of code that takes
// locks, as net/http/httptest starts a server.
//
//	group := redlocktest.New(t, 3)
//	service := NewService(group.Client)
//
// [Start] does the same where there is no test, as in an Example function.
// [Group.NewClient] stands for another instance of your program, and each
// [Master] can be killed, restarted and frozen.
//
// The masters are processes of $REDFENCE_REDIS_SERVER, or else of redis-server
// or valkey-server on PATH. With none of those they are imitated in this
// process, by miniredis. Either way they listen on 127.0.0.1 only, belong to
// one Group, so that tests can run in parallel, and end with the process.
//
// Leases run on the real clock, so a Group does not work in a testing/synctest
// bubble. To test a loss without waiting for a long lease, see
// [redlock.Client.ForceRelease] and [redlock.WithTTL].
package redlocktest
