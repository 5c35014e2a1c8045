-- The ledger is the truth about our own leases. A lock's key has a TTL, so Redis may
-- evict it, but the ledger is in the state hash, which has none. Being one key with
-- the standing, it also cannot be lost or moved without the master losing its vote (P1).
--
-- Each entry's text begins with its end, in Unix milliseconds by this master's clock:
--
--   ENTRY .. key                       end, number and holder of a lease, with spaces between
--   ENTRY .. key .. QUEUE              end: callers wait for the name
--   ENTRY .. key .. FORCED .. holder   end: an operator has released that holder
--
-- A lease's number says how late it is among those of its name. It begins as the
-- count that this master gave, and rises to the token when the master learns that.
--
-- Takes  what common.lua and server.lua give
-- Gives  list_job and open_ledger

-- Enters a job's register in the ledger. Every write to one does, so that a repair finds them all (Jobs).
local function list_job(key)
  if call('HEXISTS', STATE, JOB .. key) == 0 then
    call('HSET', STATE, JOB .. key, '')
  end
end

-- Lua makes a script's functions anew on every call, so those that an
-- uncontended call does not need are made on demand.
local function open_ledger()
  local millis = math.floor(micros() / 1000)
  local ledger = { millis = millis }
  local PAGE = '50' -- how many fields a sweep reads at a time

  -- Returns how a name stands here:
  --
  --   text                   what its key says, or false if there is no key
  --   holder, ends, number   what its entry says, until both the entry and a key with that holder have ended
  --   value                  who has the name: text, or holder if the key has been evicted. Grants go by this.
  --   foreign                the key has another value than the entry. Another library or a
  --                          nested prefix has it, and no renewal of ours succeeds while that key is there.
  --   abandoned              a set of holders is left from an entry that has ended
  function ledger.read(key)
    local text = read_key(key)
    local lock = { key = key, text = text, number = 0 }
    local ends, number, holder = string.match(call('HGET', STATE, ENTRY .. key) or '', '^(%d+) (%d+) (.*)')
    if ends and (tonumber(ends) >= millis or text == holder) then
      lock.holder, lock.ends, lock.number = holder, math.max(tonumber(ends), millis), tonumber(number)
    else
      lock.abandoned = holder == SHARED or holder == BLOCKED
    end
    lock.value, lock.foreign = text or lock.holder or false, text and text ~= lock.holder
    return lock
  end

  -- The end of the entry for key, or nil if there is none that is live.
  function ledger.end_of(key)
    local ends = tonumber(string.match(call('HGET', STATE, ENTRY .. key) or '0', '^%d+'))
    return ends >= millis and ends or nil
  end

  -- The milliseconds for which the name stays as it is, as PTTL gives them.
  function ledger.left(lock)
    return (lock.text or not lock.holder) and call('PTTL', lock.key) or lock.ends - millis
  end

  -- Gives the name to holder until ends. Someone else's key is left alone, and keeps others out as it is.
  function ledger.write(lock, holder, ends, number)
    if not lock.foreign then
      call('SET', lock.key, holder, 'PX', digits(math.max(ends - millis, 1)))
      lock.text, lock.value = holder, holder
    end
    call('HSET', STATE, ENTRY .. lock.key, format('%d %d ', ends, number) .. holder)
    if lock.abandoned and holder ~= SHARED and holder ~= BLOCKED then
      call('DEL', lock.key .. HOLDERS)
    end
    lock.holder, lock.ends, lock.number, lock.abandoned = holder, ends, number, false
  end

  -- Ends the name's entry.
  function ledger.erase(lock)
    call('HDEL', STATE, ENTRY .. lock.key)
    if not lock.foreign then
      call('DEL', lock.key)
    end
  end

  -- A full server refuses a script whose first write could grow memory, and allows all
  -- writes after one that cannot. Renewals and releases must get through, so they make such a write first.
  function ledger.write_though_full()
    pcall_redis('HDEL', STATE, '')
  end

  -- Whether an operator has released the holder of key.
  function ledger.is_forced_out(key, holder)
    return ledger.end_of(key .. FORCED .. holder) ~= nil
  end

  -- Whether a page from anywhere in the hash has an entry. It costs no write, and finds in time
  -- what the calls between two sweeps, or a copy, have left.
  local function shows_an_entry()
    local size = call('HLEN', STATE)
    local cursor = size > tonumber(PAGE) and digits(millis % size) or '0'
    return call('HSCAN', STATE, cursor, 'MATCH', ENTRY .. '*', 'COUNT', PAGE)[2][1] ~= nil
  end

  -- Removes entries that have ended, a page at a time, and goes on only while they are many.
  -- The field `sweep` has the cursor, and `swept` says that this pass has met an entry. A pass that meets
  -- none ends the sweeping until there may be one again, so that idle clients write nothing.
  function ledger.sweep(written)
    local MOST_PAGES = 64
    local before, met_before = unpack(call('HMGET', STATE, 'sweep', 'swept'))
    local cursor, met = before or ((written or shows_an_entry()) and '0'), met_before == '1'
    for _ = 1, cursor and MOST_PAGES or 0 do
      local page = call('HSCAN', STATE, cursor, 'MATCH', ENTRY .. '*', 'COUNT', PAGE)
      local entries, ended = page[2], 0
      for i = 1, #entries, 2 do
        local ends, holder = string.match(entries[i + 1], '^(%d+) ?%d* ?(.*)')
        if tonumber(ends) < millis then
          if holder == SHARED or holder == BLOCKED then
            call('UNLINK', sub(entries[i], #ENTRY + 1) .. HOLDERS)
          end
          ended = ended + call('HDEL', STATE, entries[i])
        end
      end
      cursor, met = page[1], met or #entries > 0
      if cursor == '0' then
        cursor, met = met and '0', false
        break
      elseif 4 * ended <= #entries / 2 then
        break
      end
    end
    if cursor and (cursor ~= before or met ~= (met_before == '1')) then
      ledger.write_though_full()
      call('HSET', STATE, 'sweep', cursor, 'swept', met and '1' or '0')
    elseif before and not cursor then
      call('HDEL', STATE, 'sweep', 'swept')
    end
  end

  return ledger
end
