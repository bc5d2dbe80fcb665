-- ARGV[1] is the lease. The rest is a list of steps, each a name, a key, a count and that many values.
-- The checks stand before the writes.

if ARGV[1] ~= '' and redis.call('HEXISTS', prefix .. 'versions', ARGV[1]) == 0 then
    return 'fenced'
end

local steps = {}

-- The values are n ids, then their n versions.
function steps.expect_jobs(key, first, last)
    local n = (last - first + 1) / 2
    for i, job in ipairs(fetch(key, ARGV, first, first + n - 1)) do
        local version = job and select(5, cmsgpack.unpack_limit(job, 4, 1)) or 0
        if version ~= tonumber(ARGV[first + n + i - 1]) then
            return 'conflict'
        end
    end
end

function steps.expect_absent(key, first, last)
    for _, job in ipairs(fetch(key, ARGV, first, last)) do
        if job then
            return 'conflict'
        end
    end
end

function steps.expect_records(key, first, last)
    for i = first, last, 2 do
        if (redis.call('HGET', prefix .. key, ARGV[i]) or '0') ~= ARGV[i + 1] then
            return 'conflict'
        end
    end
end

function steps.expect_numbers(key, first, last)
    for i = first, last, 3 do
        local number = tonumber(redis.call('HGET', prefix .. key, ARGV[i]) or 0)
        if number < tonumber(ARGV[i + 1]) or number > tonumber(ARGV[i + 2]) then
            return 'conflict'
        end
    end
end

function steps.increment(key, first, last)
    for i = first, last, 3 do
        redis.call('HINCRBY', prefix .. key, ARGV[i], ARGV[i + 1])
        if redis.call('HSETNX', prefix .. 'versions', ARGV[i], 1) == 1 then
            redis.call('HSET', prefix .. 'records', ARGV[i], ARGV[i + 2])
            redis.call('ZADD', prefix .. 'keys', 0, ARGV[i])
        end
    end
end

-- The values are the ids of jobs whose long values wait under `incoming:`.
function steps.adopt(key, first, last)
    for i = first, last do
        local name = key .. ':' .. ARGV[i]
        redis.call('RENAME', prefix .. 'incoming:' .. name, prefix .. name)
    end
end

-- Deletes jobs' arguments or results, short or long.
function steps.drop(key, first, last)
    for from = first, last, CHUNK do
        local to = math.min(from + CHUNK - 1, last)
        if redis.call('HDEL', prefix .. key, unpack(ARGV, from, to)) <= to - from then
            local long = {}
            for i = from, to do
                long[#long + 1] = prefix .. key .. ':' .. ARGV[i]
            end
            redis.call('DEL', unpack(long))
        end
    end
end

function steps.count(_, first, last)
    for i = first, last, 3 do
        count(ARGV[i], ARGV[i + 1], ARGV[i + 2])
    end
end

function steps.index(key, first, last)
    local scored = {}
    for i = 0, last - first do
        scored[2 * i + 1] = '0'
        scored[2 * i + 2] = ARGV[first + i]
    end
    spread('ZADD', key, scored)
end

local at = 2
while at <= #ARGV do
    local name, key, first, last = ARGV[at], ARGV[at + 1], at + 3, at + 2 + tonumber(ARGV[at + 2])
    if steps[name] then
        local verdict = steps[name](key, first, last)
        if verdict then
            return verdict
        end
    else
        spread(name, key, ARGV, first, last)
    end
    at = last + 1
end
save_totals()
return 'applied'
