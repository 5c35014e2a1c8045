-- Turns a master's state of format 1 into format 2. It follows common.lua and server.lua,
-- and is called as repair.lua is. Every step may run twice, and beside those of other clients.
--
-- Between begin and finish the version is BETWEEN, which clients of both formats refuse.
-- Nothing else changes the state then, and the only change to a lock is an old client's release,
-- which deletes the key without a look at the version. Its entry then lasts out the lease.
--
--   cursor, cursor_run   how far the scan has come, and the run of the server in which that cursor means something
--   scanned              '1' once it has passed over all keys

local BETWEEN, RECORD = '1.5', '__redfence__once'
local FIRST = 7 -- the index in ARGV of a step's first argument
local millis, server = math.floor(micros() / 1000), info('server')
local run = run_of(info_id(info('replication'), 'master_replid:')) or ''
if run == '' and ARGV[2] ~= '0' then
  return redis.error_reply('RFBLIND it shows no identity')
end
local version = call('HGET', STATE, 'v') or ''
local reply, steps = { run .. ' ', '' }, {}

local function append(...)
  for _, value in ipairs({ ... }) do
    reply[#reply + 1] = value or ''
  end
end

-- Why the upgrade could not be finished here, or why the master could not vote after it.
local function obstacle()
  local evicts, release = eviction_refusal(), info_field(server, 'redis_version:') or '6'
  if evicts then
    return 'its maxmemory-policy is ' .. eviction_policy() .. ', and must be noeviction or a volatile one, such as volatile-lru'
  elseif tonumber(string.match(release, '^%d+') or 6) < 6 then
    return 'it is Redis ' .. release .. ', and the least version is 6.0'
  end
  -- These are the commands that format 1 could do without. None changes anything.
  local absent, denied = STATE .. ':probe', {}
  for _, trial in ipairs({
    { 'SCAN', '0', 'COUNT', '1' }, { 'HSCAN', absent, '0' }, { 'HEXISTS', absent, '' }, { 'HLEN', absent },
    { 'UNLINK', absent }, { 'PERSIST', absent }, { 'ZRANK', absent, '' }, { 'ZCOUNT', absent, '0', '0' },
    { 'ZRANGEBYSCORE', absent, '0', '0' }, { 'ZCARD', absent },
  }) do
    local result = pcall_redis(unpack(trial))
    if type(result) == 'table' and result.err then
      denied[#denied + 1] = trial[1]
    end
  end
  return denied[1] and 'its ACL denies ' .. table.concat(denied, ', ') .. ': give the user the rights that docs/operations.md has'
end

-- Reply: the version, what is in the way or '', and the fields n, member, nonce, seating and told.
function steps.look()
  -- The write comes first, since a full server refuses only a script's first.
  local written = pcall_redis('SET', STATE .. ':probe', '', 'XX')
  append(version, type(written) == 'table' and written.err or obstacle() or '')
  append(unpack(call('HMGET', STATE, 'n', 'member', 'nonce', 'seating', 'told')))
end

-- Refuses the clients of format 1 from now on. Reply: as look.
function steps.begin()
  if version == '1' then
    version = BETWEEN
    call('HSET', STATE, 'v', version)
  end
  steps.look()
end

local function cursor_now()
  local cursor, cursor_run, scanned = unpack(call('HMGET', STATE, 'cursor', 'cursor_run', 'scanned'))
  return not scanned and (cursor_run == run and cursor or '0')
end

-- Argument: a pattern. Reply: nothing if the scan is over; else the run, the cursor, the next one, and the keys between them.
function steps.scan(pattern)
  local MOST_SCANS, ENOUGH = 8, 100
  local from = cursor_now()
  if not from then
    return
  end
  local cursor, keys = from, {}
  for _ = 1, MOST_SCANS do
    local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', '500')
    cursor = page[1]
    for _, key in ipairs(page[2]) do
      keys[#keys + 1] = key
    end
    if cursor == '0' or #keys >= ENOUGH then
      break
    end
  end
  append(run, from, cursor)
  for _, key in ipairs(keys) do
    append(key)
  end
end

-- Format 1 ends a holder's id, and begins a set's marker, with the length of its state's key. That
-- tells this prefix from one that it is the start of. The first release wrote none.
local function is_our_tag(tag)
  return not tag or tonumber(tag) == #STATE
end

-- An id that has a time and no tag is of format 2, so a nested prefix that was upgraded earlier has written it.
local function is_our_holder(value)
  local id = string.match(value, '^rf1 ([^ ]*)')
  local tag = id and string.match(id, '~(%d+)$')
  return id and is_our_tag(tag) and (tag or not find(id, '@', 1, true))
end

-- A set of format 1 has a TTL, a marker scored 0 that says for which stay it is complete, and a bare
-- 'r' or 'w' for holders without a name. A set with no marker is of format 2, and so of a nested prefix.
-- Returns the end of the last lease, or nothing if the set is not of this prefix.
local function convert_set(key, value, ends)
  local set, unnamed = key .. HOLDERS, UNNAMED .. digits(ends)
  local marker = call('ZRANGEBYSCORE', set, '0', '0')[1] or ''
  if not is_our_tag(string.match(marker, '^@(%d+) ')) or (marker == '' and call('EXISTS', set) == 1) then
    return
  end
  local nonce, member, copied = unpack(call('HMGET', STATE, 'nonce', 'member', 'copied'))
  local complete = '@' .. #STATE .. ' ' .. (nonce or '') .. (member == '1' and copied ~= nonce and '!' or '')
  if marker ~= complete then
    call('ZADD', set, digits(ends), (value == SHARED and 'r' or 'w') .. unnamed)
  end
  for _, kind in ipairs({ 'r', 'w' }) do
    local score = call('ZSCORE', set, kind)
    if score then
      call('ZADD', set, marker == complete and score or digits(ends), kind .. unnamed)
    end
  end
  call('ZREM', set, 'r', 'w', marker)
  call('PERSIST', set)
  -- The entry ends with the last holder, and not a moment later as the key does.
  -- Otherwise the name would stay taken after all of them had been forced out.
  return tonumber(call('ZRANGE', set, '-1', '-1', 'WITHSCORES')[2] or ends)
end

local function convert_lock(key, counter, ends)
  local value = read_key(key)
  if not (value and is_our_holder(value)) then
    return
  elseif value == SHARED or value == BLOCKED then
    ends = convert_set(key, value, ends)
  end
  if ends then
    local count, floor = unpack(call('HMGET', STATE, counter, 'floor'))
    call('HSET', STATE, ENTRY .. key, format('%d %d ', ends, math.max(tonumber(count or 0), tonumber(floor or 0))) .. value)
  end
end

-- Enters the keys of a scan in the ledger. Arguments: what scan gave before the keys, and then each key's counter.
function steps.convert(scan_run, from, to)
  for i = 2, #KEYS do
    local key = KEYS[i]
    local left = call('PTTL', key)
    -- A note's key ends with a label, which may be any text, so it is tested for first.
    if left >= 0 and find(key, FORCED, 1, true) then
      call('HSET', STATE, ENTRY .. key, digits(millis + left))
    elseif sub(key, -#RECORD) == RECORD then
      call('HSET', STATE, JOB .. key, '')
    elseif left >= 0 and call('HEXISTS', STATE, ENTRY .. key) == 0 then
      convert_lock(key, ARGV[FIRST + 1 + i], millis + left + 1)
    end
  end
  -- The cursor moves on only from where it is, and in the run that it is of, so no key is passed over (P1).
  if scan_run == run and from == cursor_now() then
    call('HSET', STATE, 'cursor', to, 'cursor_run', run)
    if to == '0' then
      call('HSET', STATE, 'scanned', '1')
    end
  end
end

-- Reply: the fields of each key, which is a job's record.
function steps.read_jobs()
  for i = 2, #KEYS do
    append(unpack(call('HMGET', KEYS[i], 'value', 'started', 'succeeded', 'failed', 'schedules')))
  end
end

-- Arguments: the record of format 2 for each key. One that begins with a brace has been converted already.
function steps.write_jobs()
  for i = 2, #KEYS do
    local value, ballot = unpack(call('HMGET', KEYS[i], 'value', 'ballot'))
    if sub(value or '', 1, 1) ~= '{' and call('EXISTS', KEYS[i]) == 1 then
      -- A job that has only a schedule has no ballot yet, and a copy would leave its value out.
      call('HSET', KEYS[i], 'value', ARGV[FIRST + i - 2], 'ballot', ballot and ballot ~= '0' and ballot or '1')
      call('HDEL', KEYS[i], 'started', 'succeeded', 'failed', 'schedules')
    end
  end
end

-- Arguments: the nonce and the seating that the rest was made from; then the standing, the
-- size, the seating and the told of format 2; and '1' if it is a member that never had a seat.
function steps.finish(nonce_before, seating_before, standing, n, seating, told, unseated)
  local nonce, stored_seating, lineage, scanned = unpack(call('HMGET', STATE, 'nonce', 'seating', 'lineage', 'scanned'))
  if not scanned or (nonce or '') ~= nonce_before or (stored_seating or '') ~= seating_before then
    return redis.error_reply('RFMOVED the membership changed')
  end
  local lineage_nonce, replid = string.match(lineage or '', '^(%S+) (%S+)$')
  call('HDEL', STATE, 'cursor', 'cursor_run', 'scanned', 'cohort', 'copied', 'n', 'seating', 'told', 'lineage')
  local fields = { standing = standing, n = n, seating = seating, told = told, lineage = lineage_nonce == nonce and replid or '' }
  for field, value in pairs(fields) do
    if value ~= '' then
      call('HSET', STATE, field, value)
    end
  end
  if unseated == '1' then
    -- It gets a seat as a master that has lost data does, but has nothing to wait for.
    call('HSET', STATE, 'member', '0', 'marked', '1')
  end
  -- A lock that format 1 kept only in its key may have been evicted, and is then in no entry. Without
  -- its run, the master counts as restarted, and waits until such a lease is over (P1).
  if eviction_policy() or (info_field(info('stats'), 'evicted_keys:') or '0') ~= '0' then
    call('HDEL', STATE, 'run', 'lineage')
  end
  call('HSET', STATE, 'v', '2', 'sweep', '0')
end

if ARGV[3] ~= 'look' and ARGV[3] ~= 'begin' and version ~= BETWEEN then
  return redis.error_reply('RFMOVED the membership changed')
end
return steps[ARGV[3]](unpack(ARGV, FIRST)) or reply
