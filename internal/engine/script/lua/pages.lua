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
  -- A step's budget is counted in entries of sorted sets, which take a few
  -- microseconds each. Reading a key costs about as much as two of them.
  local BUDGET, KEY_COST = 1000, 2

  -- Calls visit with each of the step's keys and its index from 0, until the
  -- budget is spent or visit returns true. Returns how many it has visited.
  local function each_key(visit)
    for i = 2, #KEYS do
      local stop = visit(KEYS[i], i - 2)
      holders.work = holders.work + KEY_COST
      if stop or holders.work >= BUDGET then
        return i - 1
      end
    end
    return #KEYS - 1
  end

  -- Appends 'lock' and the key of one of ours, or 'record', the key and its seven
  -- fields. For a queue it appends 'foreign' and the key that is waited for, if that is another library's.
  local function describe(key)
    local queue_at = find(key, QUEUE, 1, true)
    if queue_at then
      local value = read_key(sub(key, 1, queue_at - 1))
      if value and sub(value, 1, 4) ~= 'rf1 ' then
        append('foreign', sub(key, 1, queue_at - 1))
      end
    elseif sub(key, -#RECORD) == RECORD then
      append('record', key)
      for _, field in ipairs(call('HMGET', key, 'value', 'ballot', 'promised', 'started', 'succeeded', 'failed', 'schedules')) do
        append(field or '')
      end
    elseif holders.is_ours(key, read_key(key)) then
      append('lock', key)
    end
  end

  -- Goes on until enough keys have matched, but through no more than a few
  -- milliseconds' worth of those that do not. With 'names' it reads no key, so
  -- that on a Cluster the pattern may match those of other hash slots.
  -- Reply: the next cursor; how many keys matched; then their names, or what describe gives.
  function steps.scan(cursor, pattern, enough, form)
    local MOST_SCANS, COUNT = 4, '1000'
    local matched = {}
    for _ = 1, MOST_SCANS do
      local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', COUNT)
      cursor = page[1]
      for _, key in ipairs(page[2]) do
        matched[#matched + 1] = key
      end
      if cursor == '0' or #matched >= tonumber(enough) then
        break
      end
    end
    append(cursor, #matched)
    local report = form == 'names' and append or describe
    for _, key in ipairs(matched) do
      report(key)
    end
  end

  -- Reply: what describe gives for each key.
  function steps.describe()
    for i = 2, #KEYS do
      describe(KEYS[i])
    end
  end

  -- Arguments: the score and the entry after which to go on with the first key.
  -- Reply: for as many keys as the budget allows, the count of the holders found;
  -- the score and the entry to go on after, or 0 and '' if that was all of them;
  -- and each one's entry and milliseconds left.
  function steps.holders(score, entry)
    each_key(function(key, index)
      local found, last_score, last_entry = holders.list(key, BUDGET - holders.work, index == 0 and tonumber(score) or 0, entry)
      append(#found / 2, last_score or 0, last_entry or '')
      for i = 1, #found, 2 do
        append(found[i], found[i + 1])
      end
      return last_entry ~= nil
    end)
  end

  -- Arguments: 'add', 'lengthen' or 'remove', entry and milliseconds left, for each key.
  -- Reply: how many of the edits the budget allowed.
  function steps.edit_holders()
    append(each_key(function(key, index)
      local at = FIRST + 3 * index
      local edit, entry, value = ARGV[at], ARGV[at + 1], read_key(key)
      if edit == 'remove' then
        holders.remove(key, value, entry)
      elseif edit == 'add' or holders.has(key, value, entry) then
        holders.add(key, value, entry, tonumber(ARGV[at + 2]))
      end
    end))
  end

  -- Reply: for as many keys as the budget allows, any client's value ('' for
  -- none), milliseconds left, live waiters and readers.
  function steps.inspect(waiters_key)
    each_key(function(key)
      local value, waiting = read_key(key), 0
      for _, mode in ipairs({ '', ':shared', unpack(call('ZRANGE', key .. '__redfence__limits', '0', '-1')) }) do
        local places = call('ZRANGE', key .. QUEUE .. mode, '0', '-1', 'WITHSCORES')
        holders.work = holders.work + #places / 2
        for at = 1, #places, 2 do
          if places[at + 1] ~= '0' and tonumber(call('ZSCORE', waiters_key, places[at]) or 0) > millis then
            waiting = waiting + 1
          end
        end
      end
      local left = call('PTTL', key)
      append((value ~= NO_TEXT or left >= 0) and value or '', left, waiting, value == SHARED and holders.count_readers(key) or 0)
    end)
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

  -- Arguments: the fields of each key, as describe gives them.
  function steps.merge_records()
    local notes = open_notes()
    for i = 2, #KEYS do
      local at = FIRST + 7 * (i - 2)
      for place, field in ipairs({ 'started', 'succeeded', 'failed' }) do
        if ARGV[at + 2 + place] ~= '' then
          notes.keep_later(KEYS[i], field, ARGV[at + 2 + place])
        end
      end
      if ARGV[at + 6] ~= '' then
        notes.merge_schedules(KEYS[i], ARGV[at + 6], 0)
      end
      raise(KEYS[i], 'promised', ARGV[at + 2])
      if raise(KEYS[i], 'ballot', ARGV[at + 1]) then
        call('HSET', KEYS[i], 'value', ARGV[at])
      end
    end
  end
end
