-- The waiters' queues, for batch.lua. They decide only who is granted a free
-- key first; exclusion never depends on them.
--
--   KEYS[2]           sorted set: every waiter, scored by when it counts as dead
--   key .. QUEUE      sorted set: the waiters for one lock, scored by ticket
--   WAKE .. client    channel: carries the id of a waiter whose turn has come

local WAITERS = KEYS[2]
local anyone_waits = call('EXISTS', WAITERS) == 1

-- Lua makes a script's functions anew on every call, so those that an
-- uncontended call does not need are made on demand.
local function open_queues()
  local QUEUE = '__redfence__queue'
  local PATIENCE = 2500 -- milliseconds that a silent waiter keeps its place
  local CLIENT_ID_LENGTH = 16
  local now = micros()
  local millis = math.floor(now / 1000)
  local queues = {}

  -- The first live waiter for key, and the milliseconds until it counts as dead.
  function queues.first(key)
    while anyone_waits do
      local waiter = call('ZRANGE', key .. QUEUE, '0', '0')[1]
      if not waiter then
        return nil
      end
      local left = tonumber(call('ZSCORE', WAITERS, waiter) or 0) - millis
      if left > 0 then
        return waiter, left
      end
      call('ZREM', key .. QUEUE, waiter)
    end
  end

  -- A ticket behind everyone who waits for key, whatever the clocks say.
  function queues.next_ticket(key)
    local last = anyone_waits and call('ZRANGE', key .. QUEUE, '-1', '-1', 'WITHSCORES')[2]
    return math.max(now, tonumber(last or 0) + 1)
  end

  -- Tells the first waiter that key is free, unless its own attempt freed it.
  function queues.wake(key, released)
    local waiter = queues.first(key)
    if waiter and not string.find(released, waiter .. '.', 1, true) and call('EXISTS', key) == 0 then
      local channel = string.sub(STATE, 1, -#'state' - 1) .. 'wake:' .. string.sub(waiter, 1, CLIENT_ID_LENGTH)
      -- An ACL may deny the channel; the waiter then polls.
      pcall_redis('PUBLISH', channel, waiter)
    end
  end

  function queues.join(key, waiter, ticket)
    call('ZADD', key .. QUEUE, ticket, waiter)
    call('PEXPIRE', key .. QUEUE, PATIENCE)
    call('ZADD', WAITERS, digits(millis + PATIENCE), waiter)
    call('ZREMRANGEBYSCORE', WAITERS, '-inf', digits(millis))
    call('PEXPIRE', WAITERS, PATIENCE)
    anyone_waits = true
    return queues.next_ticket(key)
  end

  function queues.leave(key, waiter)
    local was_first = queues.first(key) == waiter
    call('ZREM', key .. QUEUE, waiter)
    call('ZREM', WAITERS, waiter)
    if was_first then
      queues.wake(key, '')
    end
    return 1
  end

  return queues
end
