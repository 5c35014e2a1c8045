package master

import (
	"hash/crc32"
	"strconv"
	"strings"
)

const (
	// Reserved is part of every internal key and channel, and of no lock's key.
	Reserved = "__redfence__"

	// ClientIDLength is the length of the client's id that starts a waiter's id.
	ClientIDLength = 16

	recordSuffix = Reserved + "once"

	// counterSlots bounds a master's storage, however many names are used.
	counterSlots = 4096
)

// slotFields holds the counters' field names, so that a batch allocates none.
var slotFields = func() (fields [counterSlots]string) {
	for slot := range fields {
		fields[slot] = strconv.Itoa(slot)
	}
	return fields
}()

// Layout names the keys and channels under one prefix.
type Layout struct {
	Prefix  string
	State   string
	Waiters string
}

// NewLayout returns the layout under prefix.
func NewLayout(prefix string) Layout {
	return Layout{Prefix: prefix, State: prefix + Reserved + "state", Waiters: prefix + Reserved + "waiters"}
}

// Key is the key of a lock.
func (l Layout) Key(name string) string { return l.Prefix + name }

// RecordKey is the key of a job's history.
func (l Layout) RecordKey(name string) string { return l.Prefix + name + recordSuffix }

// Channel is where a client's waiters are woken.
func (l Layout) Channel(clientID string) string { return l.Prefix + Reserved + "wake:" + clientID }

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

func (l Layout) match(pattern string) string { return globEscaper.Replace(l.Prefix) + pattern }

// hasHashTag reports whether Redis Cluster puts all keys of the layout in one slot.
func (l Layout) hasHashTag() bool {
	_, rest, _ := strings.Cut(l.Prefix, "{")
	return strings.Index(rest, "}") > 0
}

// slotOf is part of the stored format: a name must keep its counter for ever.
func slotOf(name string) uint16 {
	return uint16(crc32.ChecksumIEEE([]byte(name)) % counterSlots)
}
