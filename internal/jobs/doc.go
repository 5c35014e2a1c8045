// Package jobs runs a job on one instance of many. It is a recipe on the kernel's lock and register.
//
// All that is known of a job is one record (package record), in the register of the job's name. Each change
// reads the latest record, applies a pure function, and writes the result unless another change came between.
// So the promise Jobs does not rest on the lock, and an operator can change a job while a run holds that.
// The lock keeps runs from overlapping, and shows that a run with no end has crashed.
//
//   - tracker.go reads and changes a record, and puts back what Redis has lost of it.
//   - try.go runs a function once its start is recorded, and records its end.
//   - call.go is Once and Ensure, whose callers name the due time.
//   - serve.go is redlockcron.Run, which asks the record for it.
//   - verbs.go and status.go are what an operator does and sees.
//
// An instance of Run sleeps until its next due time, or until the masters announce a change of
// the record. While it waits for the lock or runs the function, a second goroutine does that for it.
package jobs
