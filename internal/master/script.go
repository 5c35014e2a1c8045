package master

import (
	_ "embed"

	"github.com/redis/go-redis/v9"
)

var (
	//go:embed lua/state.lua
	stateLua string
	//go:embed lua/holders.lua
	holdersLua string
	//go:embed lua/queue.lua
	queueLua string
	//go:embed lua/operations.lua
	operationsLua string
	//go:embed lua/batch.lua
	batchLua string
	//go:embed lua/repair.lua
	repairLua string

	batchScript  = newScript(stateLua + holdersLua + queueLua + operationsLua + batchLua)
	repairScript = newScript(stateLua + holdersLua + repairLua)
)

type script struct{ source, hash string }

func newScript(source string) *script {
	return &script{source: source, hash: redis.NewScript(source).Hash()}
}
