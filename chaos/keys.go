package chaos

import (
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/worker"
)

// listLocks replies with each string key that expires: its value, then its milliseconds left.
const listLocks = `
local reply = {}
for _, key in ipairs(redis.call('KEYS', '*')) do
  local left = redis.call('PTTL', key)
  if left > 0 and redis.call('TYPE', key).ok == 'string' then
    reply[#reply + 1] = redis.call('GET', key)
    reply[#reply + 1] = tostring(left)
  end
end
return reply`

// lookAtMasters notes whose keys each master holds, for the timeline alone. It
// looks between steps, so it would miss most of what free-running workers do.
func (s *Stage) lookAtMasters() {
	if s.freeRunning {
		return
	}
	now := s.now()
	for _, m := range s.masters {
		switch {
		case m.death != nil:
			m.noteKeys(nil, now)
		case m.freeze == nil:
			m.noteKeys(m.holders(), now)
		}
	}
}

// holders maps the workers that have a key here to the time it has left.
func (m *Master) holders() map[string]time.Duration {
	holders := map[string]time.Duration{}
	m.ask(func(c *redis.Client) error {
		reply, err := c.Eval(m.stage.ctx, listLocks, nil).StringSlice()
		for pair := range slices.Chunk(reply, 2) {
			if _, name, labelled := strings.Cut(pair[0], worker.LabelPrefix); labelled && err == nil {
				holders[name], err = time.ParseDuration(pair[1] + "ms")
			}
		}
		return err
	})
	return holders
}

// noteKeys lets each key last until it expires, unless a later look finds otherwise.
func (m *Master) noteKeys(holders map[string]time.Duration, looked time.Duration) {
	answered, before := m.stage.now(), m.keys
	m.keys = map[string]int{}
	m.stage.recorder.with(func(h *history.History) {
		for name, at := range before {
			h.Keys[at].Until = min(h.Keys[at].Until, looked)
			if _, still := holders[name]; still {
				m.keys[name] = at
			}
		}
		for name, left := range holders {
			if _, known := m.keys[name]; !known {
				m.keys[name], h.Keys = len(h.Keys), append(h.Keys, history.Key{Master: m.name, Worker: name, From: looked})
			}
			h.Keys[m.keys[name]].Until = answered + left
		}
	})
}
