// Package config works out which masters the command talks to, and how, from
// its flags, a YAML file and the environment. No error repeats a password.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/engine/quorum"
)

const defaultPrefix = "lock:"

var errNoMasters = errors.New(`no masters given. Name them in one of these ways:
  --masters a:6379,b:6379,c:6379
  REDFENCE_MASTERS=a:6379,b:6379,c:6379
  --config FILE, a YAML file with a "masters:" list
To try redfence without masters of your own, run: redfence demo`)

// Flags are the settings given on the command line. A nil one was not given.
type Flags struct {
	Masters, File, Prefix, RecoveryWait *string
	ExistingGroup, WithoutMembership    *bool
}

// Config is a group of masters.
type Config struct {
	Masters []address.Master `json:"masters"`
	Prefix  string           `json:"prefix"`
	// ExistingGroup is redlock.WithExistingGroup.
	ExistingGroup bool `json:"existing_group"`
	// WithoutMembership is redlock.WithoutMembership.
	WithoutMembership bool `json:"without_membership"`
	// RecoveryWait is redlock.WithRecoveryWait, unless it is 0.
	RecoveryWait Length `json:"recovery_wait,omitempty"`
	// SpacedPassword says that the password's file has white space round it, which may be a slip.
	SpacedPassword bool `json:"-"`
}

// Length is a length of time that is shown as it is typed.
type Length time.Duration

// MarshalText implements encoding.TextMarshaler.
func (l Length) MarshalText() ([]byte, error) { return []byte(time.Duration(l).String()), nil }

// settings is what one source says.
type settings struct {
	masters           []entry
	prefix            *string
	existing          *bool
	withoutMembership *bool
	recoveryWait      time.Duration
	address.Defaults
}

// entry is one master as it was written.
type entry struct {
	text  string
	where string // for messages, which must not quote text
}

// Load merges the sources. A flag beats the file, and the file beats the
// environment, so that a forgotten variable cannot redirect an explicit command.
func Load(flags Flags, getenv func(string) string) (Config, error) {
	var s settings
	var err error
	if flags.File != nil {
		if s, err = readFile(*flags.File); err != nil {
			return Config{}, err
		}
	}
	env := func(name string) string {
		return strings.TrimRight(getenv(name), "\r\n") // as an env file with CRLF leaves it
	}
	if flags.Masters != nil {
		s.masters, err = splitList(*flags.Masters, "--masters")
	} else if s.masters == nil {
		s.masters, err = splitList(env("REDFENCE_MASTERS"), "REDFENCE_MASTERS")
	}
	if err != nil {
		return Config{}, err
	}
	s.Username = cmp.Or(s.Username, env("REDFENCE_USERNAME"))
	if s.Password == "" {
		s.Password = env("REDFENCE_PASSWORD")
		if path := env("REDFENCE_PASSWORD_FILE"); path != "" && s.Password != "" {
			return Config{}, errors.New("set REDFENCE_PASSWORD or REDFENCE_PASSWORD_FILE, not both")
		} else if path != "" {
			if err := s.usePasswordFile(path); err != nil {
				return Config{}, fmt.Errorf("REDFENCE_PASSWORD_FILE: %w", err)
			}
		}
	}
	// An empty variable is more often a slip than a wish for no prefix.
	fallback := cmp.Or(env("REDFENCE_PREFIX"), defaultPrefix)
	s.prefix = cmp.Or(flags.Prefix, s.prefix, &fallback)
	if s.existing, err = switchOf(cmp.Or(flags.ExistingGroup, s.existing), "REDFENCE_EXISTING_GROUP", env); err != nil {
		return Config{}, err
	}
	if s.withoutMembership, err = switchOf(cmp.Or(flags.WithoutMembership, s.withoutMembership), "REDFENCE_WITHOUT_MEMBERSHIP", env); err != nil {
		return Config{}, err
	}
	if *s.existing && *s.withoutMembership {
		return Config{}, errors.New("--existing-group needs the check that --without-membership turns off; " +
			"set only one of them, in the flags, the file and the environment")
	}
	if flags.RecoveryWait != nil {
		if s.recoveryWait, err = parseRecoveryWait(*flags.RecoveryWait); err != nil {
			return Config{}, fmt.Errorf("--recovery-wait: %w", err)
		}
	} else if text := env("REDFENCE_RECOVERY_WAIT"); s.recoveryWait == 0 && text != "" {
		if s.recoveryWait, err = parseRecoveryWait(text); err != nil {
			return Config{}, fmt.Errorf("REDFENCE_RECOVERY_WAIT: %w", err)
		}
	}
	return s.resolve()
}

// switchOf returns given, or if that is nil what the variable says.
func switchOf(given *bool, variable string, env func(string) string) (*bool, error) {
	if given != nil {
		return given, nil
	}
	on, err := parseSwitch(cmp.Or(env(variable), "false"))
	if err != nil {
		return nil, fmt.Errorf("%s %w", variable, err)
	}
	return &on, nil
}

func parseRecoveryWait(text string) (time.Duration, error) {
	wait, err := ParseDuration(text)
	if err == nil && wait < quorum.VoteLifetime {
		return 0, fmt.Errorf("the least is %v, which live holders need to put their locks back", quorum.VoteLifetime)
	}
	return wait, err
}

// parseSwitch reads the words that YAML and shells have for on and off.
func parseSwitch(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	default:
		return false, errors.New("must be true or false")
	}
}

func (s settings) resolve() (Config, error) {
	if len(s.masters) == 0 {
		return Config{}, errNoMasters
	}
	if len(s.masters) > quorum.MaxMasters {
		return Config{}, fmt.Errorf("%d masters are listed, and the limit is %d", len(s.masters), quorum.MaxMasters)
	}
	// Such a host would quietly have locks of its own.
	if strings.TrimLeft(*s.prefix, `"'“”„‘’`) != *s.prefix {
		return Config{}, fmt.Errorf("the prefix %q starts with a quotation mark; use plain quotes in YAML, and none in an environment file", *s.prefix)
	}
	if strings.TrimFunc(*s.prefix, func(r rune) bool { return !strconv.IsPrint(r) }) != *s.prefix {
		return Config{}, fmt.Errorf("the prefix %q starts or ends with an invisible character, such as a script's CRLF leaves; remove it", *s.prefix)
	}
	config := Config{Prefix: *s.prefix, ExistingGroup: *s.existing, WithoutMembership: *s.withoutMembership, RecoveryWait: Length(s.recoveryWait)}
	config.SpacedPassword = s.ReadPassword != nil && s.Password != strings.TrimSpace(s.Password)
	s.ContextTimeouts = true
	for _, e := range s.masters {
		master, err := address.Read(e.text, s.Defaults)
		if err != nil {
			return Config{}, fmt.Errorf("%s: %w", e.where, err)
		}
		config.Masters = append(config.Masters, master)
	}
	return config, nil
}
