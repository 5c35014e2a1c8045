-- The steps that copy and inspect a master's keys, a page at a time. They run
-- under repair.lua, which describes KEYS and ARGV, and passes in:
--
--   steps    the table to add them to
--   holders  what open_holders of holders.lua returns
--   millis   the master's clock
--   append   adds strings and numbers to the reply
--   raise    sets a hash's field to a number if that is higher, and says if it was
--   FIRST    the index in ARGV of the step's first argument

local function add_page_steps(steps, holders, millis, append, raise, FIRST)
  local RECORD, QUEUE, SLOT = '__redfence__once', '__redfence__queue', '__redfence__slot'

  -- Reply: the next cursor, then kind, key, value, ballot, promised for each
  -- 'lock' and each 'record'.
  function steps.scan(cursor, pattern, count)
    local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', count)
    append(page[1])
    for _, key in ipairs(page[2]) do
      if sub(key, -#RECORD) == RECORD then
        local record = call('HMGET', key, 'value', 'ballot', 'promised')
        append('record', key, record[1] or '', record[2] or '0', record[3] or '0')
      elseif holders.is_ours(key, holders.value(key)) then
        append('lock', key, '', '', '')
      end
    end
  end

  -- Reply: for each key the count of its holders, and each one's entry and milliseconds left.
  function steps.holders()
    for i = 2, #KEYS do
      local found = holders.list(KEYS[i])
      append(#found / 2)
      for _, field in ipairs(found) do
        append(field)
      end
    end
  end

  -- Arguments: 'add', 'lengthen' or 'remove', entry and milliseconds left, for each key.
  function steps.edit_holders()
    for i = 2, #KEYS do
      local key, at = KEYS[i], FIRST + 3 * (i - 2)
      local edit, entry, value = ARGV[at], ARGV[at + 1], holders.value(key)
      if edit == 'remove' then
        holders.remove(key, value, entry)
      elseif edit == 'add' or holders.has(key, value, entry) then
        holders.add(key, value, entry, tonumber(ARGV[at + 2]))
      end
    end
  end

  -- Reply: for each key any client's value ('' for none), milliseconds left,
  -- live waiters and readers.
  function steps.inspect(waiters_key)
    for i = 2, #KEYS do
      local key, value, waiting = KEYS[i], holders.value(KEYS[i]), 0
      for _, mode in ipairs({ '', ':shared', unpack(call('ZRANGE', key .. '__redfence__limits', '0', '-1')) }) do
        local places = call('ZRANGE', key .. QUEUE .. mode, '0', '-1', 'WITHSCORES')
        for at = 1, #places, 2 do
          if places[at + 1] ~= '0' and tonumber(call('ZSCORE', waiters_key, places[at]) or 0) > millis then
            waiting = waiting + 1
          end
        end
      end
      append(type(value) == 'string' and value or '', call('PTTL', key), waiting, value == SHARED and #holders.list(key) / 2 or 0)
    end
  end

  -- Argument: a count. Reply: the keys of the key's slots that are taken, after the first.
  function steps.slots(count)
    local keys = {}
    for slot = 1, tonumber(count) - 1 do
      keys[slot] = KEYS[2] .. SLOT .. slot
    end
    for slot, value in ipairs(call('MGET', unpack(keys))) do
      if value then
        append(keys[slot])
      end
    end
  end

  -- Arguments: counters. Reply: counter, value for each that has been written.
  function steps.counters(...)
    local values = call('HMGET', STATE, ...)
    for i = 1, #values do
      if values[i] then
        append(ARGV[FIRST + i - 1], values[i])
      end
    end
  end

  -- Arguments: counter, value for each.
  function steps.merge_counters()
    for at = FIRST, #ARGV, 2 do
      raise(STATE, ARGV[at], ARGV[at + 1])
    end
  end

  -- Arguments: value, ballot, promised for each key.
  function steps.merge_records()
    for i = 2, #KEYS do
      local at = FIRST + 3 * (i - 2)
      raise(KEYS[i], 'promised', ARGV[at + 2])
      if raise(KEYS[i], 'ballot', ARGV[at + 1]) then
        call('HSET', KEYS[i], 'value', ARGV[at])
      end
    end
  end
end
