#!lua flags=allow-key-locking
-- Replaces a window. With an empty version it adds unstored messages to whatever is there instead.
-- It is refused by a delete after `read_at`, and by a window that is newer than `newest`.
local window, fence, index = KEYS[1], KEYS[2], KEYS[3]
local read_at, newest, version, notes, now, ttl, size = unpack(ARGV, 1, 7)

if tonumber(read_at) < tonumber(redis.call('GET', fence) or 0) then return 0 end
local trailer = redis.call('RPOP', window)
local held, held_notes = string.match(trailer or '', '^(%d+) %d+ (.*)$')
if held and tonumber(held) > tonumber(newest) then
  redis.call('RPUSH', window, trailer)
  return 0
elseif version == '' then
  version, notes = held or '0', held_notes or notes
elseif trailer then
  redis.call('DEL', window)
end
if version == '0' and #ARGV == 7 then return 1 end

local entries = { unpack(ARGV, 8) }
table.insert(entries, version .. ' ' .. now .. ' ' .. notes)
if redis.call('RPUSH', window, unpack(entries)) > size + 1 then
  redis.call('LTRIM', window, -size - 1, -1)
end
redis.call('EXPIRE', window, ttl)

-- Appends can keep a window alive for at most two TTLs from here.
if redis.call('ZADD', index, now, window) == 1 then
  redis.call('ZREMRANGEBYSCORE', index, 0, now - 2 * ttl - 1)
end
redis.call('EXPIRE', index, 2 * ttl + 1)
return 1
