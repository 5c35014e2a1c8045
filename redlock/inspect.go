package redlock

import (
	"cmp"
	"context"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/inspect"
	"github.com/redfence/redfence/internal/lockopt"
)

// Info is what the masters show of a name. It may be out of date as soon as it
// is returned, so never base exclusion on it.
type Info struct {
	Name string
	// Held says that a majority shows one holder, or could if every master
	// answered. Without it, Holder, Left and Masters are zero.
	Held    bool
	Holder  Holder
	Left    time.Duration // until the lease ends unless it is renewed; negative if it never does
	Masters []string      // the addresses of the masters that show this holder
	Waiters int           // clients in line; a client's writers count once, as do its readers, and those who wait for a slot count each
	Slot    int           // of a limited lock
	Readers int           // of a shared lock; from Holders, each reader has an Info of its own with this count

	// ID tells this holder from every other. Of another library's lock it is the start of the key's value.
	ID string
	// HeldFor is the time since the holder acquired or resumed the lock, from its clock
	// to this machine's. It is 0 for a client of another library.
	HeldFor time.Duration
	// Term is the token of a leader that package election has chosen, and else 0.
	Term fencing.Token
}

// Holder describes who holds a lock. It is zero for a client of another library.
type Holder struct {
	Host  string
	PID   int
	Label string
}

// Inspect returns who holds name, without acquiring it. Of a limited lock it
// shows slot 0; Holders shows every slot.
func (c *Client) Inspect(ctx context.Context, name string) (Info, error) {
	found, err := inspect.Inspect(ctx, c.engine(), name)
	return infoOf(found), err
}

// Holders is one Info for each holder of name: every reader, every slot, another library's key.
func (c *Client) Holders(ctx context.Context, name string) ([]Info, error) {
	found, err := inspect.Holders(ctx, c.engine(), name)
	return infosOf(found), err
}

// List returns the held locks whose names match a Redis glob pattern, in order of
// name: this library's, and those of others that its callers wait for. An empty
// pattern matches all. It reads the masters' ledgers in pages, so it blocks none of them,
// and their other keys cost it no time.
func (c *Client) List(ctx context.Context, pattern string) ([]Info, error) {
	if err := lockopt.CheckKeyPart("pattern", pattern); err != nil {
		return nil, err
	}
	found, err := inspect.List(ctx, c.engine(), cmp.Or(pattern, "*"))
	return infosOf(found), err
}

// ForceRelease frees name and all its slots, whoever holds them, and returns
// the first holder that it found. That one learns of its loss only at its next
// renewal, so until then its work may overlap with the next holder's, whose
// token is higher. It removes only the holders that it has seen, however late it
// reaches a master.
func (c *Client) ForceRelease(ctx context.Context, name string) (Info, error) {
	found, err := inspect.ForceRelease(ctx, c.engine(), name, "")
	return infoOf(found.First), err
}

func infosOf(found []engine.Reading) (infos []Info) {
	for _, info := range found {
		infos = append(infos, infoOf(info))
	}
	return infos
}

func infoOf(found engine.Reading) Info {
	holder, _ := script.ParseHolder(found.Value)
	info := Info{
		Name: found.Name, Held: found.Held(), Holder: Holder{Host: holder.Host, PID: holder.PID, Label: holder.Label},
		Left: found.Left, Masters: found.Masters(), Waiters: found.Waiters, Slot: found.Slot, Readers: found.Readers,
		ID: script.IDOf(found.Value), Term: fencing.Token(holder.Term()),
	}
	if began := holder.Began(); !began.IsZero() {
		info.HeldFor = max(time.Since(began), time.Millisecond) // the holder's clock may be ahead
	}
	return info
}
