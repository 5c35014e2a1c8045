package chaos

import (
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/internal/testbed"
)

// ageKeys takes ARGV[1] milliseconds off every expiry, as a forward jump would.
// That includes the entries of redfence's ledger, each of which begins with its end.
const ageKeys = `
for _, key in ipairs(redis.call('KEYS', '*')) do
  local left = redis.call('PTTL', key)
  if left >= 0 then redis.call('PEXPIRE', key, left - ARGV[1]) end
  local fields = redis.call('TYPE', key).ok == 'hash' and redis.call('HGETALL', key) or {}
  for i = 1, #fields, 2 do
    if string.match(fields[i], '^entry:') then
      local ends, rest = string.match(fields[i + 1], '^(%d+)(.*)')
      redis.call('HSET', key, fields[i], string.format('%.0f', ends - ARGV[1]) .. rest)
    end
  end
end
return 1`

// JumpClock moves the server's wall clock by d. The scenario must set
// FakeClock; without it, or libfaketime, or in a container, the expiries of the
// server's keys are moved instead and the report says so.
func (m *Master) JumpClock(d time.Duration) {
	s := m.stage
	s.require(d.Abs() >= time.Second, "a clock jump must be a second or more, not %v", d)
	kind := history.ClockForward
	if d < 0 {
		kind = history.ClockBack
	}
	f := s.recorder.begin(kind, m.name, fmt.Sprintf("clock %+.4g s", d.Seconds()))
	defer s.lookAtMasters()
	defer f.end()
	if !m.fakeClock {
		f.imitated("the clock was not moved; the expiry of each key was")
		m.ask(func(c *redis.Client) error { return c.Eval(s.ctx, ageKeys, nil, d.Milliseconds()).Err() })
		f.landed(true)
		return
	}
	m.requireUp()
	s.must(m.server.(testbed.ClockJumper).JumpClock(d))
	m.skew += d
	s.await("the clock of "+m.name+" to jump", m.showsSkew)
	f.landed(true)
}

func (m *Master) showsSkew() (shows bool) {
	m.ask(func(c *redis.Client) error {
		now, err := c.Time(m.stage.ctx).Result()
		shows = (time.Until(now) - m.skew).Abs() < time.Second/2
		return err
	})
	return shows
}
