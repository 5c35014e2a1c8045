-- The steps of a repair, and of an inspection. Follows state.lua and holders.lua.
--
-- KEYS  state, then the keys that the step names
-- ARGV  after those of common.lua: the step's name; the standing, nonce and
--       seating that the master must still have, or three empty strings; then
--       the step's arguments
-- Reply after those of common.lua, the strings that each step describes; or the
--       error RFMOVED

local RECORD, QUEUE, SLOT = '__redfence__once', '__redfence__queue', '__redfence__slot'
local FIRST = 7 -- of a step's arguments

local state, refusal = read_state('marked')
if not state then
  return refusal
elseif ARGV[4] ~= '' and (ARGV[4] ~= state.standing or ARGV[5] ~= state.nonce or ARGV[6] ~= state.seating) then
  return redis.error_reply('RFMOVED the membership changed')
end
local millis, holders = math.floor(micros() / 1000), open_holders(state.nonce)
local reply, steps = { '', '' }, {}

local function append(...)
  for _, value in ipairs({ ... }) do
    reply[#reply + 1] = type(value) == 'number' and digits(value) or value
  end
end

local function raise(key, field, value)
  if tonumber(value) > tonumber(call('HGET', key, field) or 0) then
    call('HSET', key, field, value)
    return true
  end
end

-- Reply: mark's age, contested, cohort, floor, peak, clock.
function steps.status()
  local more = call('HMGET', STATE, 'marked', 'contested', 'cohort', 'peak')
  reply[2] = write_refusal()
  append(millis - tonumber(more[1] or millis), more[2] == state.nonce and 1 or 0, more[3] or '', state.floor, more[4] or 0, millis)
end

-- Arguments: a new nonce; '1' if its seat is contested; and the group's size,
-- longest lease and highest token, if it has a past. Only a master that the
-- caller has named as it is loses a nonce that it has. Reply: as status.
function steps.mark(nonce, contested, n, ttl, peak)
  if state.nonce == '' or ARGV[4] ~= '' then
    nonce = nonce .. digits(millis) -- so that a replayed mark never revives an old one
    call('HSET', STATE, 'v', FORMAT, 'run', state.run, 'member', '0', 'nonce', nonce, 'marked', digits(millis))
    call('HDEL', STATE, 'cohort', 'copier', 'copying', 'contested')
    if state.past and not tonumber(state.past) then
      call('HSET', STATE, 'n', ARGV[2]) -- no longer sealed, or a spare
    end
    if contested == '1' then
      call('HSET', STATE, 'contested', nonce)
    end
  elseif state.standing ~= 'marked' then
    n = '0'
  elseif tonumber(state.extra) > millis then
    call('HSET', STATE, 'marked', digits(millis))
  end
  if n ~= '0' then
    call('HSET', STATE, 'n', n)
    raise(STATE, 'ttl', ttl)
    raise(STATE, 'peak', peak)
  end
  state = read_state('marked')
  steps.status()
end

-- Gives the master a new standing and seating. In place of the group's size, a
-- sealed master or a spare has a word, which earlier releases refuse.
function steps.change(standing, seating, n, floor, ttl, cohort)
  call('HSET', STATE, 'seating', seating)
  raise(STATE, 'ttl', ttl)
  raise(STATE, 'floor', floor)
  if standing == 'member' then
    call('HSET', STATE, 'member', '1', 'n', n)
    if state.standing ~= 'member' then
      call('HSET', STATE, 'cohort', cohort, 'copied', seating ~= '' and state.nonce or '')
      call('HDEL', STATE, 'marked', 'copier', 'copying', 'contested', 'peak')
    end
  elseif standing ~= 'marked' then
    call('HSET', STATE, 'member', standing == 'sealed' and '1' or '0', 'n', standing)
  end
  state = read_state('marked')
end

-- Keeps other repairers away for some milliseconds. It only saves work.
function steps.reserve(client, time)
  local LONGEST = 5000
  local copier = call('HMGET', STATE, 'copier', 'copying')
  local left = tonumber(copier[2] or 0) - millis
  if copier[1] ~= client and left > 0 and left <= LONGEST then
    return redis.error_reply('RFBUSY another client is copying')
  end
  call('HSET', STATE, 'copier', client, 'copying', digits(millis + tonumber(time)))
end

-- Reply: the next cursor, then kind, key, value, ballot, promised for each
-- 'lock', each 'record' and the state of each 'group' under a longer prefix.
function steps.scan(cursor, pattern, count)
  local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', count)
  append(page[1])
  for _, key in ipairs(page[2]) do
    if sub(key, -#RECORD) == RECORD then
      local record = call('HMGET', key, 'value', 'ballot', 'promised')
      append('record', key, record[1] or '', record[2] or '0', record[3] or '0')
    elseif sub(key, -#'__redfence__state') == '__redfence__state' and key ~= STATE then
      append('group', key, '', '', '')
    elseif holders.is_ours(key, holders.value(key)) then
      append('lock', key, '', '', '')
    end
  end
end

-- Reply: for each key the count of its holders, and each one's entry and milliseconds left.
function steps.holders()
  for i = 2, #KEYS do
    local found = holders.list(KEYS[i])
    append(#found / 2)
    for _, field in ipairs(found) do
      append(field)
    end
  end
end

-- Arguments: 'add', 'lengthen' or 'remove', entry and milliseconds left, for each key.
function steps.edit_holders()
  for i = 2, #KEYS do
    local key, at = KEYS[i], FIRST + 3 * (i - 2)
    local edit, entry, value = ARGV[at], ARGV[at + 1], holders.value(key)
    if edit == 'remove' then
      holders.remove(key, value, entry)
    elseif edit == 'add' or holders.has(key, value, entry) then
      holders.add(key, value, entry, tonumber(ARGV[at + 2]))
    end
  end
end

-- Reply: for each key any client's value ('' for none), milliseconds left,
-- live waiters and readers.
function steps.inspect(waiters_key)
  for i = 2, #KEYS do
    local key, value, waiting = KEYS[i], holders.value(KEYS[i]), 0
    for _, mode in ipairs({ '', ':shared', unpack(call('ZRANGE', key .. '__redfence__limits', '0', '-1')) }) do
      local places = call('ZRANGE', key .. QUEUE .. mode, '0', '-1', 'WITHSCORES')
      for at = 1, #places, 2 do
        if places[at + 1] ~= '0' and tonumber(call('ZSCORE', waiters_key, places[at]) or 0) > millis then
          waiting = waiting + 1
        end
      end
    end
    append(type(value) == 'string' and value or '', call('PTTL', key), waiting, value == SHARED and #holders.list(key) / 2 or 0)
  end
end

-- Argument: a count. Reply: the keys of the key's slots that are taken, after the first.
function steps.slots(count)
  local keys = {}
  for slot = 1, tonumber(count) - 1 do
    keys[slot] = KEYS[2] .. SLOT .. slot
  end
  for slot, value in ipairs(call('MGET', unpack(keys))) do
    if value then
      append(keys[slot])
    end
  end
end

-- Arguments: counters. Reply: counter, value for each that has been written.
function steps.counters(...)
  local values = call('HMGET', STATE, ...)
  for i = 1, #values do
    if values[i] then
      append(ARGV[FIRST + i - 1], values[i])
    end
  end
end

-- Arguments: counter, value for each.
function steps.merge_counters()
  for at = FIRST, #ARGV, 2 do
    raise(STATE, ARGV[at], ARGV[at + 1])
  end
end

-- Arguments: value, ballot, promised for each key.
function steps.merge_records()
  for i = 2, #KEYS do
    local at = FIRST + 3 * (i - 2)
    raise(KEYS[i], 'promised', ARGV[at + 2])
    if raise(KEYS[i], 'ballot', ARGV[at + 1]) then
      call('HSET', KEYS[i], 'value', ARGV[at])
    end
  end
end

local failure = steps[ARGV[3]](unpack(ARGV, FIRST))
reply[1] = state.presence
return failure or reply
