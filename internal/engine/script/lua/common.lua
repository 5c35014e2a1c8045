-- Every script starts with this text, and with these:
--
-- KEYS[1]  the state hash
-- ARGV[1]  the text of INFO, where a script may not call it; else ''
-- ARGV[2]  the length of the client's list; '0' turns the membership check off
-- Reply[1] the presence: run, standing, n, ttl, nonce, seating and told, with spaces between
-- Reply[2] why the master refuses writes, or ''
--
-- Only the short form of lone.lua has another ARGV[2] and another reply.
--
-- Lua prints numbers of 1e14 and more inexactly, so tokens are never joined to
-- strings: they go to Redis as arguments of their own, or through digits().

local call, pcall_redis, tonumber, find, sub, KEYS, ARGV = redis.call, redis.pcall, tonumber, string.find, string.sub, KEYS, ARGV
local STATE = KEYS[1]
local FORMAT = '1'
local BLOCKED, SHARED = 'rf1 blocked', 'rf1 shared'
local NO_TEXT = '(no text)' -- stands for the value of a lock of another type, such as Redisson's hash
