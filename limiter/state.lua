-- The fleet's keys, and how to read them. The script is this file, audit.lua and admission.lua, in that order.

local META = KEYS[1]    -- hash: version, epoch, born, renewed, grace (times in milliseconds), secret; and audit.lua's
local NODES = KEYS[2]   -- hash: name -> node
local TICKETS = KEYS[3] -- hash: id -> ticket; one that has a host is granted
local OWNED = KEYS[4]   -- index: run|id, the tickets that each lease covers
local EVENTS = KEYS[5]  -- index: run|number|event, until acknowledged
local OFFERS = KEYS[6]  -- sorted set: ids of unclaimed grants, by deadline
local USAGE = KEYS[7]   -- hash: what each tenant and session holds
local INUSE = KEYS[8]   -- set: one member for each page token out
-- A queue is an index of class|arrival|id, and a sorted set of each class's first id, by arrival.
local SESSION_QUEUE = { members = KEYS[9], heads = KEYS[10] }
local PAGE_QUEUE = { members = KEYS[11], heads = KEYS[12] }
local WAITERS = KEYS[13]  -- sorted set: ids of all queued sessions, by arrival
local SESSIONS = KEYS[14] -- sorted set: ids of all granted sessions, by arrival
local HOLDERS = KEYS[15]  -- hash: a session's name -> id of the grant that holds it
local RIVALS = KEYS[16]   -- index: name|id, the queued tickets that want each name
local STEERED = KEYS[17]  -- set: the classes that have steered tickets queued, and some that no longer do

local call = redis.call
local request = cjson.decode(ARGV[1])
local clock = call('TIME')
local micros = clock[1] * 1000000 + clock[2]
local now = math.floor(micros / 1000)

-- An index is a sorted set whose scores are all 0, so that it is ordered as text and read by prefix.
local function under(prefix)
  return '[' .. prefix .. '|', '(' .. prefix .. '}'
end

local function padded(n)
  return string.format('%016.0f', n)
end

local function load(id)
  local text = call('HGET', TICKETS, id)
  return text and cjson.decode(text)
end

local function headOf(queue, class)
  local from, to = under(class)
  local member = call('ZRANGEBYLEX', queue.members, from, to, 'LIMIT', 0, 1)[1]
  if member then
    return string.match(member, '|(%d+)|(.+)$')
  end
end
