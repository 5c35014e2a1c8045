-- Runs one step: one of those below, which read and change a master's
-- membership, or one of pages.lua. Follows state.lua, ledger.lua and pages.lua.
--
-- KEYS  state, then the keys that the step names
-- ARGV  after those of common.lua: the step's name; the standing, nonce and
--       seating that the master must still have, or three empty strings; then
--       the step's arguments
-- Reply after those of common.lua, the strings that each step describes; or the
--       error RFMOVED

local FIRST = 7 -- the index in ARGV of a step's first argument

local MARKED_AT = 'marked' -- the field with the time of the mark, which state.extra then has
local state, refusal = read_state(MARKED_AT)
if not state then
  return refusal
elseif ARGV[4] ~= '' and (ARGV[4] ~= state.standing or ARGV[5] ~= state.nonce or ARGV[6] ~= state.seating) then
  return redis.error_reply('RFMOVED the membership changed')
end
local ledger = open_ledger()
local millis, reply, bytes, steps = ledger.millis, { '', '' }, 0, {}

local function append(...)
  for _, value in ipairs({ ... }) do
    local FRAMING = 8
    value = type(value) == 'number' and digits(value) or value
    reply[#reply + 1], bytes = value, bytes + #value + FRAMING
  end
  return bytes
end

local function raise(key, field, value)
  if tonumber(value) > tonumber(call('HGET', key, field) or 0) then
    call('HSET', key, field, value)
    return true
  end
end

-- Reply: mark's age, contested, floor, peak, clock, promoted.
function steps.status()
  local more = call('HMGET', STATE, 'marked', 'contested', 'peak')
  reply[2] = write_refusal()
  append(millis - tonumber(more[1] or millis), more[2] == state.nonce and 1 or 0, state.began, more[3] or 0, millis, state.promoted and 1 or 0)
  return eviction_refusal()
end

-- Arguments: a new nonce; '1' if its seat is contested; '1' if its seating is of
-- another group; and, if the group has a past, its size, longest lease and
-- highest token, what the client knows of it, the text that this replaces, and its lead.
-- A master that has a nonce loses it only if the caller has said which state it expects.
-- Reply: as status.
function steps.mark(nonce, contested, forget, n, ttl, peak, told, told_before, lead)
  if state.nonce == '' or ARGV[4] ~= '' then
    -- The time is added, so that a mark that is replayed never brings an old nonce back.
    nonce = nonce .. digits(millis)
    call('HSET', STATE, 'v', FORMAT, 'run', state.run, 'standing', 'marked', 'member', '0', 'nonce', nonce, 'marked', digits(millis))
    call('HDEL', STATE, 'stamp', 'lineage', 'copier', 'copying', 'contested')
    if contested == '1' then
      call('HSET', STATE, 'contested', nonce)
    end
    if forget == '1' then
      call('HDEL', STATE, 'seating')
    end
  elseif state.standing ~= 'marked' then
    n = '0'
  elseif tonumber(state.extra) > millis then -- the clock was set back, so the wait begins again
    call('HSET', STATE, 'marked', digits(millis))
  end
  if n ~= '0' then
    call('HSET', STATE, 'n', n)
    raise(STATE, 'ttl', ttl)
    raise(STATE, 'peak', peak)
    raise(STATE, 'lead', lead)
    -- A client that has not read what another told the master may know less.
    if state.told == told_before then
      call('HSET', STATE, 'told', told)
    end
  end
  state = read_state(MARKED_AT)
  return steps.status()
end

-- Gives the master a new standing and seating. The wait before an admission is
-- not checked here, but by ripe in quorum/plan.go.
function steps.change(standing, seating, n, floor, ttl, lead)
  local admitted = standing == 'member' or standing == 'sealed'
  call('HSET', STATE, 'standing', standing, 'member', admitted and '1' or '0', 'seating', seating)
  call('HDEL', STATE, 'stamp')
  raise(STATE, 'ttl', ttl)
  raise(STATE, 'floor', floor)
  raise(STATE, 'lead', lead)
  if standing ~= 'marked' then
    call('HSET', STATE, 'n', n)
    call('HDEL', STATE, 'told') -- the seating says as much from now on
  end
  if standing == 'member' and state.standing ~= 'member' then
    call('HDEL', STATE, 'marked', 'copier', 'copying', 'contested', 'peak')
  end
  state = read_state(MARKED_AT)
end

-- Keeps other repairers away for some milliseconds. It only saves work.
function steps.reserve(client, time)
  local LONGEST = 5000
  local copier = call('HMGET', STATE, 'copier', 'copying')
  local left = tonumber(copier[2] or 0) - millis
  if copier[1] ~= client and left > 0 and left <= LONGEST then
    return redis.error_reply('RFBUSY another client is copying')
  end
  call('HSET', STATE, 'copier', client, 'copying', digits(millis + tonumber(time)))
end

add_page_steps(steps, ledger, append, raise, FIRST)

local failure = steps[ARGV[3]](unpack(ARGV, FIRST))
reply[1] = state.presence
return failure or reply
