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
        payloads == '1' and values('payloads', ARGV, 4) or {},
        results == '1' and values('results', ARGV, 4) or {},
    }
end

-- The parts follow. With none, it gives the totals.
function read.counts()
    local found = { #ARGV == 1 and redis.call('HGETALL', prefix .. 'totals') or nil }
    for i = 2, #ARGV do
        found[i - 1] = redis.call('HGETALL', prefix .. 'part:' .. ARGV[i])
    end
    return found
end

-- The fragments follow the named arguments. So as not to hold the server up, it may stop short.
function read.search(state, after, limit)
    local lanes = {}
    for looked = 1, 20000 do
        local head = index_range(state, '[' .. after .. '\1', '+', 1)[1]
        if not head or #lanes == tonumber(limit) then
            break
        end
        after = sub(head, 1, -26)
        local holds = looked == 20000
        for i = 5, #ARGV do
            holds = holds or string.find(after, ARGV[i], 1, true)
        end
        lanes[#lanes + 1] = holds and after or nil
    end
    return lanes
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
