-- Keys that have several holders: readers, or writers that a repair could not
-- tell apart. The key has a placeholder, SHARED or BLOCKED, which lasts as long
-- as the longest of them, so that every other client is refused.
--
--   key .. '__redfence__holders'   sorted set, scored by the end of each lease:
--     'r' .. value, 'w' .. value   a reader, a writer
--     'r', 'w'                     whoever an earlier release copied the placeholder for
--     '@' .. tag .. ' ' .. nonce   scored 0: the set is complete for that stay

-- Lua makes a script's functions anew on every call, so those that an
-- uncontended call does not need are made on demand.
local function open_holders(nonce)
  local SET = '__redfence__holders'
  local TAG = tostring(#STATE) -- tells this prefix from one that it is the start of
  -- An earlier release copies a placeholder without its set, so if one admitted
  -- this master, the sets from before that admission are not complete.
  local admission = call('HMGET', STATE, 'member', 'copied')
  local COMPLETE = '@' .. TAG .. ' ' .. nonce .. (admission[1] == '1' and admission[2] ~= nonce and '!' or '')
  local millis = math.floor(micros() / 1000)
  local holders = {}
  -- By key, when its last reader ends, if this call has settled it. A reader
  -- that ends sooner comes and goes without changing the key.
  local shared_until = {}

  -- The key's text, false if there is none, or true if it is of another type.
  function holders.value(key)
    local value = pcall_redis('GET', key)
    if type(value) ~= 'table' then
      return value
    elseif not find(value.err, 'WRONGTYPE', 1, true) then
      error(value.err)
    end
    return true
  end

  function holders.is_ours(key, value)
    if value == SHARED or value == BLOCKED then
      return (string.match(call('ZRANGE', key .. SET, '0', '0')[1] or '', '^@(%d+) ') or TAG) == TAG
    end
    return type(value) == 'string' and sub(value, 1, 4) == 'rf1 ' and (string.match(value, '^rf1 [^ ]*~(%d+) ') or TAG) == TAG
  end

  -- Returns entry, milliseconds left, ... for each holder of one of our locks.
  function holders.list(key)
    local value, found = holders.value(key), {}
    local left = holders.is_ours(key, value) and call('PTTL', key) or -1
    if left < 0 then
      return found
    elseif value ~= SHARED and value ~= BLOCKED then
      return { 'w' .. value, left }
    end
    local entries = call('ZRANGE', key .. SET, '0', '-1', 'WITHSCORES')
    for i = 1, #entries, 2 do
      if tonumber(entries[i + 1]) > millis then
        found[#found + 1] = entries[i]
        found[#found + 1] = tonumber(entries[i + 1]) - millis
      end
    end
    if entries[1] ~= COMPLETE then
      found[#found + 1] = value == SHARED and 'r' or 'w'
      found[#found + 1] = left
    end
    return found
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

  -- Writes the key that the set calls for. A lone writer gets its own key back.
  local function settle(key, only_readers)
    call('ZREMRANGEBYSCORE', key .. SET, '1', digits(millis - 1))
    local left = tonumber(call('ZRANGE', key .. SET, '-1', '-1', 'WITHSCORES')[2]) - millis + 1
    shared_until[key] = nil
    if left <= 0 then
      return call('DEL', key, key .. SET)
    end
    local value, entries = SHARED, only_readers and {} or call('ZRANGE', key .. SET, '1', '-1')
    for _, entry in ipairs(entries) do
      if sub(entry, 1, 1) == 'w' then
        value = #entries == 1 and entry ~= 'w' and sub(entry, 2) or BLOCKED
      end
    end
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
    elseif value == true or value and call('PTTL', key) < 0 then
      return -- no lock, and it excludes for ever
    end
    complete(key, value)
    lengthen(key, entry, left)
    settle(key, value == SHARED and sub(entry, 1, 1) == 'r')
  end

  -- Returns whether entry held the key.
  function holders.remove(key, value, entry)
    if value ~= SHARED and value ~= BLOCKED then
      return holders.has(key, value, entry) and call('DEL', key) == 1
    end
    local ends = tonumber(call('ZSCORE', key .. SET, entry) or 0)
    local had = ends >= millis
    if had and ends < (shared_until[key] or 0) then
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
