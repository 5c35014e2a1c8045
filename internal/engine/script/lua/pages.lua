-- The steps that copy and inspect a master's keys, a page at a time. They run
-- under repair.lua, which describes KEYS and ARGV, and passes in:
--
--   steps    the table to add them to
--   ledger   what open_ledger returns
--   append   adds strings and numbers to the reply, and returns its size in bytes
--   raise    sets a hash's field to a number if that is higher, and says if it was
--   FIRST    the index in ARGV of the step's first argument

local function add_page_steps(steps, ledger, append, raise, FIRST)
  local SLOT = '__redfence__slot'
  local holders, millis = open_holders(ledger), ledger.millis
  -- A step's budget is counted in members of sorted sets, which take a few
  -- microseconds each. Reading a lock costs about as much as three of them.
  local BUDGET, KEY_COST = 1000, 3
  -- A reply ends with the item that takes it past this size. master.PageBytes is twice as much.
  local PAGE_BYTES = 32768

  -- Calls visit with each of the step's keys and its index from 0, until the
  -- budget is spent or visit returns true. Returns how many it has visited.
  local function each_key(visit)
    for i = 2, #KEYS do
      local stop = visit(KEYS[i], i - 2)
      holders.work = holders.work + KEY_COST
      if stop or holders.work >= BUDGET or append() >= PAGE_BYTES then
        return i - 1
      end
    end
    return #KEYS - 1
  end

  -- Calls visit with the rest of the name and the text of each field that begins with kind and goes on
  -- as pattern says, until the reply is full or a few milliseconds have passed. Appends the next cursor.
  local function each_field(cursor, kind, pattern, visit)
    local MOST_SCANS, COUNT = 64, '32'
    for _ = 1, MOST_SCANS do
      local page = call('HSCAN', STATE, cursor, 'MATCH', kind .. pattern, 'COUNT', COUNT)
      cursor = page[1]
      for i = 1, #page[2], 2 do
        visit(sub(page[2][i], #kind + 1), page[2][i + 1])
      end
      if cursor == '0' or append() >= PAGE_BYTES then
        break
      end
    end
    append(cursor)
  end

  -- Reply: kind, key and milliseconds left for each live entry; then the next cursor. The kind is
  -- 'lock', or 'forced' for the note of a forced release, or 'waited' for a name that callers wait for.
  function steps.entries(cursor, pattern)
    each_field(cursor, ENTRY, pattern, function(key, text)
      local left = tonumber(string.match(text, '^%d+')) - millis
      if left < 0 then
        return
      elseif find(key, FORCED, 1, true) then
        append('forced', key, left)
      elseif sub(key, -#QUEUE) == QUEUE then
        append('waited', sub(key, 1, -#QUEUE - 1), left)
      else
        append('lock', key, left)
      end
    end)
  end

  -- Reply: the key of each job's record; then the next cursor.
  function steps.jobs(cursor, pattern)
    each_field(cursor, JOB, pattern, function(key)
      if call('EXISTS', key) == 1 then
        append(key)
      end
    end)
  end

  -- Reply: for as many keys as the budget allows, the value, the ballot and the promise of that register, and the time.
  function steps.records()
    each_key(function(key)
      for _, field in ipairs(call('HMGET', key, 'value', 'ballot', 'promised')) do
        append(field or '')
      end
      append(millis)
    end)
  end

  -- Arguments: the score and the member after which to go on with the first key.
  -- Reply: for as many keys as the budget allows, the count of the holders found; the entry's number;
  -- the score and the member to go on after, or 0 and '' if that was all of them;
  -- and each one's member and milliseconds left.
  function steps.holders(score, member)
    local MOST_MEMBERS = 128 -- of at most 500 bytes each
    each_key(function(key, index)
      local lock = ledger.read(key)
      local limit = math.max(1, math.floor(MOST_MEMBERS * (1 - append() / (2 * PAGE_BYTES))))
      local found, last_score, last_member = holders.list(lock, limit, index == 0 and tonumber(score) or 0, member)
      append(#found / 2, lock.number, last_score or 0, last_member or '')
      for i = 1, #found, 2 do
        append(found[i], found[i + 1])
      end
      return last_member ~= nil
    end)
  end

  -- Arguments: 'add', 'lengthen' or 'remove', member, milliseconds left and number, for each key.
  -- Reply: how many of the edits the budget allowed.
  function steps.edit_holders()
    append(each_key(function(key, index)
      local at = FIRST + 4 * index
      local edit, member, lock = ARGV[at], ARGV[at + 1], ledger.read(key)
      if edit == 'remove' then
        holders.remove(lock, member)
      elseif edit == 'add' or holders.has(lock, member) then
        holders.add(lock, member, tonumber(ARGV[at + 2]), tonumber(ARGV[at + 3]))
      end
    end))
  end

  -- Arguments: key and milliseconds left, as entries gives them, for each note of a forced release.
  function steps.merge_forced()
    for at = FIRST, #ARGV, 2 do
      raise(STATE, ENTRY .. ARGV[at], digits(millis + ARGV[at + 1]))
    end
  end

  -- Reply: for as many keys as the budget allows, any client's value ('' for
  -- none), milliseconds left, live waiters and readers.
  function steps.inspect(waiters_key)
    each_key(function(key)
      local lock, waiting = ledger.read(key), 0
      for _, mode in ipairs({ '', ':shared', unpack(call('ZRANGE', key .. '__redfence__limits', '0', '-1')) }) do
        local places = call('ZRANGE', key .. QUEUE .. mode, '0', '-1', 'WITHSCORES')
        holders.work = holders.work + #places / 2
        for at = 1, #places, 2 do
          if places[at + 1] ~= '0' and tonumber(call('ZSCORE', waiters_key, places[at]) or 0) > millis then
            waiting = waiting + 1
          end
        end
      end
      local left = ledger.left(lock)
      append((lock.value ~= NO_TEXT or left >= 0) and lock.value or '', left, waiting, holders.count_readers(lock))
    end)
  end

  -- Argument: a count. Reply: the numbers of the key's slots that are taken, after the first.
  function steps.slots(count)
    local keys, fields = {}, {}
    for slot = 1, tonumber(count) - 1 do
      keys[slot] = KEYS[2] .. SLOT .. slot
      fields[slot] = ENTRY .. keys[slot]
    end
    local entries = call('HMGET', STATE, unpack(fields))
    for slot, value in ipairs(call('MGET', unpack(keys))) do
      if value or (entries[slot] and ledger.end_of(keys[slot])) then
        append(slot)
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

  -- Arguments: the value, the ballot and the promise of each key.
  function steps.merge_records()
    for i = 2, #KEYS do
      local at = FIRST + 3 * (i - 2)
      list_job(KEYS[i])
      raise(KEYS[i], 'promised', ARGV[at + 2])
      if raise(KEYS[i], 'ballot', ARGV[at + 1]) then
        call('HSET', KEYS[i], 'value', ARGV[at])
      end
    end
  end
end
