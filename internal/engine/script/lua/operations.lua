-- The requests of batch.lua other than the plain acquire and release. Each
-- takes a key and its own arguments, and returns one of release.lua's codes unless it
-- says otherwise. Any of them may run twice.
--
-- Takes  what common.lua, release.lua and state.lua give, open_holders and open_notes
-- Gives  open_operations

local function open_operations(state, queues, note_ttl, grant)
  local READERS = ':shared'
  local operations, opened = {}, nil

  local function holders()
    opened = opened or open_holders(state.nonce)
    return opened
  end

  local function is_limited(mode)
    return mode ~= '' and mode ~= READERS
  end

  local function entry_of(holder, mode)
    return (mode == READERS and 'r' or 'w') .. holder
  end

  local function value_of(key)
    local value = read_key(key)
    if value == NO_TEXT and call('PTTL', key) < 0 then
      call('GET', key) -- raises WRONGTYPE: a key that never expires is no lock, and waiting for it would be in vain
    end
    return value
  end

  -- A key of another type costs a limited lock only that slot, whether it expires or not.
  local function acquire_slot(key, holder, counter, ttl, mode, waiter, ticket)
    local offers, base, slot = queues.offers(), queues.slots().parse(key)
    local value, patience, no_choice = read_key(key), offers.ahead(base, slot, mode, waiter, ticket)
    if value == holder or (not value and not patience and call('SET', key, holder, 'PX', ttl)) then
      offers.granted(base, slot, mode, waiter)
      return grant(counter, ttl)
    end
    local left = value and call('PTTL', key) or patience
    return { value or '', left, queues.next_ticket(key, mode), no_choice and '' or offers.choices(base, slot, mode, waiter, ticket) }
  end

  -- An acquire that is shared, limited or made by a waiter, who also keeps its
  -- place by it. Returns what a plain one does; a reader's counter is 0, and
  -- the refusal of a limited lock shows the slots unless others are ahead.
  function operations.acquire(key, holder, counter, ttl, mode, waiter, ticket)
    if ticket ~= '' then
      queues.join(key, mode, waiter, ticket)
    end
    if is_limited(mode) then
      return acquire_slot(key, holder, counter, ttl, mode, waiter, ticket)
    end
    local patience = queues.ahead(key, mode, waiter, ticket)
    local value = value_of(key)
    if mode == READERS and (not value or value == SHARED) and (not patience or holders().has(key, value, 'r' .. holder)) then
      note_ttl(ttl)
      holders().add(key, value, 'r' .. holder, tonumber(ttl))
      return 0
    end
    if value == holder or not value and not patience and call('SET', key, holder, 'PX', ttl) then
      return grant(counter, ttl)
    end
    local left = value and call('PTTL', key) or patience
    return { value or '', left, queues.next_ticket(key, mode), '' }
  end

  -- Moves the counter up to token, and returns HELD. It returns MISSING if the key is
  -- not this holder's, and {the counter} if that is at or past token already. The client
  -- may count that as an endorsement too; see Passed in quorum/attempt.go.
  function operations.endorse(key, holder, counter, token)
    if value_of(key) ~= holder then
      return MISSING
    end
    local count = math.max(tonumber(call('HGET', STATE, counter) or 0), state.floor)
    if count >= tonumber(token) then
      return { count }
    end
    call('HSET', STATE, counter, token)
    return HELD
  end

  local function lengthen(key, ttl)
    note_ttl(ttl)
    if call('PTTL', key) < tonumber(ttl) then
      call('PEXPIRE', key, ttl)
    end
    return HELD
  end

  -- Lengthens a lease that is there, and sets none that is not.
  function operations.extend(key, holder, ttl, mode)
    local value = value_of(key)
    if value == holder then
      return lengthen(key, ttl)
    elseif value ~= SHARED and value ~= BLOCKED then
      return absence(key, holder, value)
    elseif not holders().has(key, value, entry_of(holder, mode)) then
      return holders().may_have(key, value) and UNKNOWN or absence(key, holder, value)
    end
    note_ttl(ttl)
    holders().add(key, value, entry_of(holder, mode), tonumber(ttl))
    return HELD
  end

  -- Whether the key, which has value, gives way to the holder of token. An endorsement,
  -- and a restore on a marked master, each take the counter up to their token. A counter
  -- below it means that neither that holder nor a later one has done either here.
  --
  -- That test can err. A later holder may have its key here without having moved the counter,
  -- by a grant below its token or by a restore on a member, and that key then gives way to
  -- the earlier holder. The later holder's next renewal replaces it in turn, since the counter
  -- is still below the later token. That moves the counter, so the earlier key does not replace it again.
  local function older(key, value, counter, token)
    local count = math.max(tonumber(call('HGET', STATE, counter) or 0), state.floor)
    return count < tonumber(token) and holders().is_ours(key, value)
  end

  -- Sets a lease that is missing, which has left milliseconds to go and is to last ttl.
  --
  -- If a rival is in the way on a member, the holder goes to the front of the
  -- queue, so that the key is still free at its next try. A marked
  -- master may have a released holder from its snapshot, which gives way. If
  -- it may as well be the later holder, the name stays blocked until both have ended.
  function operations.restore(key, holder, ttl, mode, counter, token, left)
    if call('EXISTS', key .. FORCED .. holder) == 1 then
      return MISSING
    end
    local value, queue, marked = call('GET', key), mode == READERS and '' or mode, state.standing == 'marked'
    if value and value ~= holder and not (value == SHARED and mode == READERS) then
      if not marked then
        queues.join(key, queue, holder, '0')
        if is_limited(mode) then
          queues.offers().keep(holder, queues.slots().parse(key))
        end
        return MISSING
      elseif not older(key, value, counter, token) then
        holders().add(key, value, 'w', tonumber(left))
        return MISSING
      end
      call('DEL', key)
      value = false
    end
    note_ttl(ttl)
    if marked and tonumber(token) > tonumber(call('HGET', STATE, counter) or 0) then
      call('HSET', STATE, counter, token)
    end
    holders().add(key, value, entry_of(holder, mode), tonumber(ttl))
    queues.remove(key, queue, holder)
    return HELD
  end

  -- Passes the key from one holder to the next, under the lease of the next.
  function operations.transfer(key, holder, previous, ttl)
    local value = value_of(key)
    if value == previous then
      call('SET', key, holder, 'PX', ttl)
    elseif value ~= holder then
      return value == BLOCKED and UNKNOWN or MISSING
    end
    return lengthen(key, ttl)
  end

  function operations.release(key, holder, mode)
    local value = read_key(key)
    local had = holders().remove(key, value, entry_of(holder, mode))
    -- An operator's release does not know the mode, so the key's name has to show that it is a slot.
    if had and mode ~= READERS and (mode ~= '' or find(key, '__redfence__slot', 1, true)) then
      queues.slots().freed(queues.slots().parse(key))
    end
    if anyone_waits then
      queues.remove(key, mode == READERS and '' or mode, holder)
      queues.wake(key, mode, holder)
    end
    return had and HELD or holders().may_have(key, value) and UNKNOWN or absence(key, holder, value)
  end

  -- Releases for an operator. A holder may put back a key that one master lacks, and
  -- could so come back after another's whole tenure. A note forbids that, for
  -- longer than the lease that a renewal could still win while this is on its way.
  --
  -- The holder '' is whoever an earlier version copied a placeholder for. Such a
  -- copy begins a stay, so stays names the ones that the operator has seen.
  function operations.force(key, holder, mode, stays)
    if holder == '' and not find(stays, state.nonce, 1, true) then
      return MISSING
    end
    local result = operations.release(key, holder, mode)
    if sub(holder, 1, 4) == 'rf1 ' then
      pcall_redis('SET', key .. FORCED .. holder, '1', 'PX', digits(2 * state.ttl + 5000)) -- a full master must still release
    end
    return result
  end

  -- Returns a ticket behind the queue.
  function operations.join(key, waiter, mode, ticket)
    queues.join(key, mode, waiter, ticket)
    queues.wake(key, mode, is_limited(mode) and '' or waiter .. '.')
    return queues.next_ticket(key, mode)
  end

  function operations.leave(key, waiter, mode)
    local in_the_way = not (is_limited(mode) and queues.offers().served(key, waiter))
    if queues.remove(key, mode, waiter) and in_the_way then
      queues.wake(key, mode, '')
    end
    return HELD
  end

  function operations.announce(_, channel)
    pcall_redis('PUBLISH', channel, '') -- observers also look by themselves
    return HELD
  end

  -- Returns {ballot, value, the notes of the last start and failure}, and from now on refuses lower ballots. Ballot 0 only reads.
  function operations.promise(key, ballot)
    local record = call('HMGET', key, 'promised', 'ballot', 'value', 'started', 'failed')
    if ballot ~= '0' then
      if tonumber(ballot) < tonumber(record[1] or 0) then
        return MISSING
      end
      call('HSET', key, 'promised', ballot)
    end
    return { tonumber(record[2] or 0), record[3] or '', record[4] or '', record[5] or '' }
  end

  function operations.accept(key, ballot, value)
    if tonumber(ballot) < tonumber(call('HGET', key, 'promised') or 0) then
      return MISSING
    end
    call('HSET', key, 'promised', ballot, 'ballot', ballot, 'value', value)
    return HELD
  end

  function operations.note(key, field, note)
    open_notes().keep_later(key, field, note)
    return HELD
  end

  -- Returns {the job's schedules before this one was added}.
  function operations.attend(key, schedule, unused)
    return { open_notes().merge_schedules(key, schedule, tonumber(unused)) }
  end

  -- Whether a master that may not vote runs the operation all the same. One
  -- that is marked grants nothing, so it can keep a lease alive.
  local function allowed(name)
    local renews = name == 'extend' or name == 'restore'
    return name == 'release' or name == 'force' or name == 'leave' or name == 'note' or (renews and state.standing == 'marked' and state.n)
  end

  return operations, allowed
end
