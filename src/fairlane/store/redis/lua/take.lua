-- ARGV: the lease, the sequence, `at` and the lease as they stand in a running job, the room for
-- payloads, then a lane and a count for each line of the plan. Returns jobs, payloads and heads.

local lease, sequence, stamp, room = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
if redis.call('HEXISTS', prefix .. 'versions', lease) == 0 then
    return false
end
local replay = tonumber(sequence) <= tonumber(redis.call('HGET', prefix .. 'numbers', lease) or 0)
local jobs, payloads, heads = {}, {}, {}
local written, scored = {}, {}

-- What a running job starts with, by the version that it had when ready.
local leads = setmetatable({}, {
    __index = function(known, version)
        known[version] = '\153\2' .. stamp .. cmsgpack.pack(cmsgpack.unpack(version) + 1)
        return known[version]
    end,
})
local VERSION_BYTES = { [0xcc] = 2, [0xcd] = 3, [0xce] = 5 }

local function start(lane, want)
    local before = #jobs
    local entries, ids, n, left = look(lane, want, room, payloads)
    room = left
    for i, job in ipairs(fetch('jobs', ids, 1, n)) do
        -- A ready job's lease is empty, so its version starts at byte 13.
        local version_end = 12 + (VERSION_BYTES[string.byte(job, 13)] or 1)
        local nth = before + i
        jobs[nth] = leads[sub(job, 13, version_end)] .. sub(job, version_end + 1)
        written[2 * nth - 1], written[2 * nth] = ids[i], jobs[nth]
        scored[2 * nth - 1], scored[2 * nth] = '0', entries[i]
    end
    if n > 0 then
        redis.call('ZREMRANGEBYLEX', prefix .. 'index:1', '[' .. entries[1], '[' .. entries[n])
        count('1', lane, -n)
        count('2', lane, n)
    end
    return entries[n + 1]
end

local function recall(lane)
    local ids = ids_of(index_range(2, '[' .. lane .. '\0', '(' .. lane .. '\1', -1))
    for i, job in ipairs(fetch('jobs', ids)) do
        if sub(job, 3, 2 + #stamp) == stamp then
            jobs[#jobs + 1] = job
            payloads[#jobs] = values('payloads', ids, i, i)[1]
        end
    end
    return index_range(1, '[' .. lane .. '\0', '(' .. lane .. '\1', 1)[1]
end

for i = 5, #ARGV, 2 do
    heads[#heads + 1] = (replay and recall or start)(ARGV[i], tonumber(ARGV[i + 1]))
end
if not replay then
    redis.call('HSET', prefix .. 'numbers', lease, sequence)
    save_totals()
    spread('HSET', 'jobs', written)
    spread('ZADD', 'index:2', scored)
end
return { table.concat(jobs), payloads, heads }
