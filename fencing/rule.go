package fencing

import (
	"errors"
	"fmt"
)

// ErrStale reports that the resource has seen a higher token: the lock has
// passed to someone else, and trying again with the same token cannot succeed.
// The error is a [*StaleError].
var ErrStale = errors.New("fencing: stale token")

// StaleError is a guard's refusal. It matches [ErrStale].
type StaleError struct {
	Resource string
	Token    Token // the token refused
	Highest  Token // the resource's mark
}

func (e *StaleError) Error() string {
	return fmt.Sprintf("%v %d: %q has seen %d", ErrStale, e.Token, e.Resource, e.Highest)
}

// Unwrap returns [ErrStale].
func (e *StaleError) Unwrap() error { return ErrStale }

// maxResourceLen lets any lock name serve as a resource name.
const maxResourceLen = 1024

// judge is the rule that all guards share. It keeps P3 if the guard has raised its mark and
// read it back atomically with the work, so that no lower token can come between.
func judge(resource string, token, highest Token) error {
	if token < highest {
		return &StaleError{Resource: resource, Token: token, Highest: highest}
	}
	return nil
}

func validate(resource string, token Token) error {
	if resource == "" {
		return errors.New("fencing: the resource name is empty")
	}
	if len(resource) > maxResourceLen {
		return fmt.Errorf("fencing: the resource name has %d bytes; the limit is %d", len(resource), maxResourceLen)
	}
	return token.validate()
}
