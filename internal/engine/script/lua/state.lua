-- Reads the state hash. docs/format.md lists all its fields, and these matter here:
--
--   nonce     the random name of the master's present stay, which lasts from a mark until it loses data or is marked again
--   run       the run_id that the server had when that stay began
--   lineage   the last replication id under which nothing was known to be lost
--   standing  'marked', 'member', 'sealed' or 'spare'
--   n         the group's number of seats; a master that has never been in a group, or been told of one, has none
--   stamp     the end of the line of INFO that has the lineage, and a digest that is new each time. Only a member has one.
--             Whatever changes the presence or the lineage, or makes a call void, deletes it. So a call that names
--             the stamp needs no other check than that INFO still has that line.
--   seating   its seat and the roster; told is what the client that marked it knew. Only Go parses these two.
--
-- Takes  what common.lua and server.lua give
-- Gives  FORMAT, read_state and write_refusal

local FORMAT = '2'
local NO_RUN = '-' -- stands for the run_id where INFO is denied or missing

-- Returns the state, or nil and the error to reply with. Its field `extra` is the value of
-- the field that the argument names. The local `current` says that the server has lost
-- nothing since the hash was written.
--
-- P1 and P2 rest on `current`. A server that has restarted or been promoted may have
-- forgotten its votes, so it shows no nonce, is no member, and grants nothing.
-- There are two exceptions. A server that denies INFO has no identity to compare, so only an
-- empty restart is noticed there, and clients warn of it. And a client that has turned
-- the check off with WithoutMembership is granted locks whatever this function says.
local function read_state(extra)
  local version, run, standing, n, floor, ttl, nonce, lineage, seating, stamp, extra_value =
    unpack(call('HMGET', STATE, 'v', 'run', 'standing', 'n', 'floor', 'ttl', 'nonce', 'lineage', 'seating', 'stamp', extra))
  if version and version ~= FORMAT then
    return nil, redis.error_reply('RFFORMAT ' .. version)
  end
  local replication = info('replication')
  if find(replication, 'role:slave', 1, true) then
    return nil, redis.error_reply('READONLY it is a replica')
  end
  -- A restart and a promotion both change the replication id, and it is much
  -- cheaper to read than the run_id.
  local replid, current = info_field(replication, 'master_replid:'), true
  if not (replid and lineage == replid) then
    local stored_run = run
    run = info_field(info('server'), 'run_id:') or NO_RUN
    -- It is the same run, or else one of the two is not known, and there is nothing to compare.
    current = stored_run == run or stored_run == NO_RUN or (stored_run and run == NO_RUN)
    if current and replid and lineage then
      -- The run is the same and the replication id is not. That happens when the first replica
      -- attaches, which loses nothing, and when a server that was a replica for a while is
      -- promoted, which may. Only a promotion makes master_replid2 other than zero.
      current = run ~= NO_RUN and not find(info_field(replication, 'master_replid2:') or '', '[^0]')
    end
    if current and nonce and replid then
      stamp = false
      pcall_redis('HSET', STATE, 'lineage', replid)
    end
    if stored_run == NO_RUN and run ~= NO_RUN then
      -- A client that may not call INFO wrote the hash. Storing the run makes later restarts show.
      pcall_redis('HSET', STATE, 'run', run)
    end
  end
  nonce, seating, ttl = current and nonce or '', seating or '', ttl or '0'
  standing = nonce ~= '' and standing or 'unmarked'
  local told = (standing == 'marked' or standing == 'unmarked') and call('HGET', STATE, 'told') or ''
  local head = (run ~= NO_RUN and run or replid or '') .. ' ' .. standing .. ' ' .. (n or '') .. ' ' .. ttl .. ' ' .. nonce .. ' '
  if standing ~= 'member' or #(replid or '') ~= 40 then
    stamp = ''
  elseif not stamp then
    local digest = redis.sha1hex(head .. seating .. digits(micros()) .. (call('HGET', STATE, 'voids') or ''))
    stamp = '_replid:' .. replid .. '.' .. sub(digest, 1, 12)
    -- Without a stamp, calls only take the long form.
    stamp = type(pcall_redis('HSET', STATE, 'stamp', stamp)) == 'number' and stamp or ''
  end
  return {
    blank = not version, run = run, replid = replid, nonce = nonce, standing = standing, n = n,
    floor = tonumber(floor or 0), ttl = tonumber(ttl), seating = seating, told = told, extra = extra_value,
    presence = head .. stamp .. ' ' .. seating .. ' ' .. told,
  }
end

-- A write that changes nothing, and is refused for whatever reason a lock's would be.
local function write_refusal()
  local result = pcall_redis('SET', STATE .. ':probe', '', 'XX')
  return type(result) == 'table' and result.err or ''
end
