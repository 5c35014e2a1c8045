package redlock

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
)

// Handover renews the lease once more, stops holding the lock without
// releasing it, and returns a string by which one other client can Resume it
// before that lease ends. The Lock then acts as if it had been released. It
// must not have re-entries that are still held.
func (l *Lock) Handover(ctx context.Context) (string, error) {
	if l.handle.Mode() != script.Exclusive {
		return "", errNotExclusive("Handover")
	}
	holder, err := l.handle.Detach(ctx)
	if err != nil {
		return "", err
	}
	return handover{prefix: l.handle.Prefix(), name: l.Name(), holder: holder, token: l.Token()}.String(), nil
}

func errNotExclusive(call string) error {
	return fmt.Errorf("redlock: %s needs a lock with one holder, not a shared or limited one", call)
}

// Resume takes over the lock that Handover returned text for, with the same
// token and a new lease. It fails with ErrLost if a majority of the masters no
// longer holds that lock, as when another client has resumed it. Give the text
// to one receiver only. After any failure on the masters the lock may be gone:
// acquire it anew.
func (c *Client) Resume(ctx context.Context, text string, opts ...LockOption) (*Lock, error) {
	from, err := parseHandover(text)
	if err != nil {
		return nil, err
	}
	o, err := lockopt.Resolve(opts)
	if err != nil {
		return nil, err
	}
	if !o.Exclusive() {
		return nil, errNotExclusive("Resume")
	}
	return engine.In(c.engine(), from.name, func(g *engine.Group) (*Lock, error) {
		return lockOf(g.Resume(ctx, from.prefix, from.name, from.holder, int64(from.token), o))
	})
}

// handover is written as rf1.token.prefix.name.holder.checksum, which is safe
// in a URL, a header and a shell.
type handover struct {
	prefix, name, holder string
	token                fencing.Token
}

const (
	handoverTag       = "rf1"
	maxHandoverLength = 8 * MaxNameLength
)

var errBadHandover = errors.New("redlock: not a hand-over string, or a damaged one")

func (h handover) String() string {
	fields := []string{handoverTag, h.token.String()}
	for _, text := range []string{h.prefix, h.name, h.holder} {
		fields = append(fields, base64.RawURLEncoding.EncodeToString([]byte(text)))
	}
	body := strings.Join(fields, ".")
	return fmt.Sprintf("%s.%08x", body, crc32.ChecksumIEEE([]byte(body)))
}

func parseHandover(text string) (handover, error) {
	text = strings.TrimSpace(text)
	if len(text) > maxHandoverLength {
		return handover{}, errBadHandover
	}
	fields := strings.Split(text, ".")
	if len(fields) != 6 {
		return handover{}, errBadHandover
	}
	var h handover
	var err error
	if h.token, err = fencing.ParseToken(fields[1]); err != nil {
		return handover{}, errBadHandover
	}
	for i, field := range []*string{&h.prefix, &h.name, &h.holder} {
		// A field that is damaged fails the comparison below.
		decoded, _ := base64.RawURLEncoding.DecodeString(fields[2+i])
		*field = string(decoded)
	}
	if _, ours := script.ParseHolder(h.holder); !ours || h.String() != text {
		return handover{}, errBadHandover
	}
	return h, nil
}
