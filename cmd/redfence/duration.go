package main

import (
	"time"

	"github.com/redfence/redfence/cmd/redfence/internal/config"
)

// duration is a flag's value: a time.Duration that is not negative, or whole days.
type duration time.Duration

func (d *duration) Set(text string) error {
	value, err := config.ParseDuration(text)
	*d = duration(value)
	return err
}

func (d *duration) String() string {
	if *d == 0 {
		return "0" // which the help takes for no default
	}
	return time.Duration(*d).String()
}

func (*duration) Type() string { return "duration" }
