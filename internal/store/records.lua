-- The records of one store. An empty string stands for an absent record.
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

local count = redis.call('HLEN', records)

-- These can be made anew, so only records is ever refused for its type.
for key, kind in pairs({ [meta] = 'hash', [order] = 'zset' }) do
  local actual = redis.call('TYPE', key).ok
  if actual ~= kind and actual ~= 'none' then redis.call('UNLINK', key) end
end

-- Every release's format begins with a number. Anything else is as good as lost.
local found = string.match(redis.call('HGET', meta, 'format') or '', '^[1-9].*')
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

-- Mending makes order, format and bytes anew from records, a step at each call, so that Redis is never held for long.
-- In meta: cursor while it goes through records, then after while it goes through order; lost, and the first names of those.
local step, maxNames, maxNameLength = 1000, 20, 200

-- Has the format name the key that a value is under. The spellings are those of format.go and package seal.
local function noteSeal(value)
  local id = string.match(value, '^%zsealed1(%x%x%x%x%x%x%x%x)') or 'none'
  local listed = found == '1' and '2 none' or string.gsub(found or '2', ' settling .*', '')
  if not string.find(listed .. ' ', ' ' .. id .. ' ', 1, true) then
    found = listed .. ' ' .. id
    if found == '2 none' then found = '1' end
    redis.call('HSET', meta, 'format', found)
  end
end

local function noteLost(key)
  if redis.call('HINCRBY', meta, 'lost', 1) <= maxNames then
    redis.call('HSET', meta, 'names', (redis.call('HGET', meta, 'names') or '') .. ' ' .. string.sub(key, 1, maxNameLength))
  end
end

local function orderSome(cursor)
  local page = redis.call('HSCAN', records, cursor, 'COUNT', step)
  for i = 1, #page[2], 2 do
    redis.call('ZADD', order, 0, page[2][i])
    noteSeal(page[2][i + 1])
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
      noteLost(key)
    end
  end
  if #keys == step then redis.call('HSET', meta, 'after', '(' .. keys[step]) end
  return #keys < step
end

-- Its last reply has the number of records that are gone for good, and the first of their names.
local function mend(cursor, after)
  allowWritesWhenFull()
  if not after then
    orderSome(cursor or '0')
  elseif weighSome(after) then
    local lost, names = unpack(redis.call('HMGET', meta, 'lost', 'names'))
    redis.call('HDEL', meta, 'cursor', 'after', 'lost', 'names')
    redis.call('HSET', meta, 'commit', receipt)
    return redis.error_reply('MENDED ' .. (lost or '0') .. (names or ''))
  end
  return redis.error_reply('MENDING now')
end

local bytes, cursor, after = unpack(redis.call('HMGET', meta, 'bytes', 'cursor', 'after'))
local ordered = redis.call('ZCARD', order)
bytes = tonumber(string.match(bytes or '0', '^%d+$')) or -1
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
