-- Answers a call that is one plain acquire or release, if nothing about it is
-- unusual. That is all that a process sends if it takes one lock at a time. Most
-- of its cost is in passing values between Redis and Lua, so this makes few calls,
-- no function and no list, and keeps ARGV and the reply of HMGET within 8
-- values, beyond which Redis has to grow their tables once more.
--
-- Takes  what common.lua gives, the lock's key as KEYS[2], and after ARGV[1]:
--          2  the holder, which is the last argument of a release
--          3  the client's field in the state hash
--          4  the number of this call
--          5  the acquire's counter
--          6  its ttl, which is no longer than the longest that the master has noted
--          7  the stamp of the last presence that the client saw
-- Gives  a number as the whole reply: 1 for a release, or the acquire's counter,
--        which also says that the presence is still the same. Otherwise it changes
--        nothing and leaves ARGV in the long form, so that the rest of the script
--        answers in the same round trip.

local CHECKED = '1' -- only a client that checks membership sends the short form

if #ARGV == 2 then
  local key, holder = KEYS[2], ARGV[2]
  local field = ENTRY .. key
  if call('HEXISTS', STATE, field .. QUEUE) == 0 and pcall_redis('GET', key) == holder and pcall_redis('DEL', key) == 1 then
    call('HDEL', STATE, field)
    return 1
  end
  -- A release does no harm if it runs late, so it passes for the first call of a client that has given none up.
  ARGV = { ARGV[1], CHECKED, '', '1', '', '', 1, 0, 0, '', holder }
elseif #ARGV == 7 then
  local key, holder, counter, ttl = KEYS[2], ARGV[2], ARGV[5], ARGV[6]
  local field = ENTRY .. key
  local stamp, lineage, floor, void, count, entry, waiters =
    unpack(call('HMGET', STATE, 'stamp', 'lineage', 'floor', ARGV[3], counter, field, field .. QUEUE))

  -- Only a member has a stamp, and each change of its presence takes that away. batch.lua refuses a call that was given up.
  if stamp == ARGV[7] and not entry and not waiters and lineage and floor and (not void or tonumber(ARGV[4]) > tonumber(void)) then
    local replication = ARGV[1] ~= '' and ARGV[1] or pcall_redis('INFO', 'replication')
    -- By the rule of state.lua, the server has lost nothing while its replication id is that of the lineage.
    local current = type(replication) == 'string' and find(replication, 'master_replid:' .. lineage, 1, true)
    local set = current and pcall_redis('SET', key, holder, 'NX', 'PX', ttl)
    if set and set.ok then
      -- As in batch.lua, a counter reads as at least the floor. Numbers of one length are in the order
      -- of their texts, which spares parsing one. Adding to a text parses it once, and tonumber twice.
      count = (count and (#count > #floor or (#count == #floor and count > floor)) and count or floor) + 1
      local time, number = call('TIME'), format('%d', count)
      local micros = time[2] + 0
      local ends = format('%d ', time[1] * 1000 + (micros - micros % 1000) / 1000 + ttl)
      call('HSET', STATE, counter, number, field, ends .. number .. ' ' .. holder)
      return count
    end
  end
  ARGV = { ARGV[1], CHECKED, ARGV[3], ARGV[4], '', '', 0, 0, 1, ttl, holder, counter }
end

