-- Reads the state hash. docs/format.md lists all its fields, and these matter here:
--
--   nonce     the random name of the master's present stay, which lasts from a mark until it loses data or is marked again
--   run       the run_id that the server had when that stay began
--   lineage   the nonce, and the last replication id under which nothing was known to be lost
--   member    '1' once the master has been admitted
--   n         the group's number of seats, or 'spare' or 'sealed'; a master that has never been in a group has none,
--             and one that is marked after a word has the length of the marking client's list until it is told more
--   seating   its seat and the roster; told is what the client that marked it knew. Only Go parses these two.
--
-- Takes  what common.lua gives
-- Gives  digits, micros, read_key, read_state and write_refusal

local NO_RUN = '-' -- stands for the run_id where INFO is denied or missing

local function digits(number)
  return string.format('%d', number)
end

local function micros()
  local time = call('TIME')
  return tonumber(time[1]) * 1000000 + tonumber(time[2])
end

-- A key's text, false if there is no such key, or NO_TEXT if it is of another type.
local function read_key(key)
  local value = pcall_redis('GET', key)
  if type(value) ~= 'table' then
    return value
  elseif not find(value.err, 'WRONGTYPE', 1, true) then
    error(value.err)
  end
  return NO_TEXT
end

local function info(section)
  local text = ARGV[1] ~= '' and ARGV[1] or pcall_redis('INFO', section)
  return type(text) == 'string' and text or ''
end

local function id_in(text, label)
  local _, last = find(text, label, 1, true)
  return last and sub(text, last + 1, last + 40)
end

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
  local stored = call('HMGET', STATE, 'v', 'run', 'member', 'n', 'floor', 'ttl', 'nonce', 'lineage', 'seating', extra)
  local version, run, n, nonce, lineage = stored[1], stored[2], stored[4], stored[7], stored[8]
  if version and version ~= FORMAT then
    return nil, redis.error_reply('RFFORMAT ' .. version)
  end
  local replication = info('replication')
  if find(replication, 'role:slave', 1, true) then
    return nil, redis.error_reply('READONLY it is a replica')
  end
  -- A restart and a promotion both change the replication id, and it is much
  -- cheaper to read than the run_id.
  local replid, current = id_in(replication, 'master_replid:'), true
  if not (replid and nonce and lineage == nonce .. ' ' .. replid) then
    local stored_run = run
    run = id_in(info('server'), 'run_id:') or NO_RUN
    -- It is the same run, or else one of the two is not known, and there is nothing to compare.
    current = stored_run == run or stored_run == NO_RUN or (stored_run and run == NO_RUN)
    if current and replid and nonce and lineage and sub(lineage, 1, #nonce + 1) == nonce .. ' ' then
      -- The run is the same and the replication id is not. That happens when the first replica
      -- attaches, which loses nothing, and when a server that was a replica for a while is
      -- promoted, which may. Only a promotion makes master_replid2 other than zero.
      current = run ~= NO_RUN and not find(id_in(replication, 'master_replid2:') or '', '[^0]')
    end
    if current and nonce and replid then
      pcall_redis('HSET', STATE, 'lineage', nonce .. ' ' .. replid)
    end
    if stored_run == NO_RUN and run ~= NO_RUN then
      -- A client that may not call INFO wrote the hash. Storing the run makes later restarts show.
      pcall_redis('HSET', STATE, 'run', run)
    end
  end
  nonce = current and nonce or ''
  local admitted = current and stored[3] == '1'
  local standing = nonce == '' and 'unmarked' or (n == 'spare' or n == 'sealed') and n or admitted and 'member' or 'marked'
  local seating, ttl = stored[9] or '', stored[6] or '0'
  local told = (standing == 'marked' or standing == 'unmarked') and call('HGET', STATE, 'told') or ''
  return {
    blank = not version, run = run, nonce = nonce, standing = standing, n = n,
    floor = tonumber(stored[5] or 0), ttl = tonumber(ttl), seating = seating, told = told, extra = stored[10],
    presence = (run ~= NO_RUN and run or replid or '') .. ' ' .. standing .. ' ' .. (n or '') .. ' ' .. ttl .. ' ' .. nonce .. ' ' .. seating .. ' ' .. told,
  }
end

-- A write that changes nothing, and is refused for whatever reason a lock's would be.
local function write_refusal()
  local result = pcall_redis('SET', STATE .. ':probe', '', 'XX')
  return type(result) == 'table' and result.err or ''
end
