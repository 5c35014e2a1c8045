-- The steps of a repair, and of an inspection. Follows state.lua.
--
-- KEYS  state, then the keys that the step names
-- ARGV  the step's name; a nonce and a membership ('1' or '0') that the master
--       must still have, or two empty strings; then the step's arguments
-- Reply an array of strings, as described at each step, or the error RFMOVED

local OURS = 'rf1 '
local RECORD = '__redfence__once'
local QUEUE = '__redfence__queue'
local RESERVATION = 1000 -- milliseconds

local state, refusal = read_state()
if not state then
  return refusal
end
local run, member = state.run, state.member
local nonce = state.current and call('HGET', STATE, 'nonce') or ''
local millis = math.floor(micros() / 1000)
if ARGV[3] ~= '' and (ARGV[2] ~= nonce or (ARGV[3] == '1') ~= (member == true)) then
  return redis.error_reply('RFMOVED the membership changed')
end

local function append(list, ...)
  for _, value in ipairs({ ... }) do
    list[#list + 1] = value
  end
end

-- The holder of key and its milliseconds left, if key is one of our locks.
local function lease(key)
  local holder = pcall_redis('GET', key)
  if type(holder) == 'string' and string.sub(holder, 1, #OURS) == OURS then
    local left = call('PTTL', key)
    if left >= 0 then
      return holder, left
    end
  end
end

local function raise(key, field, value)
  if tonumber(value) > tonumber(call('HGET', key, field) or 0) then
    call('HSET', key, field, value)
    return true
  end
end

local steps = {}

-- Reply: run_id, member, n, nonce, mark's age, cohort, floor, longest ttl, clock.
function steps.status()
  local more = call('HMGET', STATE, 'marked', 'cohort')
  return {
    run, member and '1' or '0', state.n or '', nonce, digits(millis - tonumber(more[1] or millis)),
    more[2] or '', digits(state.floor), digits(state.ttl), digits(millis),
  }
end

-- Argument: a new nonce. Reply: as status.
function steps.mark(new_nonce)
  if not member and nonce == '' then
    nonce = new_nonce .. digits(millis) -- so that a replayed mark never revives an old one
    call('HSET', STATE, 'v', FORMAT, 'run', run, 'member', '0', 'nonce', nonce, 'marked', digits(millis))
    call('HDEL', STATE, 'cohort', 'copier', 'copying')
  elseif not member and tonumber(call('HGET', STATE, 'marked')) > millis then
    call('HSET', STATE, 'marked', digits(millis))
  end
  return steps.status()
end

function steps.admit(n, new_floor, ttl, cohort)
  raise(STATE, 'floor', new_floor)
  raise(STATE, 'ttl', ttl)
  call('HSET', STATE, 'member', '1', 'n', n, 'cohort', cohort)
  call('HDEL', STATE, 'marked', 'copier', 'copying')
  return {}
end

function steps.reserve(client)
  local copier = call('HMGET', STATE, 'copier', 'copying')
  local left = tonumber(copier[2] or 0) - millis
  if copier[1] ~= client and left > 0 and left <= RESERVATION then
    return redis.error_reply('RFBUSY another client is copying')
  end
  call('HSET', STATE, 'copier', client, 'copying', digits(millis + RESERVATION))
  return {}
end

-- Reply: the next cursor, then for each lock 'lease', key, holder, left, ''
-- and for each job 'record', key, value, ballot, promised.
function steps.scan(cursor, pattern, count)
  local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', count)
  local found = { page[1] }
  for _, key in ipairs(page[2]) do
    if string.sub(key, -#RECORD) == RECORD then
      local record = call('HMGET', key, 'value', 'ballot', 'promised')
      append(found, 'record', key, record[1] or '', record[2] or '0', record[3] or '0')
    else
      local holder, left = lease(key)
      if holder then
        append(found, 'lease', key, holder, digits(left), '')
      end
    end
  end
  return found
end

-- Reply: for each key its holder ('' for none) and milliseconds left.
function steps.leases()
  local found = {}
  for i = 2, #KEYS do
    local holder, left = lease(KEYS[i])
    append(found, holder or '', digits(left or 0))
  end
  return found
end

-- Reply: for each key any client's value ('' for none), milliseconds left, and live waiters.
function steps.inspect(waiters_key, n)
  if n ~= '0' and state.n and state.n ~= n then
    return redis.error_reply('RFSIZE ' .. state.n)
  end
  local found = {}
  for i = 2, #KEYS do
    local holder, waiting = pcall_redis('GET', KEYS[i]), 0
    for _, waiter in ipairs(call('ZRANGE', KEYS[i] .. QUEUE, '0', '-1')) do
      if tonumber(call('ZSCORE', waiters_key, waiter) or 0) > millis then
        waiting = waiting + 1
      end
    end
    append(found, type(holder) == 'string' and holder or '', digits(call('PTTL', KEYS[i])), digits(waiting))
  end
  return found
end

-- Arguments: slots. Reply: their counters, '0' for one that was never written.
function steps.counters(...)
  local values = call('HMGET', STATE, ...)
  for i = 1, select('#', ...) do
    values[i] = values[i] or '0'
  end
  return values
end

-- Arguments: slot, value for each counter.
function steps.merge_counters()
  for at = 4, #ARGV, 2 do
    raise(STATE, ARGV[at], ARGV[at + 1])
  end
  return {}
end

-- Arguments: holder, milliseconds left for each key.
function steps.merge_leases()
  for i = 2, #KEYS do
    local key, holder, left = KEYS[i], ARGV[2 * i], tonumber(ARGV[2 * i + 1])
    local current, current_left = lease(key)
    if current then
      call('SET', key, current == holder and holder or BLOCKED, 'PX', digits(math.max(left, current_left, 1)))
    elseif not call('SET', key, holder, 'NX', 'PX', digits(math.max(left, 1))) then
      -- Another library's lock, if it expires. Its release must not free ours.
      current_left = call('PTTL', key)
      if current_left >= 0 and call('TYPE', key).ok == 'string' then
        call('SET', key, BLOCKED, 'PX', digits(math.max(left, current_left, 1)))
      end
    end
  end
  return {}
end

-- Arguments: value, ballot, promised for each key.
function steps.merge_records()
  for i = 2, #KEYS do
    local at = 3 * i - 2
    raise(KEYS[i], 'promised', ARGV[at + 2])
    if raise(KEYS[i], 'ballot', ARGV[at + 1]) then
      call('HSET', KEYS[i], 'value', ARGV[at])
    end
  end
  return {}
end

return steps[ARGV[1]](unpack(ARGV, 4))
