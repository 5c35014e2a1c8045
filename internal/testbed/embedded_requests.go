package testbed

import (
	"bytes"
	"strconv"
)

// RequestParser reads the commands that go-redis writes to a connection, for a
// Session to run. They may be cut anywhere between writes.
type RequestParser struct {
	unread []byte
	words  []string
	length int // of the array that words belong to
}

// Feed takes the next bytes, and returns the commands that they complete.
func (r *RequestParser) Feed(p []byte) (requests [][]string) {
	r.unread = append(r.unread, p...)
	for {
		header, rest, whole := bytes.Cut(r.unread, []byte("\r\n"))
		if !whole {
			return requests
		}
		size, _ := strconv.Atoi(string(header[1:])) // go-redis writes a number here
		if header[0] == '*' {
			r.unread, r.words, r.length = rest, make([]string, 0, size), size
			continue
		}
		if len(rest) < size+2 {
			return requests
		}
		if r.unread, r.words = rest[size+2:], append(r.words, string(rest[:size])); len(r.words) == r.length {
			requests = append(requests, r.words)
		}
	}
}
