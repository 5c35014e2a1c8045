-- Keys that have several holders: readers, or writers that a repair could not
-- tell apart. The key has a placeholder, SHARED or BLOCKED, which lasts as long
-- as the longest of them, so that every other client is refused.
--
--   key .. '__redfence__holders'   sorted set, scored by the end of each lease:
--     'r' .. value, 'w' .. value   a reader, a writer
--     'r', 'w'                     whoever an earlier version copied the placeholder for
--     '@' .. tag .. ' ' .. nonce   scored 0: the set is complete for that stay
--
-- Takes  what common.lua and state.lua give
-- Gives  open_holders

-- Lua makes a script's functions anew on every call, so those that an
-- uncontended call does not need are made on demand.
local function open_holders(nonce)
  local SET = '__redfence__holders'
  local TAG = tostring(#STATE) -- tells this prefix from one that it is the start of
  -- An earlier version copies a placeholder without its set, so if one admitted
  -- this master, the sets from before that admission are not complete.
  local admission = call('HMGET', STATE, 'member', 'copied')
  local COMPLETE = '@' .. TAG .. ' ' .. nonce .. (admission[1] == '1' and admission[2] ~= nonce and '!' or '')
  local millis = math.floor(micros() / 1000)
  -- The most holders among which settle looks for a writer, and the most ended
  -- leases that one call clears away. Both keep a call short on a large set.
  local MOST_SEARCHED, may_clear = 500, 1000
  -- work counts the entries of sets that this call has touched, so that a step
  -- of pages.lua can stop in time.
  local holders = { work = 0 }
  -- By key, when its last reader ends, if this call has settled it. A reader
  -- that ends sooner comes and goes without changing the key.
  local shared_until = {}
  -- By key, how many readers at least are known to end just then.
  local ending_last = {}
  -- By key, a writer that this call has found in its set.
  local writer_in = {}

  function holders.is_ours(key, value)
    if value == SHARED or value == BLOCKED then
      return (string.match(call('ZRANGE', key .. SET, '0', '0')[1] or '', '^@(%d+) ') or TAG) == TAG
    end
    return type(value) == 'string' and sub(value, 1, 4) == 'rf1 ' and (string.match(value, '^rf1 [^ ]*~(%d+) ') or TAG) == TAG
  end

  -- Whether a comes after b among entries of one score. Redis orders them by
  -- their bytes, while Lua's own comparison follows the server's locale.
  local function sorts_after(a, b)
    for i = 1, math.min(#a, #b) do
      local difference = string.byte(a, i) - string.byte(b, i)
      if difference ~= 0 then
        return difference > 0
      end
    end
    return #a > #b
  end

  -- The rank that follows a place in the key's set, whether or not an entry is
  -- still there. Without an entry, the place is after all that have the score.
  -- It bisects, since the documented ACL allows neither ZRANK nor ZCOUNT.
  local function rank_after(key, score, entry)
    local function is_after(rank)
      holders.work = holders.work + 1
      local found = call('ZRANGE', key .. SET, digits(rank), digits(rank), 'WITHSCORES')
      local ends = tonumber(found[2])
      return not ends or ends > score or (ends == score and entry and sorts_after(found[1], entry))
    end
    local low, high = 0, 1
    while not is_after(high) do
      low, high = high + 1, 2 * high
    end
    while low < high do
      local middle = math.floor((low + high) / 2)
      if is_after(middle) then
        high = middle
      else
        low = middle + 1
      end
    end
    return low
  end

  local function is_complete(key)
    return call('ZRANGE', key .. SET, '0', '0')[1] == COMPLETE
  end

  -- Returns entry, milliseconds left, ... for the holders of one of our locks.
  -- It takes at most limit of them from the set, after the place that score and
  -- entry name. If there may be more, it also returns the place that it reached.
  --
  -- A place is not a rank, because ranks shift when others leave, and a holder
  -- would be skipped. A score only rises, so a holder that stays cannot move
  -- from after a place to before it: it is listed at least once (P1).
  function holders.list(key, limit, score, entry)
    local value, found = read_key(key), {}
    local left = holders.is_ours(key, value) and call('PTTL', key) or -1
    if left < 0 then
      return found
    elseif value ~= SHARED and value ~= BLOCKED then
      return { 'w' .. value, left }
    end
    local first = score > millis and rank_after(key, score, entry) or rank_after(key, millis)
    local entries = call('ZRANGE', key .. SET, digits(first), digits(first + limit - 1), 'WITHSCORES')
    holders.work = holders.work + #entries / 2
    for i = 1, #entries, 2 do
      found[i], found[i + 1] = entries[i], tonumber(entries[i + 1]) - millis
    end
    if not is_complete(key) then
      found[#found + 1] = value == SHARED and 'r' or 'w'
      found[#found + 1] = left
    end
    if #entries < 2 * limit then
      return found
    end
    return found, tonumber(entries[#entries]), entries[#entries - 1]
  end

  -- How many holders list would find for a key that has the value SHARED.
  function holders.count_readers(key)
    if not holders.is_ours(key, SHARED) or call('PTTL', key) < 0 then
      return 0
    end
    return rank_after(key, math.huge) - rank_after(key, millis) + (is_complete(key) and 0 or 1)
  end

  local function lengthen(key, entry, left)
    call('ZADD', key .. SET, 'GT', digits(millis + left), entry)
  end

  -- Makes the set account for all that the key, which has value, stands for.
  local function complete(key, value)
    if value ~= SHARED and value ~= BLOCKED then
      call('DEL', key .. SET)
    elseif call('ZSCORE', key .. SET, COMPLETE) then
      return
    end
    if value then
      local known = value ~= SHARED and value ~= BLOCKED and holders.is_ours(key, value)
      call('ZREMRANGEBYSCORE', key .. SET, '0', '0')
      lengthen(key, value == SHARED and 'r' or known and 'w' .. value or 'w', call('PTTL', key))
    end
    call('ZADD', key .. SET, '0', COMPLETE)
  end

  -- Removes leases that have ended. Nothing counts those that it leaves for a later call.
  local function clear_ended(key)
    local ended = may_clear > 0 and call('ZRANGE', key .. SET, '1', digits(millis - 1), 'BYSCORE', 'LIMIT', '0', digits(may_clear)) or {}
    if #ended > 0 then
      may_clear, holders.work = may_clear - #ended, holders.work + #ended
      call('ZREM', key .. SET, unpack(ended))
    end
  end

  -- The value for a key whose set may have a writer. A set that is too large to
  -- search keeps the key blocked, which is always safe: its holders renew and
  -- release as before, and nobody new joins them until fewer are left.
  local function value_for(key)
    local function live(offset, count)
      return call('ZRANGE', key .. SET, digits(millis), '+inf', 'BYSCORE', 'LIMIT', digits(offset), digits(count))
    end
    local writer_stays = writer_in[key] and call('ZSCORE', key .. SET, writer_in[key])
    local too_large = tonumber(call('ZRANGE', key .. SET, digits(-MOST_SEARCHED - 1), digits(-MOST_SEARCHED - 1), 'WITHSCORES')[2] or 0) >= millis
    if too_large or (writer_stays and live(1, 1)[1]) then
      return BLOCKED
    end
    local entries = live(0, MOST_SEARCHED)
    holders.work = holders.work + #entries
    for _, entry in ipairs(entries) do
      if sub(entry, 1, 1) == 'w' then
        writer_in[key] = entry
        return #entries == 1 and entry ~= 'w' and sub(entry, 2) or BLOCKED
      end
    end
    return SHARED
  end

  -- Writes the key that the set calls for. A lone writer gets its own key back.
  local function settle(key, only_readers)
    -- The commands below cost about as much as four entries.
    holders.work = holders.work + 4
    clear_ended(key)
    local left = tonumber(call('ZRANGE', key .. SET, '-1', '-1', 'WITHSCORES')[2]) - millis + 1
    shared_until[key], ending_last[key] = nil, nil
    if left <= 0 then
      return call('DEL', key, key .. SET)
    end
    local value = only_readers and SHARED or value_for(key)
    shared_until[key] = value == SHARED and millis + left - 1
    call('SET', key, value, 'PX', digits(left))
    call('PEXPIRE', key .. SET, (value == SHARED or value == BLOCKED) and digits(left) or '0')
  end

  -- Whether entry holds the key, which has value.
  function holders.has(key, value, entry)
    if value == SHARED or value == BLOCKED then
      return tonumber(call('ZSCORE', key .. SET, entry) or 0) >= millis
    end
    return type(value) == 'string' and entry == 'w' .. value
  end

  -- Whether a writer that the set does not name may hold the key.
  function holders.may_have(key, value)
    return value == BLOCKED and (not call('ZSCORE', key .. SET, COMPLETE) or holders.has(key, value, 'w'))
  end

  -- Makes entry a holder for at least left milliseconds, beside whoever else is.
  function holders.add(key, value, entry, left)
    if not value and #entry > 1 and sub(entry, 1, 1) == 'w' then
      return call('SET', key, sub(entry, 2), 'PX', digits(math.max(left, 1)))
    elseif value == SHARED and sub(entry, 1, 1) == 'r' and millis + left <= (shared_until[key] or 0) then
      return lengthen(key, entry, left)
    elseif value == NO_TEXT or value and call('PTTL', key) < 0 then
      -- The key is of another type or never expires. It keeps others out as it is, and is left alone.
      return
    end
    complete(key, value)
    lengthen(key, entry, left)
    settle(key, value == SHARED and sub(entry, 1, 1) == 'r')
  end

  -- Whether the key stays as this call has settled it, without a reader whose lease
  -- has this end. Those that came in one call end together, and often leave together.
  local function is_outlasted(key, ends)
    local last = shared_until[key] or 0
    if ends ~= last then
      return ends < last
    end
    ending_last[key] = ending_last[key] or #call('ZRANGE', key .. SET, digits(last), '+inf', 'BYSCORE', 'LIMIT', '0', digits(MOST_SEARCHED))
    ending_last[key] = ending_last[key] - 1
    return ending_last[key] > 0
  end

  -- Returns whether entry held the key.
  function holders.remove(key, value, entry)
    if value ~= SHARED and value ~= BLOCKED then
      return holders.has(key, value, entry) and call('DEL', key) == 1
    end
    local ends = tonumber(call('ZSCORE', key .. SET, entry) or 0)
    local had = ends >= millis
    if had and is_outlasted(key, ends) then
      call('ZREM', key .. SET, entry)
    elseif had or #entry == 1 then
      complete(key, value)
      call('ZREM', key .. SET, entry)
      settle(key, value == SHARED)
    end
    return had
  end

  return holders
end
