-- The primitives that only read. ARGV[1] names one, and the rest are its arguments.

local read = {}

function read.now()
    return redis.call('TIME')
end

function read.scan(state, after, limit)
    local heads = {}
    for i = 1, tonumber(limit) do
        heads[i] = index_range(state, '[' .. after .. '\1', '+', 1)[1]
        if not heads[i] then
            break
        end
        after = sub(heads[i], 1, -26)
    end
    return heads
end

-- The lanes follow the named arguments.
function read.find(state, after, each, limit)
    local ids = {}
    for i = 6, #ARGV do
        local most = math.min(tonumber(each), tonumber(limit) - #ids)
        if most == 0 then
            break
        end
        for _, entry in ipairs(index_range(state, '(' .. ARGV[i] .. '\0' .. after, '(' .. ARGV[i] .. '\1', most)) do
            ids[#ids + 1] = sub(entry, -16)
        end
        after = ''
    end
    return fetch('jobs', ids)
end

-- The ids follow the named arguments.
function read.get(payloads, results)
    return {
        fetch('jobs', ARGV, 4),
        payloads == '1' and fetch('payloads', ARGV, 4) or {},
        results == '1' and fetch('results', ARGV, 4) or {},
    }
end

local function holds_one_of_each(lane, lists)
    for _, fragments in ipairs(lists) do
        local held = false
        for _, fragment in ipairs(fragments) do
            held = held or string.find(lane, fragment, 1, true)
        end
        if not held then
            return false
        end
    end
    return true
end

function read.counts(query)
    local parts, lists = cmsgpack.unpack(query)
    local totals = {}
    local function tally(key, state)
        local lanes = redis.call('HGETALL', prefix .. key)
        for i = 1, #lanes, 2 do
            if holds_one_of_each(lanes[i], lists) then
                local of = (state or sub(lanes[i], 1, 1)) + 1
                totals[of] = (totals[of] or 0) + lanes[i + 1]
            end
        end
    end
    for _, part in ipairs(parts or {}) do
        tally('part:' .. part)
    end
    local all = parts and {} or redis.call('HGETALL', prefix .. 'totals')
    for i = 1, #all, 2 do
        if #lists == 0 then
            totals[all[i] + 1] = tonumber(all[i + 1])
        else
            tally('counts:' .. all[i], all[i])
        end
    end
    local flat = {}
    for of, jobs in pairs(totals) do
        flat[#flat + 1], flat[#flat + 2] = of - 1, jobs
    end
    return flat
end

-- A lane and a count for each line of the plan follow the room. Returns what a take would.
function read.peek(room)
    local jobs, payloads, heads = {}, {}, {}
    room = tonumber(room)
    for i = 3, #ARGV, 2 do
        local entries, ids, n, left = look(ARGV[i], tonumber(ARGV[i + 1]), room, payloads)
        room, jobs[#jobs + 1], heads[#heads + 1] = left, table.concat(fetch('jobs', ids, 1, n)), entries[n + 1]
    end
    return { table.concat(jobs), payloads, heads }
end

function read.records()
    return { fetch('records', ARGV, 2), fetch('numbers', ARGV, 2) }
end

-- The ranges' bounds follow the limit.
function read.list_records(limit)
    local keys = {}
    for i = 3, #ARGV, 2 do
        local found = redis.call('ZRANGEBYLEX', prefix .. 'keys', '(' .. ARGV[i], '(' .. ARGV[i + 1], 'LIMIT', 0, limit)
        for _, key in ipairs(found) do
            keys[#keys + 1] = key
        end
    end
    return records(keys)
end

function read.due_records(kind, latest, limit)
    return records(redis.call('ZRANGEBYSCORE', prefix .. 'due:' .. kind, '-inf', latest, 'LIMIT', 0, limit))
end

return read[ARGV[1]](unpack(ARGV, 2, math.min(#ARGV, 5)))
