package fencing

import (
	"context"
	"io"
	"net/http"
	"os"
	"time"
)

// stallGrace is how long a request that should stop may keep others waiting
// before its connection is cut.
const stallGrace = time.Second

// serveOrCut serves r, and fails its reads and writes if it outlasts its
// context while the resource is wanted: those ignore the context, so a stalled
// client would keep the resource for good.
func serveOrCut(next http.Handler, w http.ResponseWriter, r *http.Request, wanted <-chan struct{}) {
	returned, cut, expired := make(chan struct{}), make(chan struct{}), make(chan bool, 1)
	if r.Body != nil && r.Body != http.NoBody && !hasDeadlines(w) {
		r.Body = &cuttableBody{body: r.Body, cut: cut}
	}
	stop := context.AfterFunc(r.Context(), func() {
		if !stalls(wanted, returned) {
			expired <- false
			return
		}
		close(cut)
		conn, now := http.NewResponseController(w), time.Now()
		writeErr, readErr := conn.SetWriteDeadline(now), conn.SetReadDeadline(now)
		expired <- writeErr == nil || readErr == nil
	})
	defer func() {
		close(returned)
		if !stop() && <-expired {
			// A connection whose deadlines have passed must not serve another request.
			panic(http.ErrAbortHandler)
		}
	}()
	next.ServeHTTP(w, r)
}

func stalls(wanted, returned <-chan struct{}) bool {
	select {
	case <-returned:
		return false
	case <-wanted:
	}
	select {
	case <-returned:
		return false
	case <-time.After(stallGrace):
		return true
	}
}

// hasDeadlines is false behind a wrapper that hides the connection, as
// [http.TimeoutHandler] does.
func hasDeadlines(w http.ResponseWriter) bool {
	switch w := w.(type) {
	case interface{ SetReadDeadline(time.Time) error }:
		return true
	case interface{ Unwrap() http.ResponseWriter }:
		return hasDeadlines(w.Unwrap())
	}
	return false
}

// cuttableBody lets a handler walk away from a read that no deadline can end.
// The read itself lasts as long as the connection.
type cuttableBody struct {
	body io.ReadCloser
	cut  <-chan struct{}
	// buffer takes each read, since one that was abandoned must not write to the handler's slice.
	buffer []byte
}

func (b *cuttableBody) Read(p []byte) (int, error) {
	if b.buffer == nil {
		b.buffer = make([]byte, 32<<10)
	}
	buffer := b.buffer[:min(len(p), len(b.buffer))]
	n, err := b.untilCut(func() (int, error) { return b.body.Read(buffer) })
	return copy(p, buffer[:n]), err
}

// Close can stall too, since net/http reads the rest of the body in it.
func (b *cuttableBody) Close() error {
	_, err := b.untilCut(func() (int, error) { return 0, b.body.Close() })
	return err
}

func (b *cuttableBody) untilCut(call func() (int, error)) (int, error) {
	select {
	case <-b.cut:
		return 0, os.ErrDeadlineExceeded
	default:
	}
	var n int
	done := make(chan error, 1)
	go func() {
		var err error
		n, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return n, err
	case <-b.cut:
		return 0, os.ErrDeadlineExceeded
	}
}
