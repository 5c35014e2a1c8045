-- Checks a token, raises the mark, and reads or changes one fenced key.
-- It keeps P3 because Redis runs nothing between the check and the work.
--
-- KEYS[1]  a hash with the fields token (the mark), version and value
-- ARGV[1]  the token, in decimal
-- ARGV[2]  "get", "set" or "delete"
-- ARGV[3]  for "set": the value
-- ARGV[4]  for "set", optional: the version that the key must still have
--
-- Replies {"stale", mark}, {"changed"} or {"ok"}; "get" adds to "ok" the
-- version and, if there is one, the value.
--
-- Tokens are compared as numbers, which is exact below 2^53, but stored and
-- returned as the strings they came as: Lua rounds a number that it prints.
local key, token, action = KEYS[1], ARGV[1], ARGV[2]

-- A server that evicts a key forgets its mark, and would then let any token pass. The guard sets
-- no TTL, so only an allkeys policy can evict it. Each call looks, since a policy can change.
local memory = redis.pcall('INFO', 'memory')
if type(memory) == 'string' and not string.find(memory, '\nmaxmemory:0\r', 1, true) then
  local policy = string.match(memory, 'maxmemory_policy:(allkeys[%w-]*)')
  if policy then
    return redis.error_reply('ERR the server may evict the mark: its maxmemory-policy is ' .. policy ..
      ', and must be noeviction or a volatile one, such as volatile-lru')
  end
end

local fields = redis.call('HMGET', key, 'token', 'version')
local mark, version = fields[1], fields[2] or '0'
local foreign = not mark and redis.call('EXISTS', key) == 1
if foreign or (mark and not string.find(mark, '^%d+$')) then
  return redis.error_reply('ERR the hash was not written by a fencing guard')
end
if mark and tonumber(token) < tonumber(mark) then
  return {'stale', mark}
end
-- The mark is written even for an equal token, so that a master turned replica refuses a read too.
redis.call('HSET', key, 'token', token)

if action == 'get' then
  local value = redis.call('HGET', key, 'value')
  if value then
    return {'ok', version, value}
  end
  return {'ok', version}
end

if ARGV[4] and ARGV[4] ~= version then
  return {'changed'}
end
redis.call('HINCRBY', key, 'version', 1)
if action == 'set' then
  redis.call('HSET', key, 'value', ARGV[3])
else
  redis.call('HDEL', key, 'value')
end
return {'ok'}
