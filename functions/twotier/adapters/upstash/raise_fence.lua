#!lua flags=allow-key-locking
-- From now on, nothing that was read before this version is written.
local fence, version, ttl = KEYS[1], ARGV[1], ARGV[2]

if tonumber(version) > tonumber(redis.call('GET', fence) or 0) then
  redis.call('SET', fence, version, 'EX', ttl)
end
return 1
