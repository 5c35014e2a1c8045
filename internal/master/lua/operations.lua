-- The rarer requests of batch.lua, made on demand like the queues. Each takes a
-- key and up to four arguments, and returns one of these codes unless it says otherwise.

local OUTSIDER, MISSING, HELD, REGAINED, UNKNOWN = -1, 0, 1, 2, 3

local function open_operations(floor, note_ttl)
  local operations = {}

  -- Returns HELD for a vote, or {the counter} that is already at or past token.
  function operations.vote(key, holder, slot, token)
    if call('GET', key) ~= holder then
      return MISSING
    end
    local counter = math.max(tonumber(call('HGET', STATE, slot) or 0), floor)
    if counter >= tonumber(token) then
      return { counter }
    end
    call('HSET', STATE, slot, token)
    return HELD
  end

  -- Passes the key from `previous` to `holder`, which differ in a hand-over,
  -- and never shortens it.
  function operations.extend(key, holder, previous, ttl)
    local current = call('GET', key)
    if current and current ~= previous and current ~= holder then
      return current == BLOCKED and UNKNOWN or MISSING
    end
    note_ttl(ttl)
    if not current then
      call('SET', key, holder, 'PX', ttl)
      return REGAINED
    elseif current ~= holder then
      call('SET', key, holder, 'KEEPTTL')
    end
    if call('PTTL', key) < tonumber(ttl) then
      call('PEXPIRE', key, ttl)
    end
    return HELD
  end

  -- Returns {ballot, value}, and from now on refuses lower ballots. Ballot 0 only reads.
  function operations.promise(key, ballot)
    local record = call('HMGET', key, 'promised', 'ballot', 'value')
    if ballot ~= '0' then
      if tonumber(ballot) < tonumber(record[1] or 0) then
        return MISSING
      end
      call('HSET', key, 'promised', ballot)
    end
    return { tonumber(record[2] or 0), record[3] or '' }
  end

  function operations.accept(key, ballot, value)
    if tonumber(ballot) < tonumber(call('HGET', key, 'promised') or 0) then
      return MISSING
    end
    call('HSET', key, 'promised', ballot, 'ballot', ballot, 'value', value)
    return HELD
  end

  return operations
end
