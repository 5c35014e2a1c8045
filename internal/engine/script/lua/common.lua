-- Every script starts with this text, and with these:
--
-- KEYS[1]  the state hash, which has the master's standing, its counters and the ledger
-- ARGV[1]  the text of INFO, where a script may not call it; else ''
-- ARGV[2]  '1', or '0' to turn the membership check off
-- Reply[1] the presence: run, standing, n, ttl, nonce, stamp, whether a replica is missing, seating, told and lead,
--          with spaces between
-- Reply[2] why the master refuses writes, or ''
--
-- Only the short form of lone.lua has other arguments and another reply.
--
-- Lua prints numbers of 1e14 and more inexactly, so tokens are never joined to
-- strings: they go to Redis as arguments of their own, or through format.

local call, pcall_redis, tonumber, KEYS, ARGV = redis.call, redis.pcall, tonumber, KEYS, ARGV
local find, format, sub = string.find, string.format, string.sub
local STATE = KEYS[1]
local ENTRY = 'entry:' -- with a key after it, that key's field in the ledger
local QUEUE = '__redfence__queue'
