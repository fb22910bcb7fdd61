#!lua flags=allow-key-locking
-- Replaces a user's facts, unless they are newer than these or a delete came after these were read.
local facts, fence = KEYS[1], KEYS[2]
local read_at, version = ARGV[1], ARGV[2]

local held = redis.call('HGET', facts, '.version') or '0'
if held == version and redis.call('HLEN', facts) * 2 == #ARGV then return 1 end
if tonumber(read_at) < math.max(held, redis.call('GET', fence) or 0) then return 0 end
redis.call('DEL', facts)
if version ~= '0' then redis.call('HSET', facts, '.version', version, unpack(ARGV, 3)) end
return 1
