-- Begins the long form of a lane's call, which batch.lua ends. It comes before the
-- files that make functions, so that a call of plain releases does not pay for that.
--
-- KEYS  state, waiters, then one key for each release, acquire and operation
-- ARGV  after those of common.lua:
--         3  the client's field in the state hash
--         4  the number of this call
--         5  '', or a number up to which the client has given its calls up;
--            '0' only asks whether the master takes writes
--         6  to 8: the counts of releases, raises and acquires
--         9  the acquires' ttl
--       and then in that order:
--         release    holder
--         raise      counter; the tokens follow the last of these
--         acquire    holder, counter
--         operation  name, the count of its arguments, and those
-- Reply after those of common.lua, which are '' if the state was not read, one
--       result for each key: an error's text, or what operations.lua describes
--
-- Gives the codes of the results, absence, anyone_waits, given_up, releases, only_releases,
-- and reply, which has the results of the releases.

local OUTSIDER, MISSING, HELD, UNKNOWN, TAKEN, FORCED_OUT = -1, 0, 1, 3, 4, 5
local FORCED = '__redfence__forced:' -- with a key before it and a holder after it, the note of a forced release
local given_up, releases, reply, released = ARGV[5], ARGV[6] + 0, { '', '' }, 0
local anyone_waits = call('EXISTS', KEYS[2]) == 1

-- The code for a holder that a key, which has value, does not name. It only chooses the words of an error.
local function absence(key, holder, value)
  return call('EXISTS', key .. FORCED .. holder) == 1 and FORCED_OUT or value and value ~= SHARED and TAKEN or MISSING
end

-- Releases go first: they free memory, so they pass on a full master.
if releases > 0 then
  -- The list begins as the values of the keys. The loop reuses it for the keys that are to be deleted.
  local keys = call('MGET', unpack(KEYS, 3, 2 + releases))
  for i = 1, releases do
    local value = keys[i]
    if value == ARGV[9 + i] then
      released = released + 1
      keys[released], reply[2 + i] = KEYS[2 + i], HELD
    else
      reply[2 + i] = value == BLOCKED and UNKNOWN or absence(KEYS[2 + i], ARGV[9 + i], value)
    end
  end
  local deleted = released > 0 and pcall_redis('DEL', unpack(keys, 1, released))
  -- A table is an error, which must not fail the rest of the call.
  if type(deleted) == 'table' then
    for i = 3, 2 + releases do
      reply[i] = reply[i] == HELD and deleted.err or reply[i]
    end
    released = 0
  end
end

-- Reading the state is most of what a small call costs.
local only_releases = releases > 0 and released == releases and #ARGV == 9 + releases and given_up == ''
if only_releases and not anyone_waits then
  return reply
end
