package script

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
	stateSuffix  = Reserved + "state"
	slotInfix    = Reserved + "slot"

	// CounterCount bounds a master's storage, however many names are used.
	CounterCount = 4096
)

// counterFields holds the counters' field names, so that a batch allocates none.
var counterFields = func() (fields [CounterCount]string) {
	for counter := range fields {
		fields[counter] = strconv.Itoa(counter)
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
	return Layout{Prefix: prefix, State: prefix + stateSuffix, Waiters: prefix + Reserved + "waiters"}
}

// Key is the key of a lock.
func (l Layout) Key(name string) string { return l.Prefix + name }

// SlotName is the name of the ordinary lock that is one slot of a limited lock.
func SlotName(name string, slot int) string {
	if slot == 0 {
		return name
	}
	return name + slotInfix + strconv.Itoa(slot)
}

// ParseKey returns the name and slot of a lock's key.
func (l Layout) ParseKey(key string) (name string, slot int) {
	name, number, _ := strings.Cut(strings.TrimPrefix(key, l.Prefix), slotInfix)
	// The slot is 0 if the key names none.
	slot, _ = strconv.Atoi(number)
	return name, slot
}

// RecordKey is the key of a job's register.
func (l Layout) RecordKey(name string) string { return l.Prefix + name + recordSuffix }

// ParseRecordKey returns the job that a record is of.
func (l Layout) ParseRecordKey(key string) string {
	return strings.TrimSuffix(strings.TrimPrefix(key, l.Prefix), recordSuffix)
}

// RecordPattern matches the records of the jobs that match pattern.
func RecordPattern(pattern string) string { return pattern + recordSuffix }

// LeaderChannel is where the observers of an election are woken.
func (l Layout) LeaderChannel(name string) string { return l.Channel("@" + name) }

// RegisterChannel is where the changes of a register are announced.
func (l Layout) RegisterChannel(name string) string { return l.Channel("#" + name) }

// Channel is where a client's waiters are woken.
func (l Layout) Channel(clientID string) string { return l.Prefix + Reserved + "wake:" + clientID }

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Patterns returns the patterns for the keys of the names that match pattern.
// If there is a second, only that one counts for their slots after the first, and their queues.
func Patterns(pattern string) []string {
	if pattern == "*" {
		return []string{pattern}
	}
	return []string{pattern, pattern + Reserved + "*"}
}

// Match is the pattern of Redis that finds the keys whose names match pattern.
func (l Layout) Match(pattern string) string { return globEscaper.Replace(l.Prefix) + pattern }

// CounterField is the field of a counter in the state hash.
func CounterField(index int) string { return counterFields[index] }

// CounterOf is the index of a name's counter. It is part
// of the stored format: a name must keep its counter for ever.
func CounterOf(name string) uint16 {
	return uint16(crc32.ChecksumIEEE([]byte(name)) % CounterCount)
}
