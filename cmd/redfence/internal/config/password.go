package config

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// usePasswordFile has each new connection read its password from path, since a
// mounted secret changes while a long job runs. It reads the file now, to fail early.
func (s *settings) usePasswordFile(path string) (err error) {
	if path, err = filepath.Abs(path); err != nil {
		return err
	}
	s.ReadPassword = func() (string, error) { return readPassword(path) }
	s.Password, err = s.ReadPassword()
	return err
}

func readPassword(path string) (string, error) {
	content, err := readSmall(path)
	if err != nil {
		return "", fmt.Errorf("cannot read the password's file: %w", err)
	}
	// Windows saves text with a mark of its encoding.
	password, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if password = withoutLineEnd(password); password == "" || err != nil {
		return "", errors.Join(fmt.Errorf("%s has no password in it", path), err)
	}
	return password, nil
}

func withoutLineEnd(text string) string {
	return strings.TrimSuffix(strings.TrimSuffix(text, "\n"), "\r")
}
