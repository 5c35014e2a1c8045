-- Answers a call that is one plain acquire or release, if nothing about it is
-- unusual. That is all that a process sends if it takes one lock at a time. Most
-- of its cost is in passing values between Redis and Lua, so this makes few calls,
-- no function and no list, and keeps ARGV and the reply of HMGET within 8
-- values, beyond which Redis has to grow their tables once more.
--
-- Takes  what common.lua gives, the lock's key as KEYS[2], and in ARGV:
--          1  the holder, which is all that a release has
--          2  the client's field in the state hash, a space, and the number of this call
--          3  the acquire's counter
--          4  its ttl, which is no longer than the longest that the master has noted
--          5  the stamp of the last presence that the client saw
--        and last the text of INFO, only where a script may not call it
-- Gives  a number as the whole reply: 1 for a release, or the acquire's counter,
--        which also says that the presence is still the same. Otherwise it
--        leaves ARGV in the long form, so that the rest of the script
--        answers in the same round trip.

local CHECKED = '1' -- only a client that checks membership sends the short form

if #ARGV <= 2 then
  local key, holder = KEYS[2], ARGV[1]
  if pcall_redis('GET', key) == holder then
    local field = ENTRY .. key
    -- Deleting the entry of the name's waiters too shows whether there is one, and spares a call.
    local deleted = pcall_redis('HDEL', STATE, field, field .. QUEUE)
    if deleted == 1 then
      return call('DEL', key)
    elseif deleted == 2 then
      -- The long form wakes them. Their entry is good for a moment, until one of them asks again.
      call('HSET', STATE, field .. QUEUE, format('%d000', call('TIME')[1] + 3))
    end
  end
  -- A release does no harm if it runs late, so it passes for the first call of a client that has given none up.
  ARGV = { ARGV[2] or '', CHECKED, '', '1', '', '', 1, 0, 0, '', holder }
elseif #ARGV <= 6 then
  local key, holder, counter, ttl = KEYS[2], ARGV[1], ARGV[3], ARGV[4]
  local field = ENTRY .. key
  local stored = call('HMGET', STATE, 'stamp', counter, field, field .. QUEUE)
  local stamp, number = stored[1], stored[2]

  -- The stamp stands for all that state.lua and batch.lua would check but the role and the replication id, which it begins with.
  if stamp == ARGV[5] and not stored[3] and not stored[4] then
    local replication = ARGV[6] or pcall_redis('INFO', 'replication')
    local current = not replication.err and find(replication, 'role:master', 1, true) and find(replication, sub(stamp, 1, 24), 1, true)
    local taken = not current or pcall_redis('SET', key, holder, 'PX', ttl, 'NX', 'GET')
    -- With GET, the reply for a free key is false, which spares the table of an OK. Redis 6 refuses that beside NX.
    if taken and taken ~= true and taken.err then
      taken = not (pcall_redis('SET', key, holder, 'PX', ttl, 'NX') or {}).ok
    end
    if not taken then
      -- As in batch.lua, a counter reads as at least the floor, and the stamp ends with the count after that. Numbers of one length
      -- are in the order of their texts, which spares parsing one. Adding to a text parses it once, and tonumber twice.
      local first, count = sub(stamp, 47), nil
      if number and (#number > #first or (#number == #first and number >= first)) then
        count = number + 1
        number = format('%d', count)
      else
        count, number = first + 0, first
      end
      local ends = pcall_redis('PEXPIRETIME', key)
      if type(ends) == 'table' then -- Redis 6 lacks the cheaper command
        local time = call('TIME')
        ends = time[1] * 1000 + math.floor(time[2] / 1000) + ttl
      end
      call('HSET', STATE, counter, number, field, format('%d ', ends) .. number .. ' ' .. holder)
      return count
    end
  end
  local client, number = string.match(ARGV[2], '(%S+) (%d+)')
  ARGV = { ARGV[6] or '', CHECKED, client, number, '', '', 0, 0, 1, ttl, holder, counter }
end

