-- Applies one batch from one node, grants what can be granted, and returns the node's events.
-- ARGV[1] is a request and the result is a reply followed by events, all in JSON: see store.go.
-- ARGV[2], followed by a node's run, is the channel that wakes that node.
-- memory.go follows the same rules for a single node.
--
-- A node whose record has a lower revision runs an earlier script on the same state. That one grants and drops any ticket, and
-- keeps the fields that it doesn't know. So nothing here may rely on a count that it would not keep up.

local PAGES_PER_SESSION = 4

local nodes, changed, woken = {}, {}, {} -- all by name
local reservations = {} -- by tenant
local me, limits, grace

local function save(t)
  call('HSET', TICKETS, t.id, cjson.encode(t))
end

local function own(t)
  t.owner = me.name
  call('ZADD', OWNED, 0, me.run .. '|' .. t.id)
end

local function tell(node, id, outcome, event)
  event = event or {}
  node.events = node.events + 1
  event.number, event.id, event.outcome = node.events, id, outcome
  call('ZADD', EVENTS, 0, node.run .. '|' .. padded(node.events) .. '|' .. cjson.encode(event))
  changed[node.name], woken[node.name] = true, true
end

-- A push is only a hint, so a user who may not publish still gets by on the poll.
local function wake(node)
  redis.pcall('PUBLISH', ARGV[2] .. tostring(node.run), '')
end

-- Queues

local function queueOf(t)
  return t.session and PAGE_QUEUE or SESSION_QUEUE
end

local function setMember(key, present, score, member)
  if present then
    call('ZADD', key, score, member)
  else
    call('ZREM', key, member)
  end
end

local function setQueued(t, queued)
  local queue, member = queueOf(t), t.class .. '|' .. t.arrival .. '|' .. t.id
  local _, before = headOf(queue, t.class)
  setMember(queue.members, queued, 0, member)
  if not t.session then setMember(WAITERS, queued, t.arrival, t.id) end
  if t.nameKey then setMember(RIVALS, queued, 0, t.nameKey .. '|' .. t.id) end
  local arrival, after = headOf(queue, t.class)
  if before ~= after then
    if before then call('ZREM', queue.heads, before) end
    if after then call('ZADD', queue.heads, arrival, after) end
  end
end

-- Iterates over the first ticket of each class, oldest first.
local function heads(queue)
  local rank = -1
  return function()
    rank = rank + 1
    local id = call('ZRANGE', queue.heads, rank, rank)[1]
    return id and load(id) or nil
  end
end

-- Counts a tenant's waiters by the start of their classes, which those of an earlier node lack.
local function waitersOf(tenantKey)
  return call('ZLEXCOUNT', SESSION_QUEUE.members, '[' .. tenantKey .. '.', '(' .. tenantKey .. '/')
end

-- Counting

local function used(what)
  return tonumber(call('HGET', USAGE, what)) or 0
end

local function use(what, n)
  if call('HINCRBY', USAGE, what, n) == 0 then
    call('HDEL', USAGE, what)
  end
end

-- Adds what a ticket uses, or with a sign of -1 takes it off.
local function count(t, sign)
  for i = 1, t.pages do
    call(sign > 0 and 'SADD' or 'SREM', INUSE, t.id .. ':' .. i)
  end
  use('pages:' .. t.tenant, sign * t.pages)
  use('held:' .. (t.session or t.id), sign * t.pages)
  if t.session then return end
  setMember(SESSIONS, sign > 0, t.arrival, t.id)
  use('sessions', sign)
  use('sessions:' .. t.tenant, sign)
  local reservation = reservations[t.tenant]
  if reservation then reservation.unused = reservation.unused - sign end
  local host = nodes[t.host]
  host.sessions = host.sessions + sign
  host.kinds[t.kind] = (host.kinds[t.kind] or 0) + sign
  changed[host.name] = true
end

local function withinQuota(t)
  return (t.maxPages == 0 or used('pages:' .. t.tenant) + t.pages <= t.maxPages)
    and (t.maxSessions == 0 or used('sessions:' .. t.tenant) < t.maxSessions)
end

-- Of the values that live nodes state for a limit, the smallest applies.
local function fleetLimits()
  local capacity, sessions, pages, queue, mixed = 0, nil, nil, nil, false
  for _, node in pairs(nodes) do
    mixed = mixed or not node.revision
    capacity = capacity + node.capacity
    if node.maxSessions > 0 then sessions = math.min(sessions or math.huge, node.maxSessions) end
    if node.maxPages > 0 then pages = math.min(pages or math.huge, node.maxPages) end
    queue = math.min(queue or math.huge, node.maxQueue)
  end
  sessions = sessions or capacity
  return { sessions = sessions, pages = pages or PAGES_PER_SESSION * sessions, queue = queue or 0, capacity = capacity, mixed = mixed }
end

local function drop(t)
  if t.host then
    count(t, -1)
    call('ZREM', OFFERS, t.id)
    if t.nameKey then call('HDEL', HOLDERS, t.nameKey) end
  else
    setQueued(t, false)
  end
  call('HDEL', TICKETS, t.id)
  call('ZREM', OWNED, nodes[t.owner].run .. '|' .. t.id)
end

local function refuse(t, outcome, event)
  drop(t)
  tell(nodes[t.owner], t.id, outcome, event)
end

-- Reservations

-- Of the values that live nodes state for a tenant, the smallest applies. Returns their sum.
local function readReservations()
  local read, total = {}, 0
  for _, node in pairs(nodes) do
    if node.reserved and not read[node.reserved] then
      read[node.reserved] = true
      for _, stated in ipairs(cjson.decode(node.reserved)) do
        local other = reservations[stated.tenant]
        if not other or stated.sessions < other.sessions then reservations[stated.tenant] = stated end
      end
    end
  end
  for tenant, reservation in pairs(reservations) do
    reservation.unused = reservation.sessions - used('sessions:' .. tenant) -- below 0 if it has more running
    total = total + reservation.sessions
  end
  return total
end

local function owedTo(tenant)
  return reservations[tenant] and math.max(0, reservations[tenant].unused) or 0
end

-- Returns how many slots, each with a page token, are owed: reserved for tenants that are not using them.
local function owedSlots()
  local owed = 0
  for tenant in pairs(reservations) do owed = owed + owedTo(tenant) end
  return owed
end

local function owedSlotWanted()
  for _, reservation in pairs(reservations) do
    if reservation.unused > 0 and waitersOf(reservation.key) > 0 then return true end
  end
  return false
end

-- Returns the event that refuses a ticket whose pages could never be free at once, or else nil.
local function tooManyPages(t)
  local owed = limits.reserved - (reservations[t.tenant] and 1 or 0)
  local most = math.max(1, limits.pages - owed)
  return t.pages > most and { limit = most, reserved = owed } or nil
end

-- Names

local function holderOf(nameKey)
  local id = nameKey and call('HGET', HOLDERS, nameKey)
  return id and load(id)
end

local function tellNameInUse(node, id, holder)
  tell(node, id, 'nameInUse', { node = holder.host, address = nodes[holder.host].address })
end

-- Gives a granted ticket its name, and sends those who wait for the same name to its host.
local function takeName(t)
  if not t.nameKey then return end
  call('HSET', HOLDERS, t.nameKey, t.id)
  for _, member in ipairs(call('ZRANGEBYLEX', RIVALS, under(t.nameKey))) do
    local rival = load(string.sub(member, #t.nameKey + 2))
    drop(rival)
    tellNameInUse(nodes[rival.owner], rival.id, t)
  end
end

-- Granting

-- A node that has been silent for half its lease is probably dead, and is given nothing new.
local function open(node)
  return node.sessions < node.capacity and not node.paused and now - node.renewed <= node.lease / 2
end

local function knowsKind(node, t)
  return node.revision and node.capacity > 0 and (node.kindCapacity and node.kindCapacity[t.kind]) ~= 0
    and not (t.needsDriver and node.driverless)
end

local function canHost(node, t)
  if t.steered and not knowsKind(node, t) then return false end
  local bound = node.kindCapacity and node.kindCapacity[t.kind]
  local reachable = node.name == t.owner or node.renewed >= node.shunned
  local heldBack = t.profile and node.heldBack and node.heldBack[t.profile]
  return open(node) and reachable and not heldBack and (not bound or (node.kinds[t.kind] or 0) < bound)
end

local function place(t)
  local pin = not t.steered and t.pin
  local first = nodes[pin or t.owner]
  if first and canHost(first, t) then return first end
  if pin then return nil end
  local best
  for _, node in pairs(nodes) do
    if canHost(node, t) and (not best or node.sessions * best.capacity < best.sessions * node.capacity) then
      best = node
    end
  end
  return best
end

local function freeSlots()
  local allowed, room = limits.sessions - used('sessions'), 0
  for _, node in pairs(nodes) do
    if room >= allowed then break end
    if open(node) then room = room + node.capacity - node.sessions end
  end
  return math.min(allowed, room)
end

-- Returns the queued session whose turn it is, and its host. The third result says that page tokens are being saved up.
-- The spare slots and tokens are those that are free and not owed to a tenant.
local function nextSession(spareSlots, sparePages)
  local saving = false
  if spareSlots <= 0 and not owedSlotWanted() then return nil end
  for t in heads(SESSION_QUEUE) do
    local owed = math.min(1, owedTo(t.tenant))
    local host = (owed > 0 or (spareSlots > 0 and not saving)) and withinQuota(t) and place(t)
    if host then
      if t.pages == owed or tooManyPages(t) or (not saving and t.pages - owed <= sparePages) then return t, host end
      -- It lacks only page tokens, so they are saved up for it. Only one whose token is owed to it may go past.
      if not saving and not owedSlotWanted() then return nil, nil, true end
      saving = true
    end
  end
  return nil, nil, saving
end

-- Returns the ticket whose turn it is, if it can be decided now, and its host.
local function nextTicket()
  local free = limits.pages - call('SCARD', INUSE)
  if free <= 0 then return nil end
  local owed, beyondShare = owedSlots(), nil
  if free > owed then
    for t in heads(PAGE_QUEUE) do
      if withinQuota(t) then
        if (used('held:' .. t.session) + 1) * limits.sessions <= limits.pages then return t, nodes[t.owner] end
        beyondShare = beyondShare or t
      end
    end
  end
  local slots = freeSlots()
  if slots > 0 then
    local t, host, saving = nextSession(slots - owed, free - owed)
    if t or saving then return t, host end
  end
  return beyondShare, beyondShare and nodes[beyondShare.owner]
end

local function dispatch()
  if grace then return end
  for t, host in nextTicket do
    local excess = tooManyPages(t)
    if excess then -- the fleet has shrunk since it was queued, or more is reserved
      refuse(t, 'tooManyPages', excess)
    else
      setQueued(t, false)
      t.host = host.name
      save(t)
      count(t, 1)
      if t.host ~= t.owner then call('ZADD', OFFERS, now + host.lease, t.id) end
      tell(nodes[t.owner], t.id, 'granted', { node = host.name, address = host.address, arrival = t.arrival })
      takeName(t)
    end
  end
end

-- Steering
--
-- A steered ticket is of a kind that earlier nodes can't host. Their script would place it anywhere but for its pin, so it
-- always has one: at first the name of no node, then that of one that has room for it. This script ignores that pin.

local function steer(t)
  local host = limits.mixed and place(t)
  if host and host.name ~= t.pin then
    t.pin = host.name
    save(t)
  end
end

-- A fleet with no hosts at all may be about to get one, so its clients wait.
local function hostless(t)
  if grace or not t.steered or limits.capacity == 0 then return false end
  for _, node in pairs(nodes) do
    if knowsKind(node, t) then return false end
  end
  return true
end

local function tendSteered()
  local function first(class)
    local _, id = headOf(SESSION_QUEUE, class)
    return id and load(id)
  end
  for _, class in ipairs(call('SMEMBERS', STEERED)) do
    local t = first(class)
    while t and hostless(t) do
      refuse(t, 'noHost')
      t = first(class)
    end
    if t then steer(t) else call('SREM', STEERED, class) end
  end
end

-- A node's changes

-- Returns why a ticket that has just been queued may not stay, and the limit that says so.
local function crowdedOut(t)
  local owed = owedTo(t.tenant)
  local waiters = (t.maxQueue or owed > 0) and waitersOf(string.match(t.class, '^%x+'))
  if t.maxQueue and waiters > t.maxQueue then return 'tenantQueueFull', t.maxQueue end
  if owed > 0 and waiters <= owed then return nil end
  if call('ZCARD', SESSION_QUEUE.members) > limits.queue then return 'queueFull', limits.queue end
end

local function shunTime(node)
  return math.floor(node.lease / 10)
end

local actions = {}

function actions.drop(asked)
  local t = load(asked.id)
  if t and t.owner == me.name then drop(t) end
end

function actions.wait(t, change)
  if change.replaces then
    actions.drop({ id = change.replaces.id })
    -- A host that claimed the grant and then died keeps the tokens until its lease ends, but need not keep the name.
    local claimed = change.replaces.freeName and load(change.replaces.id)
    if claimed and claimed.nameKey then
      call('HDEL', HOLDERS, claimed.nameKey)
      claimed.nameKey = nil
      save(claimed)
    end
    -- The relay to this host failed. Others' waiters keep away from it until it renews, a little later.
    local host = nodes[change.replaces.host]
    if host and host ~= me then
      host.shunned, changed[host.name] = now + shunTime(host), true
    end
  end
  local holder = holderOf(t.nameKey)
  if holder then return tellNameInUse(me, t.id, holder) end
  if t.session and not load(t.session) then return tell(me, t.id, 'lost') end
  if hostless(t) then return tell(me, t.id, 'noHost') end
  local excess = not grace and limits.pages > 0 and tooManyPages(t)
  if excess then return tell(me, t.id, 'tooManyPages', excess) end
  if t.steered then t.pin = t.id end
  local new = not t.arrival
  if new then
    -- Backdated by the time it spent on the node, which is long if Redis was away.
    t.arrival = padded(math.max(micros - change.age, tonumber(me.lastArrival) + 1))
    me.lastArrival = t.arrival
  end
  own(t)
  save(t)
  setQueued(t, true)
  dispatch()
  t = load(t.id)
  if not t or t.host then return end
  if change.action == 'try' then return refuse(t, 'noToken') end
  if new and not t.session then
    local outcome, limit = crowdedOut(t)
    if outcome then return refuse(t, outcome, { limit = limit }) end
  end
  if t.steered then
    call('SADD', STEERED, t.class)
    steer(t)
  end
  tell(me, t.id, 'queued', { arrival = t.arrival })
end

actions.try = actions.wait

function actions.claim(asked)
  local t = load(asked.id)
  if not t or t.host ~= me.name or call('ZREM', OFFERS, t.id) == 0 then return tell(me, asked.id, 'lost') end
  call('ZREM', OWNED, nodes[t.owner].run .. '|' .. t.id)
  own(t)
  save(t)
  tell(me, t.id, 'granted', { node = me.name, address = me.address, claimed = t })
end

function actions.hold(t)
  -- A store that has gone back in time may still have the offer that this node claimed.
  local stale = load(t.id)
  if stale then drop(stale) end
  -- It may also have an earlier session of this name, which has ended since.
  local holder = holderOf(t.nameKey)
  if holder and grace and holder.arrival < t.arrival then
    refuse(holder, 'lost')
    holder = nil
  end
  local fits = grace or (withinQuota(t) and call('SCARD', INUSE) + t.pages <= limits.pages
    and (t.session or used('sessions') < limits.sessions))
  if holder or not fits or (t.session and not load(t.session)) then return tell(me, t.id, 'lost') end
  t.host = me.name
  own(t)
  save(t)
  count(t, 1)
  takeName(t)
end

-- Leases

local function remove(node)
  for _, member in ipairs(call('ZRANGEBYLEX', OWNED, under(node.run))) do
    drop(load(string.sub(member, #node.run + 2)))
  end
  for _, id in ipairs(call('ZRANGE', OFFERS, 0, -1)) do
    local t = load(id)
    if t.host == node.name then refuse(t, 'lost') end
  end
  call('ZREMRANGEBYLEX', EVENTS, under(node.run))
  call('HDEL', NODES, node.name)
  nodes[node.name], changed[node.name], woken[node.name] = nil, nil, nil
end

-- Removes what has run out, and returns when the next lease will.
local function expire()
  local soonest = math.huge
  for _, node in pairs(nodes) do
    if node.renewed + node.lease <= now then
      remove(node)
    else
      soonest = math.min(soonest, node.renewed + node.lease)
    end
  end
  for _, id in ipairs(call('ZRANGEBYSCORE', OFFERS, '-inf', now)) do
    refuse(load(id), 'lost')
  end
  return soonest
end

local function renew(known)
  me = request.node
  known = known or { seq = 0, events = 0, sessions = 0, kinds = {}, lastArrival = '0', shunned = 0 }
  me.seq, me.events, me.sessions, me.kinds, me.lastArrival = known.seq, known.events, known.sessions, known.kinds, known.lastArrival
  me.renewed, me.shunned = now, known.shunned
  nodes[me.name], changed[me.name] = me, true
end

-- Returns nil for none, since an empty table would be encoded as an object.
local function tickets(ids)
  local found = {}
  for i, id in ipairs(ids) do found[i] = load(id) end
  return found[1] and found
end

local function status(query)
  local holders = {}
  for _, nameKey in ipairs(query.names or {}) do
    holders[#holders + 1] = call('HGET', HOLDERS, nameKey) or nil
  end
  local oldest = call('ZRANGE', SESSION_QUEUE.heads, 0, 0, 'WITHSCORES')[2]
  return {
    sessions = used('sessions'), maxSessions = limits.sessions,
    pages = call('SCARD', INUSE), maxPages = limits.pages,
    waiting = call('ZCARD', SESSION_QUEUE.members), maxQueue = limits.queue,
    reserved = limits.reserved, owed = owedSlots(),
    oldest = oldest and math.max(0, math.floor((micros - oldest) / 1000)) or 0,
    nodes = nodes, now = padded(micros), holders = tickets(holders),
    granted = query.sessions and tickets(call('ZRANGE', SESSIONS, 0, -1)) or nil,
    queued = query.waiters > 0 and tickets(call('ZRANGE', WAITERS, 0, query.waiters - 1)) or nil,
  }
end

-- The exchange

local meta = redis.pcall('HMGET', META, 'version', 'epoch', 'born', 'renewed', 'grace', 'seal', 'audited', 'damage')
if meta.err then
  if not string.find(meta.err, 'WRONGTYPE') then return meta end
  call('DEL', META)
end
local version, epoch, born, renewed, graceEnd, seal, audited, repaired = unpack(meta)
born, renewed, graceEnd = tonumber(born), tonumber(renewed), tonumber(graceEnd)
version = version and string.match(version, '^[1-9]%d*$') -- Anything else is damage.
if version and version ~= request.version then
  return { cjson.encode({ refusal = 'version', version = version }) }
end

-- Over maxmemory, Redis refuses a script only if its first write could take memory. The limits bound
-- this state, and tokens must come back whatever has filled Redis, so the script then begins with a removal.
local written = redis.pcall('HSET', META, 'version', request.version)
local full = type(written) == 'table'
if full then
  if not string.find(written.err, 'OOM') then return written end
  call('HDEL', META, '')
end

-- Starts from nothing, with a grace if damage is the cause. Every running node then finds itself forgotten, and puts back what it holds.
local function begin(cause)
  call('UNLINK', unpack(KEYS, 2))
  epoch, born, renewed, graceEnd, repaired = padded(micros), now, now, cause and now + request.node.lease or 0, cause
  call('HSET', META, 'version', request.version, 'epoch', epoch, 'born', born, 'renewed', renewed, 'grace', graceEnd)
  if cause then call('HSET', META, 'damage', cause) end
  for _, node in pairs(nodes) do wake(node) end
  nodes, changed, woken, reservations, me = {}, {}, {}, {}, nil
end

local function readState()
  if not version and call('EXISTS', unpack(KEYS, 2)) == 0 then return begin() end
  local found = sizes()
  for _, text in ipairs(call('HVALS', NODES)) do
    local node = cjson.decode(text)
    nodes[node.name] = node
  end
  expect(version and epoch and born and renewed and graceEnd, META)
  local known = nodes[request.node.name]
  if request.damage and known and known.run == request.node.run and request.seq > known.seq then fail(request.damage) end
  local unsealed = allSeal(nodes) and not checkSeal(seal, renewed, found)
  if unsealed or math.abs(now - (tonumber(audited) or 0)) >= request.node.lease / 2 then
    audit(nodes, found)
    call('HSET', META, 'audited', now)
  end
end

-- Redis's clock can step back, and leave times far ahead. None may be later than it would be if it were set now.
local function clampTimes()
  local longest = request.node.lease
  for name, node in pairs(nodes) do
    longest = math.max(longest, node.lease)
    if node.renewed > now then node.renewed, changed[name] = now, true end
    if node.shunned > now + shunTime(node) then node.shunned, changed[name] = now, true end
  end
  graceEnd = graceEnd <= now + longest and graceEnd or now + longest
end

local function noteRenewal()
  call('HSET', META, 'renewed', now, 'grace', graceEnd, 'seal', allSeal(nodes) and sealOf(now) or '')
end

local function exchange()
  if request.secret then call('HSETNX', META, 'secret', request.secret) end
  local lease, known = request.node.lease, nodes[request.node.name]
  if known and known.run ~= request.node.run then
    if request.epoch then return { cjson.encode({ refusal = 'replaced' }) } end
    remove(known)
    known = nil
  end
  local wentBack = known and not (request.putBack or request.leave)
    and (request.seq > known.seq + 1 or (request.seq > known.seq and request.ack > known.events))

  if request.epoch then -- Only a node that was already running can tell that everything is missing, or older.
    if request.epoch ~= epoch then graceEnd = math.max(graceEnd, born + lease) end
    if wentBack or now - renewed > lease / 2 then graceEnd = math.max(graceEnd, now + lease) end
  end
  clampTimes()
  grace = now < graceEnd
  if not grace and repaired then call('HDEL', META, 'damage') end

  local fresh = not known or request.seq > known.seq
  if request.leave then
    if known then remove(known) end
  elseif wentBack or not (known or request.putBack) then
    noteRenewal()
    return { cjson.encode({ refusal = 'forgotten', grace = grace }) }
  elseif known and fresh and request.putBack then
    remove(known)
    renew(nil)
  else
    renew(known)
  end

  local soonest = grace and graceEnd or expire()
  limits = fleetLimits()
  limits.reserved = readReservations()
  if me and fresh then
    me.seq = request.seq
    call('ZREMRANGEBYLEX', EVENTS, '[' .. me.run .. '|', '(' .. me.run .. '|' .. padded(request.ack + 1))
    for _, change in ipairs(request.changes or {}) do
      actions[change.action](change.ticket, change)
    end
  end
  dispatch()
  tendSteered()

  for name in pairs(changed) do
    call('HSET', NODES, name, cjson.encode(nodes[name]))
  end
  noteRenewal()
  for name in pairs(woken) do
    if nodes[name] ~= me then wake(nodes[name]) end
  end
  if not me then return { '{}' } end

  local result = { cjson.encode({
    epoch = epoch, grace = grace, next = soonest - now, secret = call('HGET', META, 'secret') or nil,
    full = full, damage = grace and repaired or nil,
    books = { tickets = call('ZLEXCOUNT', OWNED, under(me.run)), events = me.events },
    status = request.query and status(request.query),
  }) }
  for _, member in ipairs(call('ZRANGEBYLEX', EVENTS, under(me.run))) do
    result[#result + 1] = string.match(member, '^[^|]+|%d+|(.+)$')
  end
  return result
end

local done, result = pcall(function()
  readState()
  return exchange()
end)
if done then return result end

-- An error of Lua's own comes of a value that no script wrote. One during a grace is passed on, or a
-- fault in this script would empty the state without end. So are Redis's, such as an ACL's refusal.
local message = type(result) == 'table' and result.err or tostring(result)
if not damage and (grace or not string.find(message, 'user_script:%d+:')) then return redis.error_reply(message) end
begin(damage or 'a value could not be read')
return exchange()
