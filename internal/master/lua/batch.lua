-- Runs one batch of a lane. Follows state.lua and queue.lua.
--
-- KEYS  state, waiters, then one key for each release, acquire and operation
-- ARGV  n (0 turns the membership check off), the counts of releases, raises
--       and acquires, then in that order:
--         release    holder
--         raise      slot, token
--         acquire    holder, slot, ttl
--         operation  name and four arguments, as in `operations` below
-- Reply the run_id ('' if it was not read), then one result for each key: an
--       error's text, one of the codes below, or what the function returns

local OUTSIDER, MISSING, HELD, REGAINED, UNKNOWN = -1, 0, 1, 2, 3

local n = ARGV[1]
local releases, raises, acquires = tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local reply, key_at, arg_at = { '' }, 3, 5
if n ~= '0' and stored_n and stored_n ~= n then
  return redis.error_reply('RFSIZE ' .. stored_n)
end

local function is_member()
  return (same_run() and stored_member == '1') or n == '0'
end

-- Releases go first: they free memory, so they pass on a full master.
if releases > 0 then
  local holders, doomed = call('MGET', unpack(KEYS, 3, 2 + releases)), {}
  for i = 1, releases do
    if holders[i] == ARGV[4 + i] then
      doomed[#doomed + 1] = KEYS[2 + i]
      reply[1 + i] = HELD
    elseif not is_member() then
      reply[1 + i] = OUTSIDER
    else
      reply[1 + i] = holders[i] == BLOCKED and UNKNOWN or MISSING
    end
  end
  if doomed[1] then
    call('DEL', unpack(doomed))
  end
  for i = 1, releases do
    pcall(wake, KEYS[2 + i], ARGV[4 + i])
    if anyone_waits == false then
      break
    end
  end
  key_at, arg_at = key_at + releases, arg_at + releases
end

if raises == 0 and key_at > #KEYS then
  reply[1] = run or ''
  return reply
end

local member = is_member()
reply[1] = run
if n == '0' and not version then
  floor = micros()
  call('HSET', STATE, 'v', FORMAT, 'floor', digits(floor))
end

-- Counters are read once and written once for the whole batch.
local counters, changes, changed = {}, {}, 0
local voted = false

local function counter(slot)
  return counters[slot] or math.max(tonumber(call('HGET', STATE, slot) or 0), floor)
end

local function store(field, text)
  changes[changed + 1], changes[changed + 2] = field, text
  changed = changed + 2
end

local function note_ttl(ttl)
  if tonumber(ttl) > longest_ttl then
    longest_ttl = tonumber(ttl)
    store('ttl', ttl)
  end
end

if member and raises + acquires > 0 then
  local slots = {}
  for i = 1, raises do
    slots[i] = ARGV[arg_at + 2 * i - 2]
  end
  for i = 1, acquires do
    slots[raises + i] = ARGV[arg_at + 2 * raises + 3 * i - 2]
  end
  local values = call('HMGET', STATE, unpack(slots))
  for i = 1, #slots do
    local value = tonumber(values[i] or 0)
    counters[slots[i]] = value > floor and value or floor
  end
  for i = 1, raises do
    local slot, token = slots[i], ARGV[arg_at + 2 * i - 1]
    if tonumber(token) > counters[slot] then
      counters[slot] = tonumber(token)
      store(slot, token)
    end
  end
end
arg_at = arg_at + 2 * raises

local noted_ttl

-- Returns the incremented counter, or {who is in the way, for how many
-- milliseconds, a ticket}.
local function acquire(key, holder, slot, ttl, waiter)
  local first, patience
  if anyone_waits ~= false then
    first, patience = first_waiter(key)
  end
  local its_turn = not first or first == waiter
  if not (its_turn and call('SET', key, holder, 'NX', 'PX', ttl)) then
    local current = call('GET', key)
    if not current then
      return { '', patience, next_ticket(key) }
    elseif current ~= holder then
      return { current, call('PTTL', key), next_ticket(key) }
    end
  end
  if ttl ~= noted_ttl then
    noted_ttl = ttl
    note_ttl(ttl)
  end
  local value = counter(slot) + 1
  counters[slot], voted = value, true
  store(slot, digits(value))
  return value
end

-- One bad key must not fail the rest of the batch.
local function result(ok, value)
  if ok then
    return value
  end
  return type(value) == 'table' and value.err or tostring(value)
end

for _ = 1, acquires do
  if member then
    reply[key_at - 1] = result(pcall(acquire, KEYS[key_at], ARGV[arg_at], ARGV[arg_at + 1], ARGV[arg_at + 2]))
  else
    reply[key_at - 1] = OUTSIDER
  end
  key_at, arg_at = key_at + 1, arg_at + 3
end

if key_at <= #KEYS then
  local operations = { acquire = acquire, join = join, leave = leave }

  -- Returns HELD for a vote, or {the counter} that is already at or past token.
  function operations.vote(key, holder, slot, token)
    if call('GET', key) ~= holder then
      return MISSING
    elseif counter(slot) >= tonumber(token) then
      return { counter(slot) }
    end
    counters[slot], voted = tonumber(token), true
    store(slot, token)
    return HELD
  end

  -- Passes the key from `previous` to `holder`, which differ in a hand-over,
  -- and never shortens it.
  function operations.extend(key, holder, previous, ttl)
    local current = call('GET', key)
    if current and current ~= previous and current ~= holder then
      return current == BLOCKED and UNKNOWN or MISSING
    end
    note_ttl(ttl)
    if not current then
      call('SET', key, holder, 'PX', ttl)
      return REGAINED
    elseif current ~= holder then
      call('SET', key, holder, 'KEEPTTL')
    end
    if call('PTTL', key) < tonumber(ttl) then
      call('PEXPIRE', key, ttl)
    end
    return HELD
  end

  -- Returns {ballot, value}, and from now on refuses lower ballots. Ballot 0 only reads.
  function operations.promise(key, ballot)
    local record = call('HMGET', key, 'promised', 'ballot', 'value')
    if ballot ~= '0' then
      if tonumber(ballot) < tonumber(record[1] or 0) then
        return MISSING
      end
      call('HSET', key, 'promised', ballot)
    end
    return { tonumber(record[2] or 0), record[3] or '' }
  end

  function operations.accept(key, ballot, value)
    if tonumber(ballot) < tonumber(call('HGET', key, 'promised') or 0) then
      return MISSING
    end
    call('HSET', key, 'promised', ballot, 'ballot', ballot, 'value', value)
    return HELD
  end

  for at = key_at, #KEYS do
    local name = ARGV[arg_at]
    if member or name == 'leave' then
      reply[at - 1] = result(pcall(operations[name], KEYS[at], unpack(ARGV, arg_at + 1, arg_at + 4)))
    else
      reply[at - 1] = OUTSIDER
    end
    arg_at = arg_at + 5
  end
end

if changed > 0 then
  local written = pcall_redis('HSET', STATE, unpack(changes))
  -- A vote that was not stored must not be counted. A lost raise only costs a round.
  if voted and type(written) ~= 'number' then
    return redis.error_reply(written and written.err or 'ERR the counters could not be written')
  end
end
return reply
