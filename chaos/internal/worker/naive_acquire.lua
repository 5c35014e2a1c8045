-- The usual lock, with a counter for tokens.
-- KEYS the lock, its counter; ARGV the id, the lease in ms or 0 for no expiry.
-- Replies the counter, or 0 if the lock is held.
if redis.call('SETNX', KEYS[1], ARGV[1]) == 0 then
  return 0
end
if ARGV[2] ~= '0' then
  redis.call('PEXPIRE', KEYS[1], ARGV[2])
end
return redis.call('INCR', KEYS[2])
