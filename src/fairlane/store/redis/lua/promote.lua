-- ARGV: how many to take from each end. Returns an index entry for each lane, and the next due entry.

local time = redis.call('TIME')
local now = '(' .. struct.pack('>I8', time[1] * 1000000 + time[2] + 1)
local due = {}
for _, range in ipairs({ { 'ZRANGEBYLEX', '-', now }, { 'ZREVRANGEBYLEX', now, '-' } }) do
    local entries = redis.call(range[1], prefix .. 'due', range[2], range[3], 'LIMIT', 0, ARGV[1])
    spread('ZREM', 'due', entries)
    for _, entry in ipairs(entries) do
        due[#due + 1] = sub(entry, -16)
    end
end

local written, entries, scored, lanes = {}, {}, {}, {}
for i, job in ipairs(fetch('jobs', due)) do
    local id_at, version = cmsgpack.unpack_one(job, 12)
    -- cmsgpack cannot read the id, which is binary: 2 bytes of header and its own 16.
    local _, lane, rank = cmsgpack.unpack_limit(job, 2, id_at + 18)
    written[2 * i - 1] = due[i]
    written[2 * i] = '\153\1' .. sub(job, 3, 12) .. cmsgpack.pack(version + 1) .. sub(job, id_at + 1)
    entries[i] = lane .. '\0' .. struct.pack('>I8', rank) .. due[i]
    scored[2 * i - 1], scored[2 * i] = '0', entries[i]
    local tally = lanes[lane] or { jobs = 0, rank = math.huge }
    lanes[lane], tally.jobs = tally, tally.jobs + 1
    if rank < tally.rank then
        tally.rank, tally.head = rank, entries[i]
    end
end
spread('HSET', 'jobs', written)
spread('ZREM', 'index:0', entries)
spread('ZADD', 'index:1', scored)

local heads = {}
for lane, tally in pairs(lanes) do
    count('0', lane, -tally.jobs)
    count('1', lane, tally.jobs)
    heads[#heads + 1] = tally.head
end
save_totals()
return { heads, redis.call('ZRANGE', prefix .. 'due', 0, 0) }
