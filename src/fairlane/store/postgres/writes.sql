-- The primitives that write. `BY_INDEX` stands for the planner settings in backend.py.
-- Locks are taken in one order: records by key, new records by key, then jobs by id. Takes skip locked jobs.
-- A column of jobs that all have the same value comes as an array of one, which `unnest` pads with NULL.

CREATE FUNCTION ns.now() RETURNS bigint LANGUAGE sql
AS 'SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint';

CREATE FUNCTION ns.add_jobs(
    ids bytea[], states integer[], ats bigint[], lanes text[], ranks bigint[], createds bigint[],
    details bytea[], payloads bytea[], delta_states integer[], delta_lanes text[], deltas bigint[]
) RETURNS void LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO ns.jobs (id, state, at, lane, rank, created, details, payload, version, lease, result)
    SELECT id, coalesce(state, states[1]), coalesce(at, ats[1]), coalesce(lane, lanes[1]),
        coalesce(rank, ranks[1]), coalesce(created, createds[1]), coalesce(detail, details[1]), payload, 1, '', ''
    FROM (
        SELECT unnest(ids), unnest(states), unnest(ats), unnest(lanes), unnest(ranks), unnest(createds),
            unnest(details), unnest(payloads)
    ) AS a (id, state, at, lane, rank, created, detail, payload);
    INSERT INTO ns.deltas SELECT unnest(delta_states), unnest(delta_lanes), unnest(deltas);
END $$;

CREATE FUNCTION ns.create_records(keys text[], versions bigint[], "values" bytea[], dues bigint[]) RETURNS void
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    created bigint;
BEGIN
    INSERT INTO ns.records (key, version, value, due)
    SELECT unnest(keys), unnest(versions), unnest("values"), unnest(array_replace(dues, -1::bigint, NULL))
    ON CONFLICT DO NOTHING;
    GET DIAGNOSTICS created = ROW_COUNT;
    IF created <> cardinality(keys) THEN
        RAISE SQLSTATE 'FL002';
    END IF;
END $$;

CREATE FUNCTION ns.apply(
    lease_key text, lock_keys text[], expect_keys text[], expect_versions bigint[],
    put_keys text[], put_versions bigint[], put_values bytea[], put_dues bigint[],
    new_keys text[], new_versions bigint[], new_values bytea[], new_dues bigint[], delete_keys text[],
    step_keys text[], steps bigint[], step_lows bigint[], step_highs bigint[],
    lock_ids bytea[], lock_versions integer[], remove_ids bytea[],
    move_ids bytea[], move_versions integer[], move_states integer[], move_ats bigint[], move_leases text[],
    move_lanes text[], move_ranks bigint[], move_details bytea[], move_results bytea[],
    rewrite_ids bytea[], rewrite_payloads bytea[],
    ids bytea[], states integer[], ats bigint[], lanes text[], ranks bigint[], createds bigint[],
    add_details bytea[], payloads bytea[], delta_states integer[], delta_lanes text[], deltas bigint[]
) RETURNS text LANGUAGE plpgsql BY_INDEX AS $$
DECLARE
    matched bigint;
BEGIN
    IF lock_keys <> '{}' THEN
        -- An absent record is locked by a stand-in of version 0, which never outlives the transaction.
        INSERT INTO ns.records (key, version, value) SELECT unnest(lock_keys), 0, ''
        ON CONFLICT (key) DO UPDATE SET version = 0 WHERE false;
    END IF;
    IF lease_key <> '' AND NOT EXISTS (SELECT FROM ns.records WHERE key = lease_key AND version <> 0) THEN
        RAISE SQLSTATE 'FL001';
    END IF;
    IF lock_keys <> '{}' THEN
        IF EXISTS (
            SELECT FROM unnest(expect_keys, expect_versions) AS e (key, version)
            WHERE e.version <> (SELECT r.version FROM ns.records r WHERE r.key = e.key)
        ) THEN
            RAISE SQLSTATE 'FL002';
        END IF;
        UPDATE ns.records r SET version = p.version, value = p.value, due = nullif(p.due, -1)
        FROM unnest(put_keys, put_versions, put_values, put_dues) AS p (key, version, value, due)
        WHERE r.key = p.key;
        WITH stepped AS (
            UPDATE ns.records r SET number = r.number + s.step, version = greatest(r.version, 1)
            FROM unnest(step_keys, steps, step_lows, step_highs) AS s (key, step, low, high)
            WHERE r.key = s.key AND r.number + s.step BETWEEN s.low AND s.high RETURNING 1
        ) SELECT count(*) INTO matched FROM stepped;
        IF matched <> cardinality(step_keys) THEN
            RAISE SQLSTATE 'FL002';
        END IF;
        DELETE FROM ns.records WHERE key = ANY (delete_keys);
        DELETE FROM ns.records WHERE key = ANY (lock_keys) AND version = 0;
    END IF;

    IF new_keys <> '{}' THEN
        PERFORM ns.create_records(new_keys, new_versions, new_values, new_dues);
    END IF;
    IF lock_ids <> '{}' THEN
        PERFORM FROM unnest(lock_ids, lock_versions) AS l (id, version)
        JOIN ns.jobs j ON j.id = l.id AND j.version = l.version FOR UPDATE OF j;
        GET DIAGNOSTICS matched = ROW_COUNT;
        IF matched <> cardinality(lock_ids) THEN
            RAISE SQLSTATE 'FL002';
        END IF;
        DELETE FROM ns.jobs WHERE id = ANY (remove_ids);
    END IF;
    IF move_ids <> '{}' THEN
        UPDATE ns.jobs j SET version = j.version + 1, state = coalesce(m.state, move_states[1]),
            at = coalesce(m.at, move_ats[1]), lease = coalesce(m.lease, move_leases[1]),
            lane = coalesce(m.lane, move_lanes[1]), rank = coalesce(m.rank, move_ranks[1]),
            details = m.details, result = coalesce(m.result, move_results[1])
        FROM (
            SELECT unnest(move_ids), unnest(move_versions), unnest(move_states), unnest(move_ats),
                unnest(move_leases), unnest(move_lanes), unnest(move_ranks), unnest(move_details),
                unnest(move_results)
        ) AS m (id, version, state, at, lease, lane, rank, details, result)
        WHERE j.id = m.id AND j.version = coalesce(m.version, move_versions[1]);
        GET DIAGNOSTICS matched = ROW_COUNT;
        IF matched <> cardinality(move_ids) THEN
            RAISE SQLSTATE 'FL002';
        END IF;
    END IF;
    IF rewrite_ids <> '{}' THEN
        UPDATE ns.jobs j SET payload = r.payload FROM unnest(rewrite_ids, rewrite_payloads) AS r (id, payload)
        WHERE j.id = r.id;
    END IF;
    PERFORM ns.add_jobs(
        ids, states, ats, lanes, ranks, createds, add_details, payloads, delta_states, delta_lanes, deltas
    );
    RETURN 'applied';
EXCEPTION
    WHEN SQLSTATE 'FL001' THEN RETURN 'fenced';
    WHEN SQLSTATE 'FL002' OR unique_violation THEN RETURN 'conflict';
END $$;

-- Returns the jobs in no order, then a row of version 0 for each lane's next head.
-- A fenced take returns one row that has no lane.
CREATE FUNCTION ns.take(
    lease_key text, sequence bigint, lanes text[], wants integer[], floors bigint[], afters bytea[], room bigint
) RETURNS TABLE (lane text, rank bigint, id bytea, version integer, created bigint, details bytea, payload bytea)
LANGUAGE plpgsql BY_INDEX AS $$
#variable_conflict use_column
DECLARE
    places tid[];
BEGIN
    UPDATE ns.records SET number = sequence WHERE key = lease_key AND number < sequence;
    IF FOUND THEN
        WITH picked AS (
            SELECT * FROM (
                SELECT w.line, head.ctid, sum(head.size) OVER (ROWS UNBOUNDED PRECEDING) - head.size AS size_before
                FROM unnest(lanes, wants, floors, afters) WITH ORDINALITY AS w (lane, want, floor, after, line), LATERAL (
                    SELECT j.ctid, octet_length(j.payload) AS size FROM ns.jobs j
                    WHERE j.state = 1 AND j.lane = w.lane AND (j.rank, j.id) > (w.floor, w.after) AND j.rank >= 0
                    ORDER BY j.rank, j.id LIMIT w.want FOR UPDATE SKIP LOCKED
                ) head
            ) sized WHERE size_before <= room
        ), counted AS (
            INSERT INTO ns.deltas SELECT side.state, lanes[p.line], side.sign * p.jobs
            FROM (SELECT line, count(*) AS jobs FROM picked GROUP BY line) p,
                (VALUES (1, -1), (2, 1)) AS side (state, sign)
        ) SELECT array_agg(ctid) INTO places FROM picked;
        -- A statement of its own sees every row that was locked, and one scan is cheaper than a join.
        RETURN QUERY UPDATE ns.jobs SET state = 2, at = sequence, lease = lease_key, version = version + 1
        WHERE ctid = ANY (places) RETURNING lane, rank, id, version, created, details, payload;
    ELSIF EXISTS (SELECT FROM ns.records WHERE key = lease_key) THEN
        RETURN QUERY SELECT j.lane, j.rank, j.id, j.version, j.created, j.details, j.payload
        FROM unnest(lanes) AS w (lane) JOIN ns.jobs j
            ON j.state = 2 AND j.lane = w.lane AND j.rank >= 0 AND j.lease = lease_key AND j.at = sequence;
    ELSE
        RETURN NEXT;
        RETURN;
    END IF;
    RETURN QUERY SELECT w.lane, head.rank, NULL::bytea, 0, NULL::bigint, NULL::bytea, NULL::bytea
    FROM unnest(lanes, floors, afters) AS w (lane, floor, after), LATERAL (
        SELECT j.rank FROM ns.jobs j
        WHERE j.state = 1 AND j.lane = w.lane AND (j.rank, j.id) > (w.floor, w.after) AND j.rank >= 0
        ORDER BY j.rank LIMIT 1
    ) head;
END $$;

-- Returns each lane that got jobs with their lowest rank, then a row with no lane: the next due time.
CREATE FUNCTION ns.promote(most integer) RETURNS TABLE (lane text, rank bigint) LANGUAGE plpgsql BY_INDEX AS $$
#variable_conflict use_column
DECLARE
    until bigint := ns.now();
BEGIN
    RETURN QUERY WITH promoted AS (
        UPDATE ns.jobs SET state = 1, version = version + 1 WHERE ctid = ANY (
            ARRAY(SELECT ctid FROM ns.jobs WHERE state = 0 AND at <= until
                ORDER BY at LIMIT most FOR UPDATE SKIP LOCKED)
            || ARRAY(SELECT ctid FROM ns.jobs WHERE state = 0 AND at <= until
                ORDER BY at DESC LIMIT most FOR UPDATE SKIP LOCKED)
        ) RETURNING lane, rank
    ), lanes AS (
        SELECT lane, min(rank) AS rank, count(*) AS jobs FROM promoted GROUP BY lane
    ), counted AS (
        INSERT INTO ns.deltas SELECT side.state, lane, side.sign * jobs
        FROM lanes, (VALUES (0, -1), (1, 1)) AS side (state, sign)
    ) SELECT lane, rank FROM lanes;
    RETURN QUERY SELECT NULL::text, (SELECT at FROM ns.jobs WHERE state = 0 ORDER BY at LIMIT 1);
END $$;

CREATE FUNCTION ns.total_of(lane text) RETURNS text LANGUAGE sql IMMUTABLE
AS $$ SELECT '/' || split_part(lane, '/', 2) || '/' || split_part(lane, '/', 5) || '/' $$;

CREATE FUNCTION ns.tidy() RETURNS void LANGUAGE plpgsql SET jit = off AS $$
DECLARE
    emptied tid[];
BEGIN
    IF pg_try_advisory_xact_lock('ns.deltas'::regclass::oid::bigint) THEN
        WITH folded AS (DELETE FROM ns.deltas RETURNING *), totalled AS (
            INSERT INTO ns.totals AS t SELECT state, ns.total_of(lane), sum(jobs) FROM folded GROUP BY 1, 2
            HAVING sum(jobs) <> 0 ON CONFLICT (state, lane) DO UPDATE SET jobs = t.jobs + excluded.jobs
        ), counted AS (
            INSERT INTO ns.counts AS c SELECT state, lane, sum(jobs) FROM folded GROUP BY 1, 2 HAVING sum(jobs) <> 0
            ON CONFLICT (state, lane) DO UPDATE SET jobs = c.jobs + excluded.jobs RETURNING c.ctid, c.jobs
        ) SELECT array_agg(ctid) INTO emptied FROM counted WHERE jobs = 0;
        DELETE FROM ns.counts WHERE ctid = ANY (emptied);
    END IF;
END $$;
