-- Reads the state hash, KEYS[1]. Every script starts with this text.
--
-- Fields of the hash:
--   v       format version
--   run     the run_id that the master was marked or admitted under
--   nonce   names this stay in the group, from the mark on
--   marked  when it was marked, in Unix milliseconds
--   member  '1' once admitted
--   n       the number of masters; its presence shows past membership
--   cohort  the nonces that were founded or recovered together
--   ttl     the longest lease granted, in milliseconds
--   floor   lies under every counter
--   copier, copying   which client is repairing the master, and until when
--   0..4095 the counters
--
-- Lua prints numbers of 1e14 and more inexactly, so tokens are never joined to
-- strings: they go to Redis as arguments of their own, or through digits().

local call, pcall_redis, tonumber, KEYS, ARGV = redis.call, redis.pcall, tonumber, KEYS, ARGV
local STATE = KEYS[1]
local FORMAT = '1'
local NO_RUN = '-' -- stands for the run_id where INFO is denied or missing
local BLOCKED = 'rf1 blocked'

local function digits(number)
  return string.format('%d', number)
end

local function micros()
  local time = call('TIME')
  return tonumber(time[1]) * 1000000 + tonumber(time[2])
end

-- Returns the state, or nil and the error to reply with. `run` is the server's
-- own, and `current` says that the hash was written under it.
local function read_state()
  local stored = call('HMGET', STATE, 'v', 'run', 'member', 'n', 'floor', 'ttl')
  local version, stored_run = stored[1], stored[2]
  if version and version ~= FORMAT then
    return nil, redis.error_reply('RFFORMAT ' .. version)
  end
  local info = pcall_redis('INFO', 'server')
  local at = type(info) == 'string' and string.find(info, 'run_id:', 1, true)
  local run = at and string.sub(info, at + 7, at + 46) or NO_RUN
  if stored_run == NO_RUN and run ~= NO_RUN then
    -- Written by a client that may not call INFO; watch for restarts from now on.
    pcall_redis('HSET', STATE, 'run', run)
  end
  local current = stored_run == run or stored_run == NO_RUN or (stored_run and run == NO_RUN)
  return {
    blank = not version, run = run, current = current, member = current and stored[3] == '1',
    n = stored[4], floor = tonumber(stored[5] or 0), ttl = tonumber(stored[6] or 0),
  }
end
