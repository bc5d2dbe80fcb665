-- The start of every script. KEYS[1] is the namespace's prefix, whose hash tag puts all in one slot.
--
--   format         string  the format's version
--   jobs           hash    id -> a MessagePack array: state, at, lease, version, id, lane, rank, ...
--   payloads       hash    id -> arguments
--   results        hash    id -> result
--   payloads:ID    string  long arguments, which are then not in the hash. Likewise results:ID
--   incoming:KEY   string  a long value on its way to such a key, within one transaction
--   index:STATE    zset    lane, NUL, rank (8 bytes), id: all of score 0, so ordered as bytes
--   due            zset    at (8 bytes), id, for scheduled jobs: likewise
--   part:PART      hash    state, lane up to any "k=" -> jobs, for the lanes whose key has this third part
--   totals         hash    state, the first and fourth parts of lanes' keys -> jobs
--   records        hash    key -> a MessagePack array: key, version, value, due
--   versions       hash    key -> version, in decimal
--   numbers        hash    key -> number, where it has one
--   keys           zset    record keys, ordered as bytes
--   due:KIND       zset    record keys by due time
--
-- A job's state is its second byte, and `at` its next nine. Scripts never hold a number over 2^53,
-- and never leave it to Lua to print one. An error keeps earlier writes, so checks come first.

local prefix = KEYS[1]
local CHUNK = 4000 -- unpack() fails near 8,000 values; even, so that pairs stay together
local sub = string.sub

local function spread(command, key, values, first, last)
    for from = first or 1, last or #values, CHUNK do
        redis.call(command, prefix .. key, unpack(values, from, math.min(from + CHUNK - 1, last or #values)))
    end
end

local function fetch(key, fields, first, last)
    first, last = first or 1, last or #fields
    if last < first then
        return {}
    end
    local found = redis.call('HMGET', prefix .. key, unpack(fields, first, math.min(first + CHUNK - 1, last)))
    for from = first + CHUNK, last, CHUNK do
        for _, value in ipairs(redis.call('HMGET', prefix .. key, unpack(fields, from, math.min(from + CHUNK - 1, last)))) do
            found[#found + 1] = value
        end
    end
    return found
end

-- Jobs' arguments or results. A long one is given as its size, for the client to fetch.
local function values(key, ids, first, last)
    local found = fetch(key, ids, first, last)
    for i = 1, #found do
        found[i] = found[i] or redis.call('STRLEN', prefix .. key .. ':' .. ids[first + i - 1])
    end
    return found
end

local function index_range(state, from, to, limit)
    return redis.call('ZRANGEBYLEX', prefix .. 'index:' .. state, from, to, 'LIMIT', 0, limit)
end

local function ids_of(entries)
    local ids = {}
    for i = 1, #entries do
        ids[i] = sub(entries[i], -16)
    end
    return ids
end

local totals = {}

local function add_to(key, field, delta)
    if redis.call('HINCRBY', key, field, delta) == 0 then
        redis.call('HDEL', key, field)
    end
end

-- Follow with `save_totals`.
local function count(state, lane, delta)
    local queue, part, task = string.match(lane, '^(/[^/]*)/[^/]*/([^/]*)(/[^/]*/)')
    add_to(prefix .. 'part:' .. part, state .. sub(lane, 1, string.find(lane, '/k=', 1, true) or -1), delta)
    local field = state .. queue .. task
    totals[field] = (totals[field] or 0) + delta
end

local function save_totals()
    for field, delta in pairs(totals) do
        add_to(prefix .. 'totals', field, delta)
    end
end

-- A lane's first ready jobs: index entries (one more, if there is one), ids, how many, and the room left.
-- Their payloads are appended to `payloads`.
local function look(lane, want, room, payloads)
    local entries = index_range(1, '[' .. lane .. '\0', '(' .. lane .. '\1', want + 1)
    local ids, n, before = ids_of(entries), 0, #payloads
    want = math.min(want, #entries)
    for _, payload in ipairs(room >= 0 and values('payloads', ids, 1, want) or {}) do
        if room < 0 then
            break
        end
        n = n + 1
        payloads[before + n] = payload
        room = room - (type(payload) == 'number' and payload or #payload)
    end
    return entries, ids, n, room
end

local function records(keys)
    return { fetch('records', keys), fetch('numbers', keys) }
end

