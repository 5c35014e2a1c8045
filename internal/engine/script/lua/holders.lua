-- Keys that have several holders: readers, or writers that a repair could not
-- tell apart. The key and its entry have a placeholder, SHARED or BLOCKED, which
-- lasts as long as the longest of them, so that every other client is refused.
--
--   key .. HOLDERS   sorted set with no TTL, scored by the end of each lease:
--                    'r' .. value for a reader, and 'w' .. value for a writer
--
-- The set goes with its entry. Each function takes a lock as ledger.read gives it.
--
-- Takes  what common.lua and server.lua give, and the ledger as an argument
-- Gives  open_holders

local function open_holders(ledger)
  local millis = ledger.millis
  -- The most holders among which settle looks for a writer, and the most ended
  -- leases that one call clears away. Both keep a call short on a large set.
  local MOST_SEARCHED, may_clear = 500, 1000
  -- work counts the members of sets that this call has touched, so that a step
  -- of pages.lua can stop in time.
  local holders = { work = 0 }
  -- By key, how many readers at least are known to end last.
  local ending_last = {}
  -- By key, a writer that this call has found in its set.
  local writer_in = {}

  local function has_set(lock)
    return lock.holder == SHARED or lock.holder == BLOCKED
  end

  -- Stands for all holders of a set that is missing, as it is for a while when its
  -- hash slot moves. Without it the next reader to leave would free the name (P1).
  local function stand_in(lock)
    return (lock.holder == SHARED and 'r' or 'w') .. UNNAMED .. digits(lock.ends)
  end

  -- Returns member, milliseconds left, ... for the holders of a lock. It takes at most limit of them
  -- from the set, after the place that score and member name. If there may be more, it also returns
  -- the place that it reached.
  --
  -- A place is not a rank, because ranks shift when others leave, and a holder
  -- would be skipped. A score only rises, so a holder that stays cannot move
  -- from after a place to before it: it is listed at least once (P1).
  function holders.list(lock, limit, score, member)
    local set = lock.key .. HOLDERS
    if not has_set(lock) then
      return lock.holder and { 'w' .. lock.holder, lock.ends - millis } or {}
    elseif call('EXISTS', set) == 0 then
      return { stand_in(lock), lock.ends - millis }
    end
    -- If the member has left that place, the list goes on with the first that has its score.
    local stays = score >= millis and tonumber(call('ZSCORE', set, member) or 0) == score
    local first = stays and call('ZRANK', set, member) + 1 or call('ZCOUNT', set, '-inf', '(' .. digits(math.max(score, millis)))
    local found = call('ZRANGE', set, digits(first), digits(first + limit - 1), 'WITHSCORES')
    holders.work = holders.work + #found / 2
    for i = 2, #found, 2 do
      found[i] = tonumber(found[i]) - millis
    end
    if #found < 2 * limit then
      return found
    end
    return found, found[#found] + millis, found[#found - 1]
  end

  -- How many readers share a lock.
  function holders.count_readers(lock)
    return lock.holder == SHARED and not lock.foreign and math.max(1, call('ZCOUNT', lock.key .. HOLDERS, digits(millis), '+inf')) or 0
  end

  -- Makes the set account for all that the entry stands for.
  local function complete(lock)
    local set = lock.key .. HOLDERS
    if not has_set(lock) then
      if call('EXISTS', set) == 1 then
        call('UNLINK', set)
      end
      if lock.holder then
        call('ZADD', set, digits(lock.ends), 'w' .. lock.holder)
      end
    elseif call('EXISTS', set) == 0 then
      call('ZADD', set, digits(lock.ends), stand_in(lock))
    end
  end

  -- Removes leases that have ended. Nothing counts those that it leaves for a later call.
  local function clear_ended(set)
    local ended = may_clear > 0 and call('ZRANGEBYSCORE', set, '-inf', digits(millis - 1), 'LIMIT', '0', digits(may_clear)) or {}
    if #ended > 0 then
      may_clear, holders.work = may_clear - #ended, holders.work + #ended
      call('ZREM', set, unpack(ended))
    end
  end

  -- The value for a key whose set may have a writer. A set that is too large to
  -- search keeps the key blocked, which is always safe: its holders renew and
  -- release as before, and nobody new joins them until fewer are left.
  local function value_for(key)
    local set = key .. HOLDERS
    local live = call('ZCOUNT', set, digits(millis), '+inf')
    if live > MOST_SEARCHED or (live > 1 and writer_in[key] and call('ZSCORE', set, writer_in[key])) then
      return BLOCKED
    end
    holders.work = holders.work + live
    for _, member in ipairs(call('ZRANGEBYSCORE', set, digits(millis), '+inf')) do
      if sub(member, 1, 1) == 'w' then
        writer_in[key] = member
        return live == 1 and sub(member, 2, #UNNAMED + 1) ~= UNNAMED and sub(member, 2) or BLOCKED
      end
    end
    return SHARED
  end

  -- Writes the key and the entry that the set calls for. A lone writer gets its own key back.
  local function settle(lock, only_readers, number)
    local set = lock.key .. HOLDERS
    -- The commands below cost about as much as four members.
    holders.work, ending_last[lock.key] = holders.work + 4, nil
    clear_ended(set)
    local ends = tonumber(call('ZRANGE', set, '-1', '-1', 'WITHSCORES')[2] or 0)
    if ends < millis then
      ledger.erase(lock)
    else
      ledger.write(lock, only_readers and SHARED or value_for(lock.key), ends, number)
    end
    if ends < millis or not has_set(lock) then
      call('UNLINK', set)
    end
  end

  -- Whether the ledger has member as a holder of the lock.
  function holders.has(lock, member)
    if has_set(lock) then
      return tonumber(call('ZSCORE', lock.key .. HOLDERS, member) or 0) >= millis
    end
    return lock.holder ~= nil and member == 'w' .. lock.holder
  end

  -- Makes member a holder for at least left milliseconds, beside whoever else is, and the entry's number at least number.
  function holders.add(lock, member, left, number)
    local set, ends, holder, reads = lock.key .. HOLDERS, millis + left, sub(member, 2), sub(member, 1, 1) == 'r'
    number = math.max(number, lock.number)
    if not reads and (lock.holder or holder) == holder and sub(holder, 1, #UNNAMED) ~= UNNAMED then
      return ledger.write(lock, holder, math.max(ends, lock.ends or 0), number)
    end
    complete(lock)
    if tonumber(call('ZSCORE', set, member) or 0) < ends then
      call('ZADD', set, digits(ends), member)
    end
    local only_readers = reads and (lock.holder or SHARED) == SHARED
    -- A reader that does not outlast the others comes and goes without changing the key.
    if not (only_readers and lock.text == SHARED and ends <= (lock.ends or 0) and number == lock.number) then
      settle(lock, only_readers, number)
    end
  end

  -- Whether the entry stays as it is without a reader whose lease has this end.
  -- Those that came in one call end together, and often leave together.
  local function is_outlasted(lock, ends)
    if lock.holder ~= SHARED or ends < lock.ends then
      return lock.holder == SHARED
    end
    local key = lock.key
    ending_last[key] = (ending_last[key] or call('ZCOUNT', key .. HOLDERS, digits(ends), '+inf')) - 1
    return ending_last[key] > 0
  end

  -- Returns whether member held the lock.
  function holders.remove(lock, member)
    if not has_set(lock) then
      local had = holders.has(lock, member)
      if had then
        ledger.erase(lock)
      end
      return had
    end
    local set = lock.key .. HOLDERS
    if member == stand_in(lock) then
      complete(lock)
    end
    local ends = tonumber(call('ZSCORE', set, member) or 0)
    if ends < millis then
      return false
    end
    local outlasted = is_outlasted(lock, ends)
    call('ZREM', set, member)
    if not outlasted then
      settle(lock, lock.holder == SHARED, lock.number)
    end
    return true
  end

  return holders
end
