package lockopt

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/redfence/redfence/internal/engine/script"
)

// MaxNameLength is the longest name of a lock, in bytes.
const MaxNameLength = 1024

// CheckName refuses what cannot name a lock.
func CheckName(name string) error {
	if name == "" {
		return errors.New("redlock: the name is empty")
	}
	return CheckKeyPart("name", name)
}

// CheckKeyPart refuses what cannot be part of a key.
func CheckKeyPart(what, text string) error {
	switch {
	case len(text) > MaxNameLength:
		return fmt.Errorf("redlock: the %s is too long: it has %d bytes, and the limit is %d", what, len(text), MaxNameLength)
	case strings.Contains(text, script.Reserved):
		return fmt.Errorf("redlock: the %s %q contains %q, which is reserved", what, text, script.Reserved)
	default:
		return nil
	}
}

// Cut returns the start of text that fits in limit bytes, as valid UTF-8.
func Cut(text string, limit int) string {
	text = strings.ToValidUTF8(text[:min(len(text), limit+utf8.UTFMax)], "?")
	return strings.ToValidUTF8(text[:min(len(text), limit)], "")
}
