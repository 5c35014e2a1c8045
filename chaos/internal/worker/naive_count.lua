-- The usual semaphore, with a counter for tokens.
-- KEYS the set of holders, its counter; ARGV the id, the lease in ms, the limit.
-- Replies the counter, or 0 if this master has as many holders as it allows.
if redis.call('SCARD', KEYS[1]) >= tonumber(ARGV[3]) then
  return 0
end
redis.call('SADD', KEYS[1], ARGV[1])
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('INCR', KEYS[2])
