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

function read.counts(fragments)
    local lists = cmsgpack.unpack(fragments)
    local totals = redis.call('HGETALL', prefix .. 'totals')
    for i = 1, #lists > 0 and #totals or 0, 2 do
        local lanes, jobs = redis.call('HGETALL', prefix .. 'counts:' .. totals[i]), 0
        for j = 1, #lanes, 2 do
            if holds_one_of_each(lanes[j], lists) then
                jobs = jobs + lanes[j + 1]
            end
        end
        totals[i + 1] = jobs
    end
    return totals
end

function read.records()
    return { fetch('records', ARGV, 2), fetch('numbers', ARGV, 2) }
end

function read.list_records(after, before, limit)
    return records(redis.call('ZRANGEBYLEX', prefix .. 'keys', '(' .. after, '(' .. before, 'LIMIT', 0, limit))
end

function read.due_records(kind, latest, limit)
    return records(redis.call('ZRANGEBYSCORE', prefix .. 'due:' .. kind, '-inf', latest, 'LIMIT', 0, limit))
end

return read[ARGV[1]](unpack(ARGV, 2, math.min(#ARGV, 5)))
