package master

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/quorum"
)

var (
	//go:embed lua/state.lua
	stateLua string
	//go:embed lua/queue.lua
	queueLua string
	//go:embed lua/operations.lua
	operationsLua string
	//go:embed lua/batch.lua
	batchLua string
	//go:embed lua/repair.lua
	repairLua string

	batchScript  = newScript(stateLua + queueLua + operationsLua + batchLua)
	repairScript = newScript(stateLua + repairLua)
)

var (
	// ErrFormat means that a newer release wrote the master's state.
	ErrFormat = errors.New("its state has a newer format than this release reads")
	// ErrSize means that the client lists more or fewer masters than the group has.
	ErrSize = errors.New("the list of masters differs from the group's")
)

type script struct{ source, hash string }

func newScript(source string) *script {
	return &script{source: source, hash: redis.NewScript(source).Hash()}
}

// sentOnce stops go-redis from sending a command again when its reply is lost:
// the second run of an extension would hide that the first found no lock.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

// run calls the script. The first two of args are for it to fill in; the
// number of keys, the keys and the arguments follow.
func (s *script) run(ctx context.Context, client redis.UniversalClient, args []any) ([]any, error) {
	args[0], args[1] = "evalsha", &s.hash
	reply, err := send(ctx, client, args)
	if err != nil && redis.HasErrorPrefix(err, "NOSCRIPT") {
		args[0], args[1] = "eval", &s.source
		reply, err = send(ctx, client, args)
	}
	if err != nil {
		return nil, translate(err)
	}
	return reply, nil
}

func send(ctx context.Context, client redis.UniversalClient, args []any) ([]any, error) {
	cmd := redis.NewCmd(ctx, args...)
	cmd.SetFirstKeyPos(3)
	if err := client.Process(ctx, sentOnce{cmd}); err != nil {
		return nil, err
	}
	return cmd.Slice()
}

// translate turns the scripts' own error replies into errors that explain themselves.
func translate(err error) error {
	code, detail, _ := strings.Cut(strings.TrimPrefix(err.Error(), "ERR "), " ")
	switch code {
	case "RFFORMAT":
		return fmt.Errorf("%w (format version %q): upgrade redfence", ErrFormat, detail)
	case "RFSIZE":
		return sizeError(detail)
	case "RFMOVED":
		return quorum.ErrMoved
	case "RFBUSY":
		return quorum.ErrBusy
	default:
		return err
	}
}

func sizeError(groupSize string) error {
	return fmt.Errorf("%w: it belongs to a group of %s, and every client must list them all", ErrSize, groupSize)
}
