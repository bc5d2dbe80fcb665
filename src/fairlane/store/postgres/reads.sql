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

-- `first` and `second` hold LIKE patterns. An empty list is no condition.
CREATE FUNCTION ns.counts(parts text[], first text[], second text[]) RETURNS TABLE (state integer, jobs bigint)
LANGUAGE plpgsql SET jit = off SET plan_cache_mode = force_custom_plan AS $$
BEGIN
    -- With no worker about, nobody else folds the deltas.
    IF EXISTS (SELECT FROM ns.deltas OFFSET 2000) THEN
        PERFORM ns.tidy();
    END IF;
    RETURN QUERY SELECT c.state, sum(c.jobs)::bigint FROM (TABLE ns.counts UNION ALL TABLE ns.deltas) c
    WHERE (parts = '{}' OR split_part(c.lane, '/', 4) = ANY (parts))
        AND (first = '{}' OR c.lane LIKE ANY (first)) AND (second = '{}' OR c.lane LIKE ANY (second))
    GROUP BY 1;
END $$;

-- One job more than is wanted comes from each lane, and that, like those past the room, has no payload.
CREATE FUNCTION ns.peek(lanes text[], wants integer[], floors bigint[], room bigint) RETURNS SETOF ns.job
LANGUAGE plpgsql STABLE BY_INDEX AS $$
BEGIN
    RETURN QUERY SELECT 1, j.at, ''::text, j.version, j.id, w.lane, j.rank, j.created, j.details,
        CASE WHEN j.nth <= w.want AND sum(j.size) OVER (ROWS UNBOUNDED PRECEDING) - j.size <= room THEN j.payload END,
        ''::bytea
    FROM unnest(lanes, wants, floors) AS w (lane, want, floor), LATERAL (
        SELECT *, octet_length(payload) AS size, row_number() OVER (ORDER BY rank, id) AS nth FROM ns.jobs
        WHERE state = 1 AND lane = w.lane AND rank >= w.floor AND rank >= 0 ORDER BY rank, id LIMIT w.want + 1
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
