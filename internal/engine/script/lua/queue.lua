-- The wait queues, for batch.lua. They decide only who is granted a free key
-- first; exclusion never depends on them.
--
--   WAITERS                sorted set: every waiter, scored by when it counts as dead
--   key .. QUEUE .. mode   sorted set: the waiters for one name, scored by ticket
--   key .. LIMITS          sorted set: the modes of the limited locks that wait for one name
--   WAKE .. client         channel: a waiter whose turn has come, and for a limited lock a free slot
--   TURN .. waiter         list: one item once an exclusive waiter's turn has come, for an acquire that it has parked
--   TURN .. holder         list: has items once that parked acquire is withdrawn
--
-- The ledger lists each name that has waiters, so that the others need not look at any queue.
-- A mode is '' for an exclusive lock, ':shared', or ':' and the limit.
--
-- Takes  what common.lua, release.lua and server.lua give, and open_slots
-- Gives  open_queues

local function open_queues(ledger)
  local READERS, LIMITS = ':shared', '__redfence__limits'
  local PATIENCE = 2500 -- milliseconds that a silent waiter keeps its place
  local CLIENT_ID_LENGTH = 16
  local TURN = sub(STATE, 1, -#'state' - 1) .. 'turn:'
  local now = micros()
  local millis = math.floor(now / 1000)
  local queues = {}

  -- The key of the name that a slot's key belongs to.
  local function base_of(key)
    return sub(key, 1, (find(key, '__redfence__slot', 1, true) or 0) - 1)
  end

  -- The milliseconds until a waiter counts as dead.
  local function left_of(waiter)
    return tonumber(call('ZSCORE', WAITERS, waiter) or 0) - millis
  end

  -- The first live waiter, the milliseconds until it counts as dead, and its ticket. With
  -- an offset, so many members at the front of the queue are passed over.
  local function first(key, mode, offset)
    local rank = offset and digits(offset) or '0'
    while anyone_waits do
      local front = call('ZRANGE', key .. QUEUE .. mode, rank, rank, 'WITHSCORES')
      if not front[1] then
        return nil
      end
      local left = left_of(front[1])
      if left > 0 then
        return front[1], left, tonumber(front[2])
      end
      call('ZREM', key .. QUEUE .. mode, front[1])
    end
  end

  -- If someone is ahead of a reader or an exclusive waiter, the milliseconds until that one counts as dead.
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
    local ticket, ROOM = now, 1000 -- a waiter's ticket rises by one whenever it parks anew
    for _, queue in ipairs(anyone_waits and { mode, mode == '' and READERS or '' } or {}) do
      ticket = math.max(ticket, tonumber(call('ZRANGE', base_of(key) .. QUEUE .. queue, '-1', '-1', 'WITHSCORES')[2] or 0) + ROOM)
    end
    return ticket
  end

  -- A waiter is not told of a key that its own attempt freed. An ACL may deny
  -- the channel; the waiter then polls.
  local function publish(waiter, released, suffix)
    if not find(released, waiter .. '.', 1, true) then
      pcall_redis('PUBLISH', sub(STATE, 1, -#'state' - 1) .. 'wake:' .. sub(waiter, 1, CLIENT_ID_LENGTH), waiter .. suffix)
    end
  end

  -- Ends the pop that an acquire is parked behind, or the next one to come. A list is filled only once, so it
  -- cannot grow. Returns false if an ACL denies the push.
  local function unpark(id, ...)
    if call('EXISTS', TURN .. id) == 1 then
      return true
    end
    return type(pcall_redis('RPUSH', TURN .. id, ...)) == 'number' and call('PEXPIRE', TURN .. id, PATIENCE) == 1
  end

  -- The pop takes one item, and the other tells the acquire behind it to take nothing.
  function queues.withdraw(holder)
    unpark(holder, '', '')
  end

  -- Whether a parked acquire has not been withdrawn, and its waiter is still in line with no later ticket.
  function queues.awaits(key, holder, waiter, ticket)
    if call('EXISTS', TURN .. holder) == 1 then
      call('DEL', TURN .. holder)
      return false
    end
    local rank = left_of(waiter) > 0 and call('ZSCORE', key .. QUEUE, waiter)
    return rank and tonumber(rank) <= (tonumber(ticket) or 0)
  end

  -- An item that outlasted its turn would end the next pop too early.
  function queues.end_turn(waiter)
    call('DEL', TURN .. waiter)
  end

  local slots

  -- Opens slots.lua on first use, so that other kinds of lock do not pay for it.
  function queues.slots()
    slots = slots or open_slots(ledger, {
      PATIENCE = PATIENCE,
      first = first,
      left = left_of,
      publish = publish,
      limits = function(base)
        return call('ZRANGE', base .. LIMITS, '0', '-1')
      end,
    })
    return slots
  end

  -- Wakes the waiters for slots, once for all that the call has freed. They also
  -- look by themselves, so a failure here must not cost the call its reply.
  function queues.flush()
    if slots then
      pcall(slots.flush)
    end
  end

  -- Tells those whose turn has come, after a holder or a waiter in mode has gone.
  -- Those who wait for a slot are told by queues.flush.
  function queues.wake(key, mode, released)
    local base = base_of(key)
    if call('EXISTS', base .. LIMITS) == 1 then
      local _, slot = queues.slots().parse(key)
      queues.slots().changed(base, slot, mode, released)
    end
    local value = key == base and ledger.read(key).value
    if key ~= base or value and (value ~= SHARED or mode == READERS) then
      return
    end
    local writer, _, rank = first(key, '')
    if writer and not value and not queues.ahead(key, '', writer, rank) then
      -- Without the push, only the channel can end a parked attempt, so it tells even of the client's own release.
      local pushed = unpark(writer, '')
      publish(writer, pushed and released or '', '')
    elseif mode ~= READERS and first(key, READERS) then
      local readers = call('ZRANGE', key .. QUEUE .. READERS, '0', '-1', 'WITHSCORES')
      for i = 1, #readers, 2 do
        if not writer or tonumber(readers[i + 1]) <= rank then
          publish(readers[i], released, '')
        end
      end
    end
  end

  -- A client's writers of one name share a place, and so do its readers. Its ticket only rises.
  function queues.join(key, mode, waiter, ticket)
    local queue = base_of(key) .. QUEUE .. mode
    local before = call('ZSCORE', queue, waiter)
    if not before or tonumber(before) < tonumber(ticket) then
      call('ZADD', queue, ticket, waiter)
    end
    call('HSET', STATE, ENTRY .. base_of(key) .. QUEUE, digits(millis + PATIENCE))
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
    local base = base_of(key)
    if not anyone_waits then
      return false
    end
    local was = call('ZREM', WAITERS, waiter) + call('ZREM', base .. QUEUE .. mode, waiter) > 0
    if was and call('EXISTS', base .. QUEUE, base .. QUEUE .. READERS, base .. LIMITS) == 0 then
      call('HDEL', STATE, ENTRY .. base .. QUEUE)
    end
    return was
  end

  return queues
end
