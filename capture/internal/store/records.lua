-- The records of jobs and watches. An empty string stands for an absent record.
--   meta     format, bytes (an estimate of the memory in use), commit (the id of the last one); and mending's, while it works
--   records  each key's value
--   order    the keys, all with the score 0, so that they sort by name
--   receipt  set for a while after a commit, so that one which is sent again is made once
local meta, records, order, receipt = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local format, operation = ARGV[1], ARGV[2]

-- A commit that is sent again may have changed the format.
if operation == 'commit' and redis.call('EXISTS', receipt) == 1 then
  return 'done'
end

local found = redis.call('HGET', meta, 'format')
if found and found ~= format then
  return redis.error_reply('FORMAT ' .. found)
end

local function get(key)
  return redis.call('HGET', records, key) or ''
end

local overhead = 160 -- what Redis spends on a field of a hash and a member of a sorted set
local function size(key, length)
  return length == 0 and 0 or length + 2 * #key + overhead
end

-- Over maxmemory, Redis refuses a script only if its first write could take memory. So this one takes none.
local function allowWritesWhenFull()
  redis.call('DEL', receipt)
end

-- Mending makes order and bytes anew from records, a step at each call, so that Redis is never held for long.
-- In meta: cursor while it goes through records, then after while it goes through order; and lost.
local step = 1000

local function orderSome(cursor)
  local page = redis.call('HSCAN', records, cursor, 'COUNT', step)
  for i = 1, #page[2], 2 do
    redis.call('ZADD', order, 0, page[2][i])
  end
  redis.call('HSET', meta, 'cursor', page[1])
  if page[1] == '0' then redis.call('HSET', meta, 'after', '-', 'bytes', 0) end
end

-- Returns whether it has reached the end.
local function weighSome(after)
  local keys = redis.call('ZRANGEBYLEX', order, after, '+', 'LIMIT', 0, step)
  for _, key in ipairs(keys) do
    local bytes = size(key, redis.call('HSTRLEN', records, key))
    redis.call('HINCRBY', meta, 'bytes', bytes)
    if bytes == 0 then
      redis.call('HDEL', records, key)
      redis.call('ZREM', order, key)
      redis.call('HINCRBY', meta, 'lost', 1)
    end
  end
  if #keys == step then redis.call('HSET', meta, 'after', '(' .. keys[step]) end
  return #keys < step
end

-- Its last reply has the number of records that are gone for good.
local function mend(cursor, after)
  allowWritesWhenFull()
  redis.call('HSET', meta, 'format', format)
  if not after then
    orderSome(cursor or '0')
  elseif weighSome(after) then
    local lost = redis.call('HGET', meta, 'lost') or '0'
    redis.call('HDEL', meta, 'cursor', 'after', 'lost')
    redis.call('HSET', meta, 'commit', receipt)
    return redis.error_reply('MENDED ' .. lost)
  end
  return redis.error_reply('MENDING now')
end

local bytes, cursor, after = unpack(redis.call('HMGET', meta, 'bytes', 'cursor', 'after'))
local count, ordered = redis.call('HLEN', records), redis.call('ZCARD', order)
bytes = tonumber(bytes) or 0
if cursor or after or count ~= ordered or bytes < count * overhead or (count > 0 and not found) then
  return mend(cursor, after)
elseif count == 0 and bytes > 0 then
  redis.call('HDEL', meta, 'bytes')
  return redis.error_reply('MENDED all')
end

if operation == 'mark' then
  return redis.call('HGETALL', meta)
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

-- A commit: the format that it leaves, the room that it must fit in (0 for any but Redis's own, -1 for any at all), the number of records read, then those and the ones to write, as pairs.
local room, firstWrite = tonumber(ARGV[4]), 6 + 2 * tonumber(ARGV[5])
for i = 6, firstWrite - 1, 2 do
  if get(ARGV[i]) ~= ARGV[i + 1] then
    return 'conflict'
  end
end

local growth = 0
for i = firstWrite, #ARGV, 2 do
  growth = growth + size(ARGV[i], #ARGV[i + 1]) - size(ARGV[i], redis.call('HSTRLEN', records, ARGV[i]))
end
if room > 0 and growth > 0 and bytes + growth > room then
  return 'full'
end
if room < 0 or growth <= 0 then
  allowWritesWhenFull()
end

redis.call('SET', receipt, '', 'EX', 60)
redis.call('HSET', meta, 'format', ARGV[3], 'commit', receipt)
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
