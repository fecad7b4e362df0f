-- Finds out whether anything but a script has changed the keys. Whatever is found, the cure is the same: see begin.
--
-- The seal is the size of every key, as the last script left it. It is checked before anything is decided, so a lost key or
-- member leads to no grant. Earlier scripts keep no seal, and a changed value keeps its size. For those there is the audit,
-- twice a lease, which compares the keys with each other. Neither costs more with the number of waiters.
--
-- In META: seal, audited (the time of the last audit), damage (what began the present grace).

local SEALING_REVISION = 2
local AUDITED_WAITERS = 100 -- at the front of each queue; the others are only counted

local SIZE_COMMANDS = { [NODES] = 'HLEN', [TICKETS] = 'HLEN', [USAGE] = 'HLEN', [HOLDERS] = 'HLEN', [INUSE] = 'SCARD', [STEERED] = 'SCARD' }

local damage

local function fail(cause)
  damage = cause
  error(cause)
end

local function expect(sound, key)
  if not sound then fail(key .. ' disagreed with the other keys') end
end

-- Returns the size of each key but META.
local function sizes()
  local found = {}
  for i = 2, #KEYS do
    local key = KEYS[i]
    local size = redis.pcall(SIZE_COMMANDS[key] or 'ZCARD', key)
    if type(size) == 'table' then
      if not string.find(size.err, 'WRONGTYPE') then error(size) end
      fail(key .. ' was of the wrong type')
    end
    found[key] = size
  end
  return found
end

local function allSeal(nodes)
  for _, node in pairs(nodes) do
    if (node.revision or 0) < SEALING_REVISION then return false end
  end
  return true
end

local function sealOf(renewed)
  local seal, found = { renewed }, sizes()
  for i = 2, #KEYS do seal[i] = found[KEYS[i]] end
  return cjson.encode(seal)
end

-- Returns false if the last script to renew left no seal.
local function checkSeal(text, renewed, found)
  local seal = text and text ~= '' and cjson.decode(text)
  if not seal or seal[1] ~= renewed then return false end
  for i = 2, #KEYS do
    local key = KEYS[i]
    if found[key] ~= seal[i] then fail(string.format('%s had %d entries instead of %d', key, found[key], seal[i])) end
  end
  return true
end

local function tally(counts, name, n)
  counts[name] = (counts[name] or 0) + n
end

local function loadOwned(nodes, id)
  local t = load(id)
  expect(t, TICKETS)
  expect(nodes[t.owner], NODES)
  expect(call('ZSCORE', OWNED, nodes[t.owner].run .. '|' .. id), OWNED)
  return t
end

-- Adds what the granted tickets account for to wanted, which is by key.
local function auditGrants(nodes, wanted)
  local seen, usage, hosted = {}, {}, {}
  for name in pairs(nodes) do hosted[name] = {} end
  for _, token in ipairs(call('SMEMBERS', INUSE)) do
    local id = string.match(token, '^(.+):%d+$')
    expect(id, INUSE)
    if not seen[id] then
      seen[id] = true
      local t = loadOwned(nodes, id)
      expect(t.host and nodes[t.host], NODES)
      tally(wanted, TICKETS, 1)
      tally(wanted, INUSE, t.pages)
      tally(usage, 'pages:' .. t.tenant, t.pages)
      tally(usage, 'held:' .. (t.session or id), t.pages)
      if not t.session then
        expect(call('ZSCORE', SESSIONS, id), SESSIONS)
        tally(wanted, SESSIONS, 1)
        tally(usage, 'sessions', 1)
        tally(usage, 'sessions:' .. t.tenant, 1)
        tally(hosted[t.host], t.kind, 1)
      end
      if t.host ~= t.owner then
        expect(call('ZSCORE', OFFERS, id), OFFERS)
        tally(wanted, OFFERS, 1)
      end
      if t.nameKey then
        expect(call('HGET', HOLDERS, t.nameKey) == id, HOLDERS)
        tally(wanted, HOLDERS, 1)
      end
    end
  end
  for what, n in pairs(usage) do
    expect(tonumber(call('HGET', USAGE, what)) == n, USAGE)
    tally(wanted, USAGE, 1)
  end
  for name, node in pairs(nodes) do
    local sessions = 0
    for _, n in pairs(hosted[name]) do sessions = sessions + n end
    expect(node.sessions == sessions, NODES)
    for kind, n in pairs(node.kinds) do expect(n == (hosted[name][kind] or 0), NODES) end
  end
end

local function auditWaiter(nodes, queue, id)
  local t = loadOwned(nodes, id)
  expect(not t.host and call('ZSCORE', queue.members, t.class .. '|' .. t.arrival .. '|' .. id), queue.members)
  local _, head = headOf(queue, t.class)
  expect(call('ZSCORE', queue.heads, head), queue.heads)
  expect(not t.nameKey or call('ZSCORE', RIVALS, t.nameKey .. '|' .. id), RIVALS)
  expect(not t.steered or call('SISMEMBER', STEERED, t.class) == 1, STEERED)
end

local function audit(nodes, found)
  local waiters = found[SESSION_QUEUE.members]
  local wanted = {
    [TICKETS] = waiters + found[PAGE_QUEUE.members], [WAITERS] = waiters, [OWNED] = found[TICKETS],
    [INUSE] = 0, [SESSIONS] = 0, [OFFERS] = 0, [HOLDERS] = 0, [USAGE] = 0,
  }
  auditGrants(nodes, wanted)
  for key, size in pairs(wanted) do expect(found[key] == size, key) end
  for _, queue in ipairs({ SESSION_QUEUE, PAGE_QUEUE }) do
    expect(found[queue.heads] <= found[queue.members], queue.heads)
  end
  expect(found[RIVALS] <= waiters, RIVALS)
  for _, id in ipairs(call('ZRANGE', WAITERS, 0, AUDITED_WAITERS - 1)) do
    auditWaiter(nodes, SESSION_QUEUE, id)
  end
  for _, member in ipairs(call('ZRANGE', PAGE_QUEUE.members, 0, AUDITED_WAITERS - 1)) do
    auditWaiter(nodes, PAGE_QUEUE, string.match(member, '[^|]*$'))
  end
end
