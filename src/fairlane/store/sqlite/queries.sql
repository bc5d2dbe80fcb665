-- States: 0 scheduled, 1 ready, 2 running. `(ROWS)` is filled in by rows.py.
-- An app that shares the file may run ANALYZE while the queue is empty, so no plan may depend on statistics.
-- Hence named indexes, CROSS JOIN, and upserts in place of UPDATE with FROM or IN. OR FAIL saves a journal
-- for the statement, which the rollback of the whole change makes needless.

-- name: has_schema
SELECT 1 FROM sqlite_master WHERE name = 'ns_format';
-- name: create_format
CREATE TABLE IF NOT EXISTS "ns_format" (version INTEGER NOT NULL);
-- name: take_write_lock
UPDATE "ns_format" SET version = version WHERE 0;
-- name: format
SELECT version FROM "ns_format";
-- name: set_format
INSERT INTO "ns_format" VALUES (?);

-- name: add
INSERT OR FAIL INTO "ns_jobs" SELECT state, at, '', 1, id, lane, rank, created, details, payload, x'' FROM (ROWS)
WHERE true ON CONFLICT DO NOTHING;
-- name: move
INSERT OR FAIL INTO "ns_jobs"
SELECT state, at, lease, version, id, lane, rank, 0, details, NULL, result FROM (ROWS) WHERE true
ON CONFLICT (id) DO UPDATE SET state = excluded.state, at = excluded.at, lease = excluded.lease,
    version = excluded.version, lane = excluded.lane, rank = excluded.rank, details = excluded.details,
    result = excluded.result
WHERE version = excluded.version - 1;
-- name: last_row
SELECT rowid FROM "ns_jobs" NOT INDEXED ORDER BY rowid DESC LIMIT 1;
-- name: set_payload
UPDATE "ns_jobs" SET payload = ? WHERE id = ?;
-- name: add_payload
INSERT INTO "ns_payloads" VALUES (?, ?);
-- name: has_payloads
SELECT 1 FROM "ns_payloads" LIMIT 1;
-- name: drop_payload
DELETE FROM "ns_payloads" WHERE id = ?;

-- name: remove
DELETE FROM "ns_jobs" WHERE id = ? AND version = ?;
-- name: has_version
SELECT 1 FROM "ns_jobs" WHERE id = ? AND version = ?;
-- name: get
SELECT state, at, lease, version, id, lane, rank, created, details,
    iif(?2, coalesce(payload, (SELECT payload FROM "ns_payloads" WHERE id = job.id), x''), x''), iif(?3, result, x'')
FROM "ns_jobs" AS job WHERE id = ?1;

-- name: ready
SELECT at, version, id, rank, created, details, coalesce(payload, (SELECT payload FROM "ns_payloads" WHERE id = job.id), x'')
FROM "ns_jobs" AS job INDEXED BY "ns_jobs_by_lane" WHERE state = 1 AND lane = ? ORDER BY rank, id LIMIT ?;
-- name: start
UPDATE OR FAIL "ns_jobs" INDEXED BY "ns_jobs_by_lane" SET state = 2, lease = ?, at = ?, version = version + 1
WHERE state = 1 AND lane = ? AND (rank, id) <= (?, ?);
-- name: started
SELECT state, at, lease, version, id, lane, rank, created, details,
    coalesce(payload, (SELECT payload FROM "ns_payloads" WHERE id = job.id), x'')
FROM "ns_jobs" AS job INDEXED BY "ns_jobs_by_lane"
WHERE state = 2 AND lane = ? AND lease = ? AND at = ? ORDER BY rank, id;

-- name: next_due
SELECT min(at) FROM "ns_jobs" INDEXED BY "ns_jobs_by_due" WHERE state = 0;
-- name: promote
INSERT OR FAIL INTO "ns_jobs" SELECT 0, 0, '', 0, id, '', 0, 0, x'', NULL, x'' FROM (
    SELECT * FROM (
        SELECT id FROM "ns_jobs" INDEXED BY "ns_jobs_by_due" WHERE state = 0 AND at <= ?1 ORDER BY at LIMIT ?2
    ) UNION ALL SELECT * FROM (
        SELECT id FROM "ns_jobs" INDEXED BY "ns_jobs_by_due" WHERE state = 0 AND at <= ?1 ORDER BY at DESC LIMIT ?2
    )
) WHERE true ON CONFLICT (id) DO UPDATE SET state = 1, version = version + 1 WHERE state = 0 RETURNING lane, rank;

-- name: scan
WITH RECURSIVE heads (lane) AS (
    SELECT ?2
    UNION ALL
    SELECT (
        SELECT lane FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane" WHERE state = ?1 AND lane > heads.lane ORDER BY lane LIMIT 1
    ) FROM heads WHERE lane IS NOT NULL LIMIT ?3 OFFSET 1
) SELECT lane, (
    SELECT rank FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane" WHERE state = ?1 AND lane = heads.lane ORDER BY rank LIMIT 1
) FROM heads WHERE lane IS NOT NULL;

-- name: search
SELECT lane FROM "ns_counts" WHERE state = ? AND lane > ? AND instr(lane, ?) ORDER BY lane LIMIT ?;

-- name: find
SELECT state, at, lease, version, id, lane, rank, created, details FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane"
WHERE state = ? AND lane = ? AND (rank, id) > (?, ?) ORDER BY rank, id LIMIT ?;

-- name: count
INSERT INTO "ns_counts" SELECT part, state, lane, jobs FROM (ROWS) WHERE true
ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs;
-- name: drop_empty_count
DELETE FROM "ns_counts" WHERE part = ? AND state = ? AND lane = ? AND jobs = 0;

-- name: total
INSERT INTO "ns_totals" SELECT state, key, jobs FROM (ROWS) WHERE true
ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs;

-- name: totals
SELECT state, key, jobs FROM "ns_totals";

-- name: counts_of_parts
SELECT state, substr(lane, 1, instr(lane || 'k=', '/k=')), sum(jobs)
FROM json_each(?) AS wanted CROSS JOIN "ns_counts" ON part = wanted.value GROUP BY 1, 2;

-- name: read
SELECT r.key, r.version, r.value, r.due, r.number
FROM json_each(?) AS wanted CROSS JOIN "ns_records" AS r INDEXED BY "ns_records_by_key" ON r.key = wanted.value;
-- name: record_state
SELECT version, number FROM "ns_records" WHERE key = ?;
-- name: put
INSERT INTO "ns_records" (key, version, value, due) SELECT key, version, value, due FROM (ROWS) WHERE true
ON CONFLICT DO UPDATE SET version = excluded.version, value = excluded.value, due = excluded.due;
-- name: create
INSERT OR FAIL INTO "ns_records" (key, version, value, due) SELECT key, version, value, due FROM (ROWS)
WHERE true ON CONFLICT DO NOTHING;

-- name: delete
DELETE FROM "ns_records" WHERE key = ?;
-- name: increment
INSERT INTO "ns_records" (key, version, value, number) VALUES (?, 1, x'', ?)
ON CONFLICT DO UPDATE SET number = number + excluded.number RETURNING number;
-- name: set_sequence
UPDATE "ns_records" SET number = ? WHERE key = ?;
-- name: list_records
SELECT key, version, value, due, number FROM "ns_records" WHERE key > ? AND key < ? ORDER BY key LIMIT ?;
-- name: due_records
SELECT key, version, value, due, number FROM "ns_records" INDEXED BY "ns_records_by_due"
WHERE substr(key, 1, instr(key, '/') - 1) = ? AND due <= ? ORDER BY due LIMIT ?;

-- name: listeners
SELECT port, token FROM "ns_listeners" WHERE topic = ? AND expires > ?;
-- name: listen
INSERT OR REPLACE INTO "ns_listeners" VALUES (?, ?, ?, ?);
-- name: unlisten
DELETE FROM "ns_listeners" WHERE token = ? OR expires < ?;
