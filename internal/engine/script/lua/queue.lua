-- The wait queues, for batch.lua. They decide only who is granted a free key
-- first; exclusion never depends on them.
--
--   KEYS[2]                sorted set: every waiter, scored by when it counts as dead
--   key .. QUEUE .. mode   sorted set: the waiters for one name, scored by ticket
--   key .. LIMITS          sorted set: the modes of the limited locks that wait for one name
--   WAKE .. client         channel: a waiter whose turn has come, and for a limited lock a free slot
--
-- A mode is '' for an exclusive lock, ':shared', or ':' and the limit.

local function open_queues()
  local WAITERS = KEYS[2]
  local QUEUE, SLOT, READERS = '__redfence__queue', '__redfence__slot', ':shared'
  local LIMITS = '__redfence__limits'
  local PATIENCE = 2500 -- milliseconds that a silent waiter keeps its place
  local CLIENT_ID_LENGTH = 16
  local now = micros()
  local millis = math.floor(now / 1000)
  local queues = {}

  -- The key of the name that a slot's key belongs to.
  local function base_of(key)
    return sub(key, 1, (find(key, SLOT, 1, true) or 0) - 1)
  end

  -- The first live waiter, the milliseconds until it counts as dead, and its ticket.
  local function first(key, mode)
    while anyone_waits do
      local front = call('ZRANGE', key .. QUEUE .. mode, '0', '0', 'WITHSCORES')
      if not front[1] then
        return nil
      end
      local left = tonumber(call('ZSCORE', WAITERS, front[1]) or 0) - millis
      if left > 0 then
        return front[1], left, tonumber(front[2])
      end
      call('ZREM', key .. QUEUE .. mode, front[1])
    end
  end

  -- If someone is ahead of waiter, the milliseconds until that one counts as dead.
  function queues.ahead(key, mode, waiter, ticket)
    local front, left, rank = first(base_of(key), mode == READERS and '' or mode)
    ticket = tonumber(ticket) or math.huge
    if mode == READERS then
      return front and rank < ticket and left
    elseif front and front ~= waiter then
      return left
    elseif mode == '' then
      front, left, rank = first(key, READERS)
      return front and rank <= ticket and left
    end
  end

  -- A ticket behind everyone who waits for key, whatever the clocks say.
  function queues.next_ticket(key, mode)
    local ticket = now
    for _, queue in ipairs(anyone_waits and { mode, mode == '' and READERS or '' } or {}) do
      ticket = math.max(ticket, tonumber(call('ZRANGE', base_of(key) .. QUEUE .. queue, '-1', '-1', 'WITHSCORES')[2] or 0) + 1)
    end
    return ticket
  end

  -- A character for each slot of a limited lock: '1' if it is taken, else '0'.
  -- Slot 0 is the name's own key, so its exclusive waiters come first.
  function queues.slots(key, mode)
    local keys = { base_of(key) }
    for slot = 1, tonumber(sub(mode, 2)) - 1 do
      keys[slot + 1] = keys[1] .. SLOT .. slot
    end
    local taken = call('MGET', unpack(keys))
    taken[1] = taken[1] or first(keys[1], '')
    for i = 1, #keys do
      taken[i] = taken[i] and '1' or '0'
    end
    return table.concat(taken)
  end

  -- A waiter is not told of a key that its own attempt freed. An ACL may deny
  -- the channel; the waiter then polls.
  local function publish(waiter, released, suffix)
    if not find(released, waiter .. '.', 1, true) then
      pcall_redis('PUBLISH', sub(STATE, 1, -#'state' - 1) .. 'wake:' .. sub(waiter, 1, CLIENT_ID_LENGTH), waiter .. suffix)
    end
  end

  -- Tells those whose turn has come, after a holder or a waiter in mode has gone.
  function queues.wake(key, mode, released)
    local base = base_of(key)
    for _, limit in ipairs(call('ZRANGE', base .. LIMITS, '0', '-1')) do
      local waiter = first(base, limit)
      local free = waiter and find(queues.slots(base, limit), '0', 1, true)
      if free then
        publish(waiter, released, ' ' .. (free - 1))
      end
    end
    local value = key == base and pcall_redis('GET', key)
    if key ~= base or value and (value ~= SHARED or mode == READERS) then
      return
    end
    local writer, _, rank = first(key, '')
    if writer and not value and not queues.ahead(key, '', writer, rank) then
      publish(writer, released, '')
    elseif mode ~= READERS and first(key, READERS) then
      local readers = call('ZRANGE', key .. QUEUE .. READERS, '0', '-1', 'WITHSCORES')
      for i = 1, #readers, 2 do
        if not writer or tonumber(readers[i + 1]) <= rank then
          publish(readers[i], released, '')
        end
      end
    end
  end

  -- The callers of one client share a place, whose ticket only rises.
  function queues.join(key, mode, waiter, ticket)
    local queue = base_of(key) .. QUEUE .. mode
    call('ZADD', queue, 'GT', ticket, waiter)
    call('PEXPIRE', queue, PATIENCE)
    if mode ~= '' and mode ~= READERS then
      call('ZADD', base_of(key) .. LIMITS, '0', mode)
      call('PEXPIRE', base_of(key) .. LIMITS, PATIENCE)
    end
    call('ZADD', WAITERS, digits(millis + PATIENCE), waiter)
    call('ZREMRANGEBYSCORE', WAITERS, '-inf', digits(millis))
    call('PEXPIRE', WAITERS, PATIENCE)
    anyone_waits = true
  end

  -- Returns whether the waiter was in the queue.
  function queues.remove(key, mode, waiter)
    return anyone_waits and call('ZREM', WAITERS, waiter) + call('ZREM', base_of(key) .. QUEUE .. mode, waiter) > 0
  end

  return queues
end
