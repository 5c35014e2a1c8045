package master

import (
	"embed"

	"github.com/redis/go-redis/v9"
)

//go:embed lua
var luaFiles embed.FS

var (
	batchScript  = newScript("common", "release", "state", "holders", "queue", "operations", "batch")
	repairScript = newScript("common", "state", "holders", "pages", "repair")
)

type script struct{ source, hash string }

func newScript(parts ...string) *script {
	var source []byte
	for _, part := range parts {
		text, err := luaFiles.ReadFile("lua/" + part + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return &script{source: string(source), hash: redis.NewScript(string(source)).Hash()}
}
