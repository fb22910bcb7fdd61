#!lua flags=allow-key-locking
-- Adds to a window that is at the expected version. It never creates one, so it needs no fence:
-- after a delete the window is gone, or at another version.
local window = KEYS[1]
local expected, version, notes, now, ttl, size = unpack(ARGV, 1, 6)

local trailer = redis.call('RPOP', window)
if not trailer then return 0 end
local held, indexed = string.match(trailer, '^(%d+) (%d+) ')
-- A window that is appended to for ever would outlive its entry in the index.
if held ~= expected or tonumber(indexed) < now - ttl then
  redis.call('RPUSH', window, trailer)
  return 0
end

local entries = { unpack(ARGV, 7) }
table.insert(entries, version .. ' ' .. indexed .. ' ' .. notes)
if redis.call('RPUSH', window, unpack(entries)) > size + 1 then
  redis.call('LTRIM', window, -size - 1, -1)
end
redis.call('EXPIRE', window, ttl)
return 1
