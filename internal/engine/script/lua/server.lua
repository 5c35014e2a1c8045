-- What a script can learn of the server that it runs on.
--
-- Takes  what common.lua gives
-- Gives  digits, micros, info, info_field, info_id, run_of, eviction_policy,
--        eviction_refusal and read_key, and the values that a lock's key can have

local BLOCKED, SHARED = 'rf1 blocked', 'rf1 shared'
local UNNAMED = 'rf1 unnamed ' -- begins the value of a holder of whom only the end of its lease is known
local NO_TEXT = '(no text)' -- stands for the value of a lock of another type, such as Redisson's hash
local HOLDERS, FORCED = '__redfence__holders', '__redfence__forced:'
local JOB = 'job:' -- with the key of a job's record after it, the field that lists that job

local function digits(number)
  return format('%d', number)
end

local clock

-- The server's time when this call first asked for it.
local function micros()
  if not clock then
    local time = call('TIME')
    clock = time[1] * 1000000 + time[2]
  end
  return clock
end

local function info(section)
  local text = ARGV[1] ~= '' and ARGV[1] or pcall_redis('INFO', section)
  return type(text) == 'string' and text or ''
end

-- The value after a label, such as 'role:', in the text of INFO.
local function info_field(text, label)
  local _, last = find(text, label, 1, true)
  return last and string.match(text, '^[^\r\n]*', last + 1)
end

-- An id in the text of INFO, or nil. One of zeros is the same in every run, and so is none.
local function info_id(text, label)
  local id = info_field(text, label)
  return id and find(id, '[^0]') and id
end

-- What tells this run of the server from all others, or nil. replid is its replication id, if it has one.
local function run_of(replid)
  return info_id(info('server'), 'run_id:') or replid
end

-- The policy by which the server evicts keys when it is full, or nil if it evicts none.
local function eviction_policy()
  local memory = info('memory')
  local policy = info_field(memory, 'maxmemory_policy:')
  if policy ~= 'noeviction' and info_field(memory, 'maxmemory:') ~= '0' then
    return policy
  end
end

-- The error to reply with if the server may evict the state hash or a job's record, which
-- have no TTL. Nothing could be built on such a server, so it does not vote (P1, P2 and Jobs).
local function eviction_refusal()
  local policy = ARGV[2] ~= '0' and eviction_policy()
  return policy and sub(policy, 1, 7) == 'allkeys' and redis.error_reply('RFEVICTS ' .. policy)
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
