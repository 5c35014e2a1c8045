package redlock

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/internal/quorum"
)

// Handover renews the lease once more, stops holding the lock without
// releasing it, and returns a string by which one other client can Resume it
// before that lease ends. The Lock then acts as if it had been released. It
// must not have re-entries that are still held.
func (l *Lock) Handover(ctx context.Context) (string, error) {
	h := l.hold
	if err := l.Extend(ctx, h.ttl); err != nil {
		return "", err
	}
	if err := l.detach(); err != nil {
		return "", err
	}
	h.observe(Event{Kind: EventRelease, Start: h.acquired})
	return handover{prefix: h.client.layout.Prefix, name: h.name, holder: h.claim.Value, token: h.token}.String(), nil
}

func (l *Lock) detach() error {
	h := l.hold
	h.mu.Lock()
	defer h.mu.Unlock()
	entries := len(h.others)
	if !h.first.released {
		entries++
	}
	switch {
	case h.ended != nil:
		return h.ended
	case l.released:
		return errReleased
	case entries > 1:
		return errors.New("redlock: a lock cannot be handed over while it is re-entered")
	}
	l.cancel(context.Canceled)
	l.released = true
	h.end(errHandedOver)
	return nil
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
	o, err := resolve(from.name, opts)
	if err != nil {
		return nil, err
	}
	if from.prefix != c.layout.Prefix {
		return nil, fmt.Errorf("redlock: the lock was taken under the prefix %q, and this client has %q", from.prefix, c.layout.Prefix)
	}
	start := c.observedTime()
	h, err := c.resume(ctx, from, o)
	return c.acquired(ctx, from.name, start, h, err)
}

// resume swaps the holder's id for a new one, which only one client can do on a majority.
func (c *Client) resume(ctx context.Context, from handover, o lockopt.Options) (*hold, error) {
	if err := c.enter(ctx); err != nil {
		return nil, err
	}
	defer c.leave()
	start := time.Now()
	h := c.newHold(from.name, c.id, o, start)
	previous := master.Adopt(h.claim.Key, from.holder)
	swap := c.newPoll(master.Request{Op: master.Extend, Claim: &h.claim, Previous: previous, Start: start, TTL: o.TTL})
	c.masters.Send(&swap.request)
	verdict := swap.await(ctx, c, swap.limit(), quorum.RoundLimit/3)
	now := time.Now()
	validity := quorum.Validity(o.TTL, now.Sub(start))
	var err error
	switch {
	case verdict == quorum.Won && validity > 0:
		h.rounds = 1
		h.begin(from.token, now, validity)
		// A master that misses the swap must not keep the old id.
		c.masters.Send(&master.Request{Op: master.Release, Claim: previous, Start: now, TTL: o.TTL})
		return h, nil
	case verdict == quorum.Won:
		err = c.tooLate(o.TTL, now.Sub(start))
	case verdict == quorum.Refused || verdict == quorum.Doubtful && ctx.Err() == nil:
		err = errGone
	default:
		err = swap.failure(ctx, c)
	}
	c.masters.Send(&master.Request{Op: master.Release, Claim: &h.claim, Start: now, TTL: o.TTL})
	return nil, err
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
		decoded, _ := base64.RawURLEncoding.DecodeString(fields[2+i]) // damage shows below
		*field = string(decoded)
	}
	if _, ours := master.ParseHolder(h.holder); !ours || h.String() != text {
		return handover{}, errBadHandover
	}
	return h, nil
}
