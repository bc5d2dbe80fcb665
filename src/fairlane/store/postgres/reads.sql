-- The primitives that read. They are functions so that their plans are cached behind any pooler.

CREATE TYPE ns.job AS (
    state integer, at bigint, lease text, version integer, id bytea, lane text, rank bigint, created bigint,
    details bytea, payload bytea, result bytea
);
CREATE TYPE ns.record AS (key text, version bigint, value bytea, due bigint, number bigint);

CREATE FUNCTION ns.scan(wanted integer, after text, most integer) RETURNS TABLE (lane text, rank bigint)
LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY WITH RECURSIVE heads (lane, rank) AS (
        SELECT after COLLATE "C", 0::bigint
        UNION ALL
        SELECT next.* FROM heads h, LATERAL (
            SELECT j.lane, j.rank FROM ns.jobs j WHERE j.state = wanted AND j.lane > h.lane AND j.rank >= 0
            ORDER BY j.lane, j.rank LIMIT 1
        ) next
    ) SELECT * FROM heads OFFSET 1 LIMIT most;
END $$;

CREATE FUNCTION ns.find(
    wanted integer, lanes text[], after_rank bigint, after_id bytea, per_lane integer, most integer
) RETURNS SETOF ns.job LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT job.* FROM unnest(lanes, ARRAY[after_rank], ARRAY[after_id]) AS w (lane, rank, id), LATERAL (
        SELECT j.state, j.at, j.lease, j.version, j.id, j.lane, j.rank, j.created, j.details, ''::bytea, ''::bytea
        FROM ns.jobs j WHERE j.state = wanted AND j.lane = w.lane AND j.rank >= 0
            AND j.rank >= coalesce(w.rank, 0) AND (j.rank, j.id) > (coalesce(w.rank, 0), coalesce(w.id, ''))
        ORDER BY j.rank, j.id LIMIT per_lane
    ) job LIMIT most;
END $$;

CREATE FUNCTION ns.get(ids bytea[], with_payload integer, with_result integer) RETURNS SETOF ns.job
LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT state, at, lease, version, id, lane, rank, created, details,
        CASE with_payload WHEN 1 THEN payload ELSE '' END, CASE with_result WHEN 1 THEN result ELSE '' END
    FROM ns.jobs WHERE id = ANY (ids);
END $$;

CREATE FUNCTION ns.counts(parts text[]) RETURNS TABLE (state integer, key text, jobs bigint)
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    -- With no worker about, nobody else folds the deltas.
    IF EXISTS (SELECT FROM ns.deltas OFFSET 2000) THEN
        PERFORM ns.tidy();
    END IF;
    IF parts = '{}' THEN
        RETURN QUERY SELECT c.state, c.lane, sum(c.jobs)::bigint
        FROM (TABLE ns.totals UNION ALL SELECT d.state, ns.total_of(d.lane), d.jobs FROM ns.deltas d) c
        GROUP BY c.state, c.lane;
    ELSE
        RETURN QUERY SELECT c.state, split_part(c.lane || 'k=', '/k=', 1) || '/', sum(c.jobs)::bigint
        FROM (TABLE ns.counts UNION ALL TABLE ns.deltas) c
        WHERE split_part(c.lane, '/', 4) = ANY (parts) GROUP BY 1, 2;
    END IF;
END $$;

CREATE FUNCTION ns.search(wanted integer, after text, patterns text[], most integer) RETURNS SETOF text
LANGUAGE plpgsql STABLE SET jit = off SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    RETURN QUERY (
        SELECT lane FROM ns.counts WHERE state = wanted AND lane > after AND lane LIKE ANY (patterns)
        ORDER BY lane LIMIT most
    ) UNION (
        SELECT lane FROM ns.deltas WHERE state = wanted AND lane > after AND lane LIKE ANY (patterns)
    ) ORDER BY 1 LIMIT most;
END $$;

-- The settings that bear on safety, and whatever has held back vacuum for longest, as far as this role sees.
CREATE FUNCTION ns.facts() RETURNS TABLE (name text, value text) LANGUAGE sql AS $$
    SELECT name, setting FROM pg_settings WHERE name IN ('fsync', 'synchronous_commit')
    UNION ALL VALUES ('server', 'PostgreSQL'), ('version', substring(current_setting('server_version') FROM '^[0-9.]+'))
    UNION ALL SELECT fact.* FROM (
        SELECT 'process ' || pid AS holder, coalesce(extract(epoch FROM now() - xact_start), 0) AS age
        FROM pg_stat_activity WHERE (backend_xmin IS NOT NULL OR backend_xid IS NOT NULL)
            AND datname = current_database() AND backend_type = 'client backend'
        UNION ALL SELECT 'prepared transaction ' || gid, extract(epoch FROM now() - prepared)
        FROM pg_prepared_xacts WHERE database = current_database()
        ORDER BY age DESC LIMIT 1
    ) oldest, LATERAL (VALUES ('snapshot_holder', holder), ('snapshot_seconds', floor(age)::text)) fact
    -- Another role's times and kind of process are hidden, but not how many transactions it holds back.
    UNION ALL SELECT fact.* FROM (
        SELECT 'process ' || pid AS holder, coalesce(greatest(age(backend_xmin), age(backend_xid)), 0) AS behind
        FROM pg_stat_activity WHERE usesysid IS NOT NULL AND (datname = current_database() OR datname IS NULL)
        UNION ALL SELECT 'replication slot ' || slot_name, age(xmin) FROM pg_replication_slots WHERE xmin IS NOT NULL
        ORDER BY behind DESC LIMIT 1
    ) furthest, LATERAL (VALUES ('horizon_holder', holder), ('horizon_transactions', behind::text)) fact
$$;

-- One job more than is wanted comes from each lane, and that, like those past the room, has no payload.
CREATE FUNCTION ns.peek(lanes text[], wants integer[], floors bigint[], afters bytea[], room bigint)
RETURNS SETOF ns.job LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT 1, j.at, ''::text, j.version, j.id, w.lane, j.rank, j.created, j.details,
        CASE WHEN j.nth <= w.want AND sum(j.size) OVER (ROWS UNBOUNDED PRECEDING) - j.size <= room THEN j.payload END,
        ''::bytea
    FROM unnest(lanes, wants, floors, afters) AS w (lane, want, floor, after), LATERAL (
        SELECT *, octet_length(payload) AS size, row_number() OVER (ORDER BY rank, id) AS nth FROM ns.jobs
        WHERE state = 1 AND lane = w.lane AND (rank, id) > (w.floor, w.after) AND rank >= 0
        ORDER BY rank, id LIMIT w.want + 1
    ) j;
END $$;

CREATE FUNCTION ns.read(keys text[]) RETURNS SETOF ns.record LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT key, version, value, due, number FROM ns.records WHERE key = ANY (keys);
END $$;

CREATE FUNCTION ns.list_records(afters text[], befores text[], most integer) RETURNS SETOF ns.record
LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT found.* FROM unnest(afters, befores) AS bounds (after, before), LATERAL (
        SELECT key, version, value, due, number FROM ns.records
        WHERE key > bounds.after AND key < bounds.before ORDER BY key LIMIT most
    ) found;
END $$;

CREATE FUNCTION ns.due_records(kind text, until bigint, most integer) RETURNS SETOF ns.record
LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT key, version, value, due, number FROM ns.records
    WHERE split_part(key, '/', 1) = kind AND due <= until ORDER BY due LIMIT most;
END $$;
