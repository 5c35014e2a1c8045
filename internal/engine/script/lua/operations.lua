-- The requests of batch.lua other than the plain acquire and release. Each
-- takes a key and its own arguments, and returns one of release.lua's codes unless it
-- says otherwise. Any of them may run twice.
--
-- Takes  what common.lua, release.lua and server.lua give, list_job and open_holders
-- Gives  open_operations

local function open_operations(state, ledger, queues, note_ttl, grant)
  local READERS = ':shared'
  local operations, opened, millis = {}, nil, ledger.millis

  local function holders()
    opened = opened or open_holders(ledger)
    return opened
  end

  local function is_limited(mode)
    return mode ~= '' and mode ~= READERS
  end

  local function member_of(holder, mode)
    return (mode == READERS and 'r' or 'w') .. holder
  end

  local function read_lock(key)
    local lock = ledger.read(key)
    if lock.value == NO_TEXT and call('PTTL', key) < 0 then
      call('GET', key) -- raises WRONGTYPE: a key that never expires is no lock, and waiting for it would be in vain
    end
    return lock
  end

  local function count_of(counter)
    return math.max(tonumber(call('HGET', STATE, counter) or 0), state.floor)
  end

  -- The code for a holder that does not have a lock.
  local function absence(lock, holder)
    return ledger.is_forced_out(lock.key, holder) and FORCED_OUT or lock.value and lock.value ~= SHARED and TAKEN or MISSING
  end

  -- Grants a lock that is free, or that an earlier run of the same request has taken.
  local function take(lock, holder, counter, ttl)
    local count = grant(counter, ttl)
    lock.foreign = false
    ledger.write(lock, holder, millis + ttl, count)
    return count
  end

  -- A key of another type costs a limited lock only that slot, whether it expires or not.
  local function acquire_slot(key, holder, counter, ttl, mode, waiter, ticket)
    local slots, lock = queues.slots(), ledger.read(key)
    local base, slot = slots.parse(key)
    if lock.value ~= holder then
      local patience, choices = slots.refuse(base, slot, not lock.value, mode, waiter, ticket)
      if patience then
        return { lock.value or '', lock.value and ledger.left(lock) or patience, queues.next_ticket(key, mode), choices }
      end
    end
    local count = take(lock, holder, counter, ttl)
    slots.granted(base, slot, mode, waiter)
    return count
  end

  -- An acquire that is shared, limited or made by a waiter, who also keeps its place by it.
  -- Returns what a plain one does. A reader gets the counter as it is, and the refusal
  -- of a limited lock ends with a list of the slots that the caller may try instead.
  function operations.acquire(key, holder, counter, ttl, mode, waiter, ticket)
    if ticket ~= '' and waiter ~= '' then
      queues.join(key, mode, waiter, ticket)
    end
    if is_limited(mode) then
      return acquire_slot(key, holder, counter, ttl, mode, waiter, ticket)
    end
    local patience = queues.ahead(key, mode, waiter, ticket)
    local lock = read_lock(key)
    local readable = not lock.value or (lock.value == SHARED and not lock.foreign)
    if mode == READERS and readable and (not patience or holders().has(lock, 'r' .. holder)) then
      local count = count_of(counter)
      note_ttl(ttl)
      holders().add(lock, 'r' .. holder, tonumber(ttl), count)
      return count
    elseif lock.value == holder or not (lock.value or patience) then
      if ticket ~= '' then
        queues.end_turn(waiter)
      end
      return take(lock, holder, counter, ttl)
    end
    return { lock.value or '', lock.value and ledger.left(lock) or patience, queues.next_ticket(key, mode) }
  end

  -- An exclusive waiter's acquire that later requests may have overtaken; parked.go has the reasons.
  -- If it is no longer wanted, it is refused for no time, so that a waiter which has lost its place asks again.
  function operations.parked(key, holder, counter, ttl, waiter, ticket)
    if not queues.awaits(key, holder, waiter, ticket) or ledger.read(key).value == holder then
      return { '', 0, queues.next_ticket(key, '') }
    end
    local result = operations.acquire(key, holder, counter, ttl, '', waiter, ticket)
    -- Its later ticket may have put it behind another waiter, whom the release did not wake.
    if type(result) == 'table' and result[1] == '' then
      queues.wake(key, '', holder)
    end
    return result
  end

  -- Moves the counter up to token, and returns HELD. It returns MISSING if the key is
  -- not this holder's, and {the counter} if that is at or past token already. The client
  -- may count that as an endorsement too; see Passed in quorum/attempt.go.
  function operations.endorse(key, holder, counter, token)
    local lock = read_lock(key)
    if lock.foreign or lock.holder ~= holder then
      return MISSING
    end
    ledger.write(lock, holder, lock.ends, math.max(lock.number, tonumber(token)))
    local count = count_of(counter)
    if count >= tonumber(token) then
      return { count }
    end
    call('HSET', STATE, counter, token)
    return HELD
  end

  -- Lengthens a lease that the ledger has, and sets none that it has not. It also sets an evicted key again.
  -- A copy may bring a lease from a master that missed its forced release, so the note of that counts too (P1).
  function operations.extend(key, holder, ttl, mode)
    local lock, member = read_lock(key), member_of(holder, mode)
    if lock.foreign or not holders().has(lock, member) or ledger.is_forced_out(key, holder) then
      return absence(lock, holder)
    end
    ledger.write_though_full()
    note_ttl(ttl)
    holders().add(lock, member, tonumber(ttl), 0)
    return HELD
  end

  -- Whether the entry of a lock is that of an earlier holder than the one who has number: a writer's
  -- token, or the least of the counters that a reader was granted with.
  --
  -- That test can err. A later holder may have been granted below its token here, and never have been
  -- asked to endorse it, and its entry then gives way to the earlier holder. The later holder's next renewal
  -- replaces that in turn, with its token as the number, so the earlier one does not replace it again.
  local function is_earlier(lock, mode, number)
    return lock.number < number or (mode == READERS and lock.number == number)
  end

  -- Sets a lease that is missing, which has left milliseconds to go and is to last ttl.
  --
  -- If a rival is in the way on a member, the holder goes to the front of the
  -- queue, so that the key is still free at its next try. A marked
  -- master may have a released holder from its snapshot, which gives way. If
  -- it may as well be the later holder, the name stays blocked until both have ended.
  function operations.restore(key, holder, ttl, mode, counter, number, left)
    if ledger.is_forced_out(key, holder) then
      return FORCED_OUT
    end
    local lock, queue, marked = read_lock(key), mode == READERS and '' or mode, state.standing == 'marked'
    local fits = not lock.value or (not lock.foreign and lock.value == (mode == READERS and SHARED or holder))
    if not fits then
      if not marked then
        local slot = is_limited(mode) and select(2, queues.slots().parse(key)) or 0
        queues.join(key, queue, holder, digits(0 - slot))
        return MISSING
      elseif lock.foreign or not is_earlier(lock, mode, tonumber(number)) then
        holders().add(lock, 'w' .. UNNAMED .. holder, tonumber(left), tonumber(number))
        return MISSING
      end
      ledger.erase(lock)
      call('UNLINK', key .. HOLDERS)
      lock = ledger.read(key)
    end
    note_ttl(ttl)
    if marked and tonumber(number) > count_of(counter) then
      call('HSET', STATE, counter, number)
    end
    holders().add(lock, member_of(holder, mode), tonumber(ttl), tonumber(number))
    queues.remove(key, queue, holder)
    return HELD
  end

  -- Passes the key from one holder to the next, under the lease of the next.
  function operations.transfer(key, holder, previous, ttl)
    local lock = read_lock(key)
    if lock.foreign or (lock.holder ~= previous and lock.holder ~= holder) or ledger.is_forced_out(key, previous) then
      return lock.value == BLOCKED and UNKNOWN or MISSING
    end
    note_ttl(ttl)
    ledger.write(lock, holder, math.max(millis + ttl, lock.holder == holder and lock.ends or 0), lock.number)
    return HELD
  end

  function operations.release(key, holder, mode)
    local lock = ledger.read(key)
    local had = holders().remove(lock, member_of(holder, mode)) and not lock.foreign
    -- An operator may release another library's key.
    had = had or (lock.text == holder and call('DEL', key) == 1)
    -- An operator's release does not know the mode, so the key's name has to show that it is a slot.
    if had and mode ~= READERS and (mode ~= '' or find(key, '__redfence__slot', 1, true)) then
      queues.slots().freed(queues.slots().parse(key))
    end
    if anyone_waits then
      queues.remove(key, mode == READERS and '' or mode, holder)
      queues.wake(key, mode, holder)
    end
    return had and HELD or absence(lock, holder)
  end

  -- Releases a holder whose acquire may still be parked here.
  function operations.withdraw(key, holder)
    local result = operations.release(key, holder, '')
    if result ~= HELD then
      queues.withdraw(holder)
    end
    return result
  end

  -- Releases for an operator. A holder may put back a key that one master lacks, and
  -- could so come back after another's whole tenure. A note forbids that, for
  -- longer than the lease that a renewal could still win while this is on its way.
  function operations.force(key, holder, mode)
    ledger.write_though_full()
    local result = operations.release(key, holder, mode)
    if sub(holder, 1, 4) == 'rf1 ' then
      call('HSET', STATE, ENTRY .. key .. FORCED .. holder, digits(millis + 2 * state.ttl + 5000))
    end
    return result
  end

  -- Returns a ticket behind the queue.
  function operations.join(key, waiter, mode, ticket)
    queues.join(key, mode, waiter, ticket)
    -- A waiter for a slot has a place of its own, so its coming brings nobody else's turn.
    if not is_limited(mode) then
      queues.wake(key, mode, waiter .. '.')
    end
    return queues.next_ticket(key, mode)
  end

  function operations.leave(key, waiter, mode)
    local in_the_way = not (is_limited(mode) and queues.slots().is_served(key, mode, waiter))
    if queues.remove(key, mode, waiter) and in_the_way then
      queues.wake(key, mode, '')
    end
    return HELD
  end

  function operations.announce(_, channel)
    pcall_redis('PUBLISH', channel, '') -- observers also look by themselves
    return HELD
  end

  -- Puts the floor at or above a token from the next call on, by a longer lead. No counter is lowered, and no lease touched.
  function operations.raise_tokens(_, token)
    local lead = tonumber(token) - state.began
    if lead > tonumber(call('HGET', STATE, 'lead') or 0) then
      call('HSET', STATE, 'lead', digits(lead))
      call('HDEL', STATE, 'stamp')
    end
    return HELD
  end

  -- The two steps of a change to a register; register.go in package engine says why they are safe.
  -- Returns {HELD, the highest ballot that is refused, the floor, the time, the value's ballot, the value}, and
  -- from now on refuses this ballot and all lower ones. Ballot 0 only reads.
  function operations.promise(key, ballot)
    local promised, written, value = unpack(call('HMGET', key, 'promised', 'ballot', 'value'))
    local bar = math.max(tonumber(promised or 0), state.floor)
    if ballot ~= '0' then
      if tonumber(ballot) <= bar then
        return { MISSING, digits(bar) }
      end
      call('HSET', key, 'promised', ballot)
      list_job(key)
    end
    return { HELD, digits(bar), digits(state.floor), digits(millis), written or '0', value or '' }
  end

  -- The master's replication offset, and the lowest of those of its connected replicas, if it has any.
  local function offsets()
    local replication, lowest = info('replication'), nil
    for offset in string.gmatch(replication, 'state=online,offset=(%d+)') do
      lowest = math.min(lowest or math.huge, tonumber(offset))
    end
    return tonumber(info_field(replication, 'master_repl_offset:') or 0), lowest
  end

  -- Returns {HELD, how many have heard of it or -1 if the ACL denies the channel, whether there are replicas}.
  function operations.accept(key, ballot, value, channel)
    if tonumber(ballot) < tonumber(call('HGET', key, 'promised') or 0) or tonumber(ballot) <= state.floor then
      return MISSING
    end
    call('HSET', key, 'promised', ballot, 'ballot', ballot, 'value', value)
    list_job(key)
    local heard, _, lowest = pcall_redis('PUBLISH', channel, ballot), offsets()
    return { HELD, type(heard) == 'number' and digits(heard) or '-1', lowest and '1' or '0' }
  end

  -- Returns {HELD, the master's offset, the lowest offset of any copy}.
  function operations.replication()
    local own, lowest = offsets()
    return { HELD, digits(own), digits(lowest or own) }
  end

  -- Whether a master that may not vote runs the operation all the same. One
  -- that is marked grants nothing, so it can keep a lease alive.
  local function allowed(name)
    local renews = name == 'extend' or name == 'restore'
    local ends = name == 'release' or name == 'withdraw' or name == 'force' or name == 'leave'
    return ends or (renews and state.standing == 'marked' and state.n)
  end

  return operations, allowed
end
