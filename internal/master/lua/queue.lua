-- The waiters' queues, for batch.lua. They decide only who is granted a free
-- key first; exclusion never depends on them.
--
--   KEYS[2]           sorted set: every waiter, scored by when it counts as dead
--   key .. QUEUE      sorted set: the waiters for one lock, scored by ticket
--   WAKE .. client    channel: carries the id of a waiter whose turn has come

local WAITERS = KEYS[2]
local QUEUE = '__redfence__queue'
local PATIENCE = 2500 -- milliseconds that a silent waiter keeps its place
local CLIENT_ID_LENGTH = 16

local anyone_waits, now -- both read only when needed

local function clock()
  now = now or micros()
  return now
end

-- The first live waiter for key, and the milliseconds until it counts as dead.
local function first_waiter(key)
  if anyone_waits == nil then
    anyone_waits = call('EXISTS', WAITERS) == 1
  end
  while anyone_waits do
    local waiter = call('ZRANGE', key .. QUEUE, '0', '0')[1]
    if not waiter then
      return nil
    end
    local left = tonumber(call('ZSCORE', WAITERS, waiter) or 0) - math.floor(clock() / 1000)
    if left > 0 then
      return waiter, left
    end
    call('ZREM', key .. QUEUE, waiter)
  end
end

-- A ticket behind everyone who waits for key, whatever the clocks say.
local function next_ticket(key)
  local last = anyone_waits ~= false and call('ZRANGE', key .. QUEUE, '-1', '-1', 'WITHSCORES')[2]
  return math.max(clock(), tonumber(last or 0) + 1)
end

-- Tells the first waiter that key is free, unless its own attempt freed it.
local function wake(key, released)
  local waiter = first_waiter(key)
  if waiter and not string.find(released, waiter .. '.', 1, true) and call('EXISTS', key) == 0 then
    local channel = string.sub(STATE, 1, -#'state' - 1) .. 'wake:' .. string.sub(waiter, 1, CLIENT_ID_LENGTH)
    -- An ACL may deny the channel; the waiter then polls.
    pcall_redis('PUBLISH', channel, waiter)
  end
end

local function join(key, waiter, ticket)
  local millis = math.floor(clock() / 1000)
  call('ZADD', key .. QUEUE, ticket, waiter)
  call('PEXPIRE', key .. QUEUE, PATIENCE)
  call('ZADD', WAITERS, digits(millis + PATIENCE), waiter)
  call('ZREMRANGEBYSCORE', WAITERS, '-inf', digits(millis))
  call('PEXPIRE', WAITERS, PATIENCE)
  anyone_waits = true
  return next_ticket(key)
end

local function leave(key, waiter)
  local was_first = first_waiter(key) == waiter
  call('ZREM', key .. QUEUE, waiter)
  call('ZREM', WAITERS, waiter)
  if was_first then
    wake(key, '')
  end
  return 1
end
