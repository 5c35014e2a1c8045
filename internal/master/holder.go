package master

import (
	"strconv"
	"strings"
)

const holderTag = "rf1"

// Holder is what the value of a lock's key says.
type Holder struct {
	ID    string // new for every attempt
	PID   int
	Host  string
	Label string
}

// Origin is the part of a holder's value that all locks of a process share.
func Origin(pid int, host string) string {
	return strconv.Itoa(pid) + " " + strings.ReplaceAll(host, " ", "_")
}

// HolderValue is the value of a lock's key.
func HolderValue(id, origin, label string) string {
	return holderTag + " " + id + " " + origin + " " + label
}

// ParseHolder reads a value. It reports false for another library's.
func ParseHolder(value string) (Holder, bool) {
	fields := strings.SplitN(value, " ", 5)
	if len(fields) != 5 || fields[0] != holderTag {
		return Holder{}, false
	}
	pid, err := strconv.Atoi(fields[2])
	if err != nil {
		return Holder{}, false
	}
	return Holder{ID: fields[1], PID: pid, Host: fields[3], Label: fields[4]}, true
}
