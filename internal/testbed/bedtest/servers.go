package bedtest

import "github.com/redfence/redfence/internal/engine"

// NewServers is a redlock.Option for a client whose masters the test has just started, so that a founding need not wait.
func NewServers[O ~func(Settings), Settings interface{ Engine() *engine.Config }]() O {
	return engine.Option[O](func(c *engine.Config) { c.NewServers = true })
}
