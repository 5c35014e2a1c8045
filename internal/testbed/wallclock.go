package testbed

import (
	"time"
	"unsafe"
)

// WithWallClockMoved returns t as time.Now would have given it had the wall clock moved by d while the
// monotonic one stood still. Package time has no way to make such a value, so this sets its monotonic reading back.
func WithWallClockMoved(t time.Time, d time.Duration) time.Time {
	moved := t.Add(d)
	(*struct {
		wall      uint64
		monotonic time.Duration
	})(unsafe.Pointer(&moved)).monotonic -= d
	return moved
}
