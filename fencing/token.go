package fencing

import (
	"database/sql"
	"database/sql/driver"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Token numbers one tenure of a lock: a later holder has a higher one. A valid
// token is positive and below 2^53, so it fits a BIGINT column, a JSON number
// and a header exactly.
//
// The zero Token means "no token". It travels as JSON null, SQL NULL and empty
// text, and every guard refuses it.
type Token int64

// maxToken is the last integer that the float64 of Lua and JavaScript can tell
// from its successor.
const maxToken Token = 1<<53 - 1

// ErrInvalidToken reports a token that is missing, malformed or out of range.
var ErrInvalidToken = errors.New("fencing: invalid token")

// ParseToken reads a token in decimal, ignoring white space around it.
func ParseToken(s string) (Token, error) {
	n, err := strconv.ParseUint(strings.TrimSpace(s), 10, 53)
	if err != nil || n == 0 {
		return 0, invalidToken(s)
	}
	return Token(n), nil
}

func invalidToken(text string) error {
	return fmt.Errorf("%w %.40q: want a whole number from 1 to %d", ErrInvalidToken, text, maxToken)
}

func (t Token) validate() error {
	if t < 1 || t > maxToken {
		return invalidToken(t.String())
	}
	return nil
}

// String returns the token in decimal.
func (t Token) String() string { return strconv.FormatInt(int64(t), 10) }

// MarshalText implements [encoding.TextMarshaler].
func (t Token) MarshalText() ([]byte, error) {
	if t == 0 {
		return []byte{}, nil
	}
	if err := t.validate(); err != nil {
		return nil, err
	}
	return []byte(t.String()), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *Token) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		*t = 0
		return nil
	}
	return t.parse(string(text))
}

// MarshalJSON writes the token as a JSON number.
func (t Token) MarshalJSON() ([]byte, error) {
	if t == 0 {
		return []byte("null"), nil
	}
	return t.MarshalText()
}

// UnmarshalJSON reads a JSON integer, or a string that holds one. As is usual
// in encoding/json, null changes nothing.
func (t *Token) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var number json.Number
	if err := json.Unmarshal(data, &number); err != nil {
		return invalidToken(string(data))
	}
	return t.parse(number.String())
}

// Value implements [driver.Valuer].
func (t Token) Value() (driver.Value, error) {
	if t == 0 {
		return nil, nil
	}
	if err := t.validate(); err != nil {
		return nil, err
	}
	return int64(t), nil
}

// Scan implements [sql.Scanner] for integer and text columns.
func (t *Token) Scan(src any) error {
	var text sql.NullString
	if err := text.Scan(src); err != nil {
		return fmt.Errorf("%w: %w", ErrInvalidToken, err)
	}
	if !text.Valid {
		*t = 0
		return nil
	}
	return t.parse(text.String)
}

func (t *Token) parse(s string) error {
	parsed, err := ParseToken(s)
	if err == nil {
		*t = parsed
	}
	return err
}
