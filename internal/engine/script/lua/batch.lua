-- The rest of a lane's call, whose keys, arguments and reply release.lua describes.
--
-- Takes  what common.lua, release.lua, server.lua and state.lua give, open_ledger,
--        open_queues and open_operations
-- Gives  the reply

local raises, acquires, key_at, arg_at = ARGV[8] + 0, ARGV[9] + 0, 2 + releases, 11 + releases
local ledger, queues

local function open()
  ledger = ledger or open_ledger()
  queues = queues or open_queues(ledger)
end

reply[2] = (examine or given_up ~= '') and write_refusal() or ''

if waited_for then
  open()
  for i = 1, releases do
    if waited_for[1 + i] and reply[2 + i] == HELD then
      queues.wake(KEYS[1 + i], '', ARGV[10 + i])
    end
  end
  queues.flush()
end
if only_releases then
  return reply
end

local state, refusal = read_state(ARGV[3])
refusal = refusal or (examine and eviction_refusal())
if refusal then
  return refusal
elseif ARGV[2] == '0' and state.blank then
  state.floor, state.began = micros(), micros()
  call('HSET', STATE, 'v', FORMAT, 'floor', digits(state.floor))
end
local member, floor = state.standing == 'member' or ARGV[2] == '0', state.floor
reply[1] = state.presence

-- A call that its client gave up may still be in the network. If it ran after
-- the release, it would strand a key.
local void = tonumber(state.extra or 0) -- the client's own field has the number of the last such call
if tonumber(ARGV[4]) <= void then
  return redis.error_reply('RFVOID the client has given this call up')
elseif (tonumber(given_up) or 0) > void and not state.blank and reply[2] == '' then
  -- A client's field is kept for LINGER seconds, and those of at most MOST other clients are kept.
  local LINGER, MOST = 600, 1000
  local now, kept = math.floor(micros() / 1000000), {}
  for field, since in string.gmatch(call('HGET', STATE, 'voids') or '', '(%S+)=(%d+)') do
    if field ~= ARGV[3] and (#kept >= MOST or now - tonumber(since) > LINGER) then
      call('HDEL', STATE, field)
    elseif field ~= ARGV[3] then
      kept[#kept + 1] = field .. '=' .. since
    end
  end
  call('HSET', STATE, ARGV[3], given_up, 'voids', ARGV[3] .. '=' .. digits(now) .. ' ' .. table.concat(kept, ' '))
  call('HDEL', STATE, 'stamp') -- a void call in the short form then takes the long one, and is refused
end

-- A release carries its token to the counters that lag, which saves the next acquire its
-- second round. A counter may always rise: like the grant of another name, a raise
-- only uses numbers up. Passed in quorum/attempt.go decides what that means for an attempt.
if member and raises > 0 then
  local counts, changes, changed = call('HMGET', STATE, unpack(ARGV, arg_at, arg_at + raises - 1)), {}, 0
  for i = 1, raises do
    local count, token = counts[i] or '', ARGV[arg_at + raises + i - 1]
    -- Numbers of one length are in the order of their texts. Parsing the two
    -- would cost 4,000 instructions, of 11,000 for the whole raise.
    if #token > #count or (#token == #count and token > count) then
      changes[changed + 1], changes[changed + 2] = ARGV[arg_at + i - 1], token
      changed = changed + 2
    end
  end
  if changes[1] then
    pcall_redis('HSET', STATE, unpack(changes)) -- a lost raise only costs a round
  end
end
arg_at = arg_at + 2 * raises

local noted_ttl, failed

local function note_ttl(ttl)
  noted_ttl = ttl
  if tonumber(ttl) > state.ttl then
    state.ttl = tonumber(ttl)
    call('HSET', STATE, 'ttl', ttl)
    call('HDEL', STATE, 'stamp')
  end
end

local function grant(counter, ttl)
  if ttl ~= noted_ttl then
    note_ttl(ttl)
  end
  local count = call('HINCRBY', STATE, counter, '1')
  if count <= floor then
    count = floor + 1
    call('HSET', STATE, counter, digits(count))
  end
  return count
end

local operations, allowed

-- One bad key must not fail the rest of the batch.
local function operate(name, key, ...)
  if not operations then
    open()
    operations, allowed = open_operations(state, ledger, queues, note_ttl, grant)
  end
  if not member and not allowed(name) then
    return OUTSIDER
  end
  local ok, result = pcall(operations[name], key, ...)
  failed = failed or not ok
  return ok and result or type(result) == 'table' and result.err or tostring(result)
end

for i = 3, 2 + releases do
  if reply[i] == UNKNOWN then
    reply[i] = operate('release', KEYS[i - 1], ARGV[8 + i], '')
  end
end

-- An acquire returns the incremented counter, or {who is in the way, for how many milliseconds,
-- a ticket}. This loop is its uncontended case: no key, no waiter, and no entry, not even one that has ended.
if acquires > 0 then
  local ttl, fields, written, size = ARGV[10], {}, {}, 0
  for i = 1, acquires do
    fields[i] = ENTRY .. KEYS[key_at + i - 1]
  end
  local entries, ends = call('HMGET', STATE, unpack(fields)), format('%d ', math.floor(micros() / 1000) + ttl)
  for i = 1, acquires do
    local at = key_at + i - 1
    local key, holder, counter = KEYS[at], ARGV[arg_at], ARGV[arg_at + 1]
    local set = member and not entries[i] and not (waited_for and waited_for[at]) and pcall_redis('SET', key, holder, 'NX', 'PX', ttl)
    if set and set.ok then
      local count = grant(counter, ttl)
      reply[at + 1], written[size + 1], written[size + 2] = count, fields[i], ends .. format('%d ', count) .. holder
      size = size + 2
    else
      reply[at + 1] = operate('acquire', key, holder, counter, ttl, '', '', '')
    end
    arg_at = arg_at + 2
  end
  if size > 0 then
    call('HSET', STATE, unpack(written))
  end
end

for i = key_at + acquires, #KEYS do
  local last = arg_at + 1 + tonumber(ARGV[arg_at + 1])
  reply[i + 1] = operate(ARGV[arg_at], KEYS[i], unpack(ARGV, arg_at + 2, last))
  arg_at = last + 1
end

if queues then
  queues.flush()
end
if examine and not state.blank then
  open()
  pcall(ledger.sweep, #KEYS > 1) -- a master that refuses writes keeps its entries for a later sweep
end
if failed and reply[2] == '' then
  reply[2] = write_refusal()
end
return reply
