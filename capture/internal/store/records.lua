-- The records of jobs and watches. An empty string stands for an absent record.
--   meta     format, bytes (an estimate of the memory in use), commit (the id of the last one)
--   records  each key's value
--   order    the keys, all with the score 0, so that they sort by name
--   receipt  set for a while after a commit, so that one which is sent again is made once
local meta, records, order, receipt = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local format, operation = ARGV[1], ARGV[2]

local found = redis.call('HGET', meta, 'format')
if found and found ~= format then
  return redis.error_reply('FORMAT ' .. found)
end

local function get(key)
  return redis.call('HGET', records, key) or ''
end

if operation == 'get' then
  local values = {}
  for i = 3, #ARGV do
    values[i - 2] = get(ARGV[i])
  end
  return values
end

if operation == 'scan' then
  local entries = {}
  for _, key in ipairs(redis.call(ARGV[3], order, ARGV[4], ARGV[5], 'LIMIT', 0, ARGV[6])) do
    entries[#entries + 1] = key
    entries[#entries + 1] = get(key)
  end
  return entries
end

if operation == 'count' then
  return redis.call('ZLEXCOUNT', order, ARGV[3], ARGV[4])
end

-- A commit: the room that it must fit in (0 for any), the number of records read, then those and the ones to write, as pairs.
if redis.call('EXISTS', receipt) == 1 then
  return 'done'
end
local room, firstWrite = tonumber(ARGV[3]), 5 + 2 * tonumber(ARGV[4])
for i = 5, firstWrite - 1, 2 do
  if get(ARGV[i]) ~= ARGV[i + 1] then
    return 'conflict'
  end
end

local overhead = 160 -- what Redis spends on a field of a hash and a member of a sorted set
local function size(key, length)
  return length == 0 and 0 or length + 2 * #key + overhead
end
local growth = 0
for i = firstWrite, #ARGV, 2 do
  growth = growth + size(ARGV[i], #ARGV[i + 1]) - size(ARGV[i], redis.call('HSTRLEN', records, ARGV[i]))
end
if room > 0 and growth > 0 and (tonumber(redis.call('HGET', meta, 'bytes')) or 0) + growth > room then
  return 'full'
end

redis.call('SET', receipt, '', 'EX', 60)
redis.call('HSET', meta, 'format', format, 'commit', receipt)
redis.call('HINCRBY', meta, 'bytes', growth)
for i = firstWrite, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', records, ARGV[i])
    redis.call('ZREM', order, ARGV[i])
  else
    redis.call('HSET', records, ARGV[i], ARGV[i + 1])
    redis.call('ZADD', order, 0, ARGV[i])
  end
end
return 'done'
