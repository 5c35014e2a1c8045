-- Runs one batch of a lane. Follows state.lua, queue.lua and operations.lua.
--
-- KEYS  state, waiters, then one key for each release, acquire and operation
-- ARGV  n (0 turns the membership check off), the counts of releases, raises
--       and acquires, the acquires' ttl, then in that order:
--         release    holder
--         raise      slot, token
--         acquire    holder, slot
--         operation  name and four arguments
-- Reply the run_id ('' if it was not read), then one result for each key: an
--       error's text, a code of operations.lua, or what the function returns

local n, releases, raises, acquires = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local reply, key_at, arg_at = { '' }, 3 + releases, 6 + releases
local queues = anyone_waits and open_queues()

-- Releases go first: they free memory, so they pass on a full master.
if releases > 0 then
  local holders, doomed, count = call('MGET', unpack(KEYS, 3, 2 + releases)), {}, 0
  for i = 1, releases do
    if holders[i] == ARGV[5 + i] then
      count = count + 1
      doomed[count], reply[1 + i] = KEYS[2 + i], HELD
    else
      reply[1 + i] = holders[i] == BLOCKED and UNKNOWN or MISSING
    end
  end
  if count > 0 then
    call('DEL', unpack(doomed))
  end
  for i = 1, queues and releases or 0 do
    queues.wake(KEYS[2 + i], ARGV[5 + i])
  end
  -- Reading the state is most of what a small call costs.
  if count == releases and arg_at > #ARGV then
    return reply
  end
end

local state, refusal = read_state()
if not state then
  return refusal
elseif n ~= '0' and state.n and state.n ~= n then
  return redis.error_reply('RFSIZE ' .. state.n)
elseif n == '0' and state.blank then
  state.floor = micros()
  call('HSET', STATE, 'v', FORMAT, 'floor', digits(state.floor))
end
local member, floor = state.member or n == '0', state.floor
reply[1] = state.run

if not member then
  for i = 2, 1 + releases + acquires do
    reply[i] = reply[i] == HELD and HELD or OUTSIDER
  end
elseif raises > 0 then
  local slots, changes = {}, {}
  for i = 1, raises do
    slots[i] = ARGV[arg_at + 2 * i - 2]
  end
  for i, counter in ipairs(call('HMGET', STATE, unpack(slots))) do
    local token = ARGV[arg_at + 2 * i - 1]
    if tonumber(token) > tonumber(counter or 0) then
      local at = #changes
      changes[at + 1], changes[at + 2] = slots[i], token
    end
  end
  if changes[1] then
    pcall_redis('HSET', STATE, unpack(changes)) -- a lost raise only costs a round
  end
end
arg_at = arg_at + 2 * raises

local noted_ttl

local function note_ttl(ttl)
  noted_ttl = ttl
  if tonumber(ttl) > state.ttl then
    state.ttl = tonumber(ttl)
    call('HSET', STATE, 'ttl', ttl)
  end
end

-- Returns the incremented counter, or {who is in the way, for how many
-- milliseconds, a ticket}. One bad key must not fail the rest of the batch.
local function acquire(key, holder, slot, ttl, waiter)
  local first, patience
  if anyone_waits then
    first, patience = queues.first(key)
  end
  local set = (not first or first == waiter) and pcall_redis('SET', key, holder, 'NX', 'PX', ttl)
  if not set then
    local current = pcall_redis('GET', key)
    if type(current) == 'table' then
      return current.err
    elseif current ~= holder then
      queues = queues or open_queues()
      return { current or '', current and call('PTTL', key) or patience, queues.next_ticket(key) }
    end
  elseif set.err then
    return set.err
  end
  if ttl ~= noted_ttl then
    note_ttl(ttl)
  end
  local counter = call('HINCRBY', STATE, slot, '1')
  if counter <= floor then
    counter = floor + 1
    call('HSET', STATE, slot, digits(counter))
  end
  return counter
end

if member then
  local ttl, at = ARGV[5], arg_at
  for i = key_at, key_at + acquires - 1 do
    reply[i - 1] = acquire(KEYS[i], ARGV[at], ARGV[at + 1], ttl)
    at = at + 2
  end
end
key_at, arg_at = key_at + acquires, arg_at + 2 * acquires

if key_at <= #KEYS then
  queues = queues or open_queues()
  local operations = open_operations(floor, note_ttl)
  operations.acquire, operations.join, operations.leave = acquire, queues.join, queues.leave
  for i = key_at, #KEYS do
    local name, ok, result = ARGV[arg_at], true, OUTSIDER
    if member or name == 'leave' then
      ok, result = pcall(operations[name], KEYS[i], unpack(ARGV, arg_at + 1, arg_at + 4))
    end
    reply[i - 1] = ok and result or type(result) == 'table' and result.err or tostring(result)
    arg_at = arg_at + 5
  end
end
return reply
