// Package testbed starts Redis masters for tests, the demo, chaos runs and
// benchmarks, and breaks them on request.
//
// There are three back ends: [Processes] runs real servers, [Embedded] imitates
// them in this process, and the container sub-package runs them in Docker.
// [Local] picks the better of the first two. Under testing/synctest, a [Network]
// runs embedded masters without sockets.
//
//	group, err := testbed.Start(ctx, testbed.Local(), 5, testbed.Config{})
//	if err != nil {
//		return err
//	}
//	defer group.Close()
//
// A master listens on 127.0.0.1 only, evicts nothing, persists nothing unless
// told to, and ends with the process that started it, however that ends.
package testbed
