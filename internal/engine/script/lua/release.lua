-- Begins the long form of a lane's call, which batch.lua ends. It comes before the
-- files that make functions, so that a call of plain releases does not pay for that.
--
-- KEYS  state, then one key for each release, acquire and operation
-- ARGV  after those of common.lua:
--         3  the client's field in the state hash
--         4  the number of this call
--         5  '', or a number up to which the client has given its calls up
--         6  '', or '1' to have the master examined, and its ledger swept
--         7  to 9: the counts of releases, raises and acquires
--         10 the acquires' ttl
--       and then in that order:
--         release    holder
--         raise      counter; the tokens follow the last of these
--         acquire    holder, counter
--         operation  name, the count of its arguments, and those
-- Reply after those of common.lua, which are '' if the state was not read, one
--       result for each key: an error's text, or what operations.lua describes
--
-- Gives the codes of the results, WAITERS, anyone_waits, given_up, examine, releases, only_releases,
-- waited_for, and reply, which has the results of the releases.

local OUTSIDER, MISSING, HELD, UNKNOWN, TAKEN, FORCED_OUT = -1, 0, 1, 3, 4, 5
local WAITERS = sub(STATE, 1, -#'state' - 1) .. 'waiters'
local given_up, examine, releases, reply, released = ARGV[5], ARGV[6] ~= '', ARGV[7] + 0, { '', '' }, 0
local anyone_waits = call('EXISTS', WAITERS) == 1

-- By their place in KEYS, whether the names of plain releases and acquires have waiters. It is nil if none has.
local waited_for
local plain = releases + ARGV[9]
if anyone_waits and plain > 0 then
  local fields = {}
  for i = 1, plain do
    fields[i] = ENTRY .. KEYS[1 + i] .. QUEUE
  end
  for i, listed in ipairs(call('HMGET', STATE, unpack(fields))) do
    if listed then
      waited_for = waited_for or {}
      waited_for[1 + i] = true
    end
  end
end

-- Releases go first: they free memory, so they pass on a full master.
if releases > 0 then
  -- The list begins as the values of the keys. The loop reuses it for the keys that are to be deleted.
  local keys, fields = call('MGET', unpack(KEYS, 2, 1 + releases)), {}
  for i = 1, releases do
    if keys[i] == ARGV[10 + i] then
      released = released + 1
      keys[released], fields[released], reply[2 + i] = KEYS[1 + i], ENTRY .. KEYS[1 + i], HELD
    else
      reply[2 + i] = UNKNOWN -- the ledger may have it, which operations.release finds out
    end
  end
  local deleted = released > 0 and pcall_redis('DEL', unpack(keys, 1, released))
  -- A table is an error, which must not fail the rest of the call.
  if type(deleted) == 'table' then
    for i = 3, 2 + releases do
      reply[i] = reply[i] == HELD and deleted.err or reply[i]
    end
    released = 0
  elseif deleted then
    call('HDEL', STATE, unpack(fields))
  end
end

-- Reading the state is most of what a small call costs.
local only_releases = releases > 0 and released == releases and #ARGV == 10 + releases and given_up == '' and not examine
if only_releases and not waited_for then
  return reply
end
