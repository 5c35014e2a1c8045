-- Reads the state hash. docs/protocol.md lists all its fields, and these matter here:
--
--   nonce     the random name of the master's present stay, which lasts from a mark until it loses data or is marked again
--   run       the run_id that the server had when that stay began, or its replication id if it shows no other
--   lineage   the last replication id under which nothing was known to be lost
--   standing  'marked', 'member', 'sealed' or 'spare'
--   n         the group's number of seats; a master that has never been in a group, or been told of one, has none
--   stamp     all that lone.lua needs of a member, in three parts with dots between: the start of the lineage as INFO has it,
--             20 digits that are new each time, from the clock and the field `stamps`, and the count that follows the floor.
--             Whatever changes the presence, the lineage or the floor, or makes a call void, deletes it. So a
--             call that names the stamp needs no other check than that INFO still shows that primary.
--   floor     a time in microseconds, and lead is how far an operator has raised the tokens. Their sum, which
--             the scripts call the floor, lies under every counter. A Recover moves the time, and keeps the lead.
--   seating   its seat and the roster; told is what the client that marked it knew. Only Go parses these two.
--
-- Takes  what common.lua and server.lua give
-- Gives  FORMAT, read_state and write_refusal

local FORMAT = '2'

-- Reports whether fewer replicas are live than were within the last hour. The field `replicas` has that
-- most. While fewer are live, `replicas_short` has the end of the hour since the latest was lost, and how many
-- are. A replica that has been cut off stays connected for a minute, so only one that has answered lately counts.
local function lacks_replica(replication, most, short)
  local LONGEST_LAG, MEMORY = 2, 3600000
  local listed, live = 0, 0
  for lag in string.gmatch(find(replication, 'connected_slaves:0', 1, true) and '' or replication, 'state=online[^\r\n]*lag=(%d+)') do
    listed, live = listed + 1, live + (tonumber(lag) <= LONGEST_LAG and 1 or 0)
  end
  -- One that is listed has been live, whether or not a call came at that time.
  most = tonumber(most or 0)
  if listed > most then
    most = listed
    pcall_redis('HSET', STATE, 'replicas', digits(most))
  end
  if live < most then
    local millis, ends, before = math.floor(micros() / 1000), string.match(short or '', '(%d+) (%d+)')
    before = tonumber(before or most)
    ends = live < before and millis + MEMORY or tonumber(ends)
    if millis < ends then
      if live ~= before then
        pcall_redis('HSET', STATE, 'replicas_short', format('%d %d', ends, live))
      end
      return true
    end
  end
  if live ~= most or short then
    pcall_redis('HDEL', STATE, 'replicas_short')
    pcall_redis('HSET', STATE, 'replicas', digits(live))
  end
  return false
end

-- Returns the state, or nil and the error to reply with. Its field `extra` is the value of
-- the field that the argument names. The local `current` says that the server has lost
-- nothing since the hash was written.
--
-- P1 and P2 rest on `current`. A server that has restarted or been promoted may have
-- forgotten its votes, so it shows no nonce, is no member, and grants nothing. One that
-- cannot show whether it has is refused. The one exception is a client that has turned
-- the check off with WithoutMembership, which is granted locks whatever this function says.
local function read_state(extra)
  local version, run, standing, n, floor, ttl, nonce, lineage, seating, stamp, replicas, replicas_short, lead, extra_value = unpack(call(
    'HMGET', STATE, 'v', 'run', 'standing', 'n', 'floor', 'ttl', 'nonce', 'lineage', 'seating', 'stamp', 'replicas', 'replicas_short', 'lead', extra))
  if version and version ~= FORMAT then
    return nil, redis.error_reply('RFFORMAT ' .. version)
  end
  local replication = info('replication')
  local role = info_field(replication, 'role:') or 'master'
  if role ~= 'master' then
    return nil, redis.error_reply(role == 'slave' and 'READONLY it is a replica' or 'RFROLE ' .. role)
  end
  -- A restart and a promotion both change the replication id, and it is much
  -- cheaper to read than the run_id.
  local replid, current = info_id(replication, 'master_replid:'), true
  if not (replid and lineage == replid) then
    local stored_run = run
    run, stamp = run_of(replid), false
    if not run and ARGV[2] ~= '0' then
      return nil, redis.error_reply('RFBLIND it shows no identity')
    end
    -- The run may be the same while the replication id is not. That happens when the first replica attaches, which loses
    -- nothing, and when a server that was a replica for a while is promoted, which may. Only a promotion gives a master_replid2.
    current = run and run == stored_run and not (lineage and info_id(replication, 'master_replid2:'))
    if current and replid and lineage then
      -- Redis forgets a promotion an hour later, so this may yet be a rollback that no client saw. The leases
      -- that it lost are over by now, but its counters may be behind, so tokens go on from the clock (P2).
      floor = digits(math.max(tonumber(floor or 0), micros()))
      pcall_redis('HSET', STATE, 'lineage', replid, 'floor', floor)
    elseif current and replid then
      pcall_redis('HSET', STATE, 'lineage', replid)
    end
  end
  local exposed = version and lacks_replica(replication, replicas, replicas_short)
  nonce, seating, ttl, lead = current and nonce or '', seating or '', ttl or '0', lead or '0'
  standing = nonce ~= '' and standing or 'unmarked'
  local told = (standing == 'marked' or standing == 'unmarked') and call('HGET', STATE, 'told') or ''
  local head = (run or '') .. ' ' .. standing .. ' ' .. (n or '') .. ' ' .. ttl .. ' ' .. nonce .. ' '
  if standing ~= 'member' or #(replid or '') ~= 40 then
    stamp = ''
  elseif exposed then
    -- Every reply has to show that from now on, which one in the short form would not.
    if stamp then
      pcall_redis('HDEL', STATE, 'stamp')
    end
    stamp = ''
  elseif not stamp then
    -- Without a stamp, as on a master that refuses writes, calls only take the long form.
    local serial = pcall_redis('HINCRBY', STATE, 'stamps', '1')
    stamp = type(serial) == 'number' and '_replid:' .. sub(replid, 1, 16) .. format('.%016d%04d.%d', micros(), serial % 10000, tonumber(floor or 0) + lead + 1) or ''
    pcall_redis('HSET', STATE, 'stamp', stamp)
  end
  return {
    blank = not version, run = run or '', promoted = info_id(replication, 'master_replid2:'), nonce = nonce, standing = standing, n = n,
    began = floor or '0', floor = tonumber(floor or 0) + lead, ttl = tonumber(ttl), seating = seating, told = told, extra = extra_value,
    presence = head .. stamp .. (exposed and ' 1 ' or ' 0 ') .. seating .. ' ' .. told .. ' ' .. lead,
  }
end

-- A write that changes nothing, and is refused for whatever reason a lock's would be.
local function write_refusal()
  local result = pcall_redis('SET', STATE .. ':probe', '', 'XX')
  return type(result) == 'table' and result.err or ''
end
