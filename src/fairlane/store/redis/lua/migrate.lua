-- ARGV: the format to record if there is none. Returns the format found.

redis.call('SET', prefix .. 'format', ARGV[1], 'NX')
return redis.call('GET', prefix .. 'format')
