-- Answers a call that is one plain acquire or release, if nothing about it is
-- unusual. That is all that a process sends if it takes one lock at a time. The
-- long form costs a master 220,000 instructions a cycle and this 140,000, most
-- of which Redis spends on passing values to Lua and back. So this makes no
-- function and no list, and keeps ARGV and the reply of HMGET within 4 or 8
-- values, beyond which Redis has to grow their tables once more.
--
-- Takes  what common.lua gives, the keys that release.lua describes, and after ARGV[1]:
--          2  the holder, which is the last argument of a release
--          3  the client's field in the state hash
--          4  the number of this call
--          5  the acquire's counter
--          6  its ttl
--          7  n, ttl and nonce, as in the last presence that the client saw, which was a member's
--          8  the seating of that presence
-- Gives  a number as the whole reply: 1 for a release, or the acquire's counter,
--        which also says that the presence is still the same. Otherwise it changes
--        nothing and leaves ARGV in the long form, so that the rest of the script
--        answers in the same round trip.

local LISTED = '1' -- only a client that checks membership sends the short form, and batch.lua asks no more than that

if #ARGV == 2 then
  local key, holder = KEYS[3], ARGV[2]
  if call('EXISTS', KEYS[2]) == 0 and pcall_redis('GET', key) == holder and pcall_redis('DEL', key) == 1 then
    return 1
  end
  -- A release does no harm if it runs late, so it passes for the first call of a client that has given none up.
  ARGV = { ARGV[1], LISTED, '', '1', '', 1, 0, 0, '', holder }
elseif #ARGV == 8 then
  local key, holder, counter, ttl = KEYS[3], ARGV[2], ARGV[5], ARGV[6]
  -- This comes first, so that a contended acquire does not read the state twice.
  if call('EXISTS', KEYS[2], key) == 0 then
    local section = 'replication'
    local replication = ARGV[1] ~= '' and ARGV[1] or pcall_redis('INFO', section)
    local primary = type(replication) == 'string' and find(replication, 'role:master', 1, true)
    local _, id_at = find(primary and replication or '', 'master_replid:', 1, true)
    local version, n, longest, nonce, seating, lineage, floor, void =
      unpack(call('HMGET', STATE, 'v', 'n', 'ttl', 'nonce', 'seating', 'lineage', 'floor', ARGV[3]))

    -- By the rule of state.lua, the server has lost nothing while its replication id is that of the lineage.
    local current = version == FORMAT and id_at and nonce and lineage == nonce .. ' ' .. sub(replication, id_at + 1, id_at + 40)
    -- It is then still a member if it is as the client saw it: repair.lua ends a
    -- membership only by a new nonce, or by a word in place of n.
    local as_seen = current and n and longest and n .. ' ' .. longest .. ' ' .. nonce == ARGV[7] and seating == ARGV[8]
    -- batch.lua refuses a call that was given up, and notes a lease that is the longest so far.
    local awaited = not void or tonumber(ARGV[4]) > tonumber(void)
    local noted = as_seen and (ttl == longest or tonumber(ttl) < tonumber(longest))

    -- The key is free, so with GET the reply is false unless it is an error. That spares the table of an OK.
    if as_seen and awaited and noted and floor and not pcall_redis('SET', key, holder, 'PX', ttl, 'GET') then
      -- As in batch.lua, a counter reads as at least the floor. Adding 0 parses a text once, and tonumber twice.
      local count, least = call('HINCRBY', STATE, counter, '1'), floor + 0
      if count > least then
        return count
      end
      return call('HINCRBY', STATE, counter, count == 1 and floor or string.format('%d', least + 1 - count))
    end
  end
  ARGV = { ARGV[1], LISTED, ARGV[3], ARGV[4], '', 0, 0, 1, ttl, holder, counter }
end

