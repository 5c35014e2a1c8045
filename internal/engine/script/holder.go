package script

import (
	"strconv"
	"strings"
	"time"
	"unicode"
)

const (
	holderTag = "rf1"

	// Blocked is the value of a key that a repair found several possible holders for.
	Blocked = "rf1 blocked"
	// Shared is the value of a key that readers hold.
	Shared = "rf1 shared"
	// NoText stands for the value of another library's lock that is no string.
	NoText = "(no text)"
)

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

// Stamped adds to a holder's id when its attempt began. The masters then know how
// long it has held, and have written nothing more for that.
func Stamped(id string, began time.Time) string {
	var digits [12]byte
	return id + "@" + string(strconv.AppendInt(digits[:0], began.UnixMilli(), 36))
}

// Began is the time that Stamped added, by the holder's clock, or zero if there is none.
func (h Holder) Began() time.Time {
	_, stamp, _ := strings.Cut(h.ID, "@")
	millis, err := strconv.ParseInt(firstPart(stamp), 36, 64)
	if err != nil {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// ShortID is the part of the id that tells holders apart.
func (h Holder) ShortID() string { return firstPart(h.ID) }

// firstPart is the text before the sign that begins the next part of an id.
func firstPart(id string) string {
	if end := strings.IndexFunc(id, func(r rune) bool { return r != '.' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }); end >= 0 {
		return id[:end]
	}
	return id
}

// LeaderID is the id of a holder that shows its token.
func LeaderID(id string, token int64) string { return id + "=" + strconv.FormatInt(token, 10) }

// Term is the token that the holder shows, or 0.
func (h Holder) Term() int64 {
	_, rest, _ := strings.Cut(h.ID, "=")
	term, _ := strconv.ParseInt(firstPart(rest), 10, 64)
	return term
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

// IDOf names to a person the holder that has this value. It is empty for a placeholder, and for a key that has no text.
func IDOf(value string) string {
	// This bounds what is shown of a value that another library has written.
	const longestForeign = 64
	if holder, ours := ParseHolder(value); ours {
		return holder.ShortID()
	}
	if value == Shared || value == Blocked || value == NoText {
		return ""
	}
	return value[:min(len(value), longestForeign)]
}
