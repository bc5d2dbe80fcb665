-- States: 0 scheduled, 1 ready, 2 running. Plans name their index, so they never depend on statistics.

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
INSERT INTO "ns_jobs" VALUES (?, ?, '', 1, ?, ?, ?, ?, ?, ?, x'');
-- name: move
UPDATE "ns_jobs" SET state = ?, at = ?, lease = ?, version = version + 1, lane = ?, rank = ?, details = ?, result = ?
WHERE id = ? AND version = ?;
-- name: set_payload
UPDATE "ns_jobs" SET payload = ? WHERE id = ?;

-- name: remove
DELETE FROM "ns_jobs" WHERE id = ? AND version = ?;
-- name: has_version
SELECT 1 FROM "ns_jobs" WHERE id = ? AND version = ?;
-- name: get
SELECT state, at, lease, version, id, lane, rank, created, details,
    iif(?2, payload, x''), iif(?3, result, x'')
FROM "ns_jobs" WHERE id = ?1;

-- name: ready
SELECT rowid, at, version, id, rank, created, details, payload FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane"
WHERE state = 1 AND lane = ? ORDER BY rank, id LIMIT ?;
-- name: start
UPDATE "ns_jobs" SET state = 2, lease = ?, at = ?, version = version + 1
WHERE rowid IN (SELECT value FROM json_each(?));
-- name: started
SELECT state, at, lease, version, id, lane, rank, created, details, payload
FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane"
WHERE state = 2 AND lane = ? AND lease = ? AND at = ? ORDER BY rank, id;

-- name: next_due
SELECT min(at) FROM "ns_jobs" INDEXED BY "ns_jobs_by_due" WHERE state = 0;
-- name: promote
UPDATE "ns_jobs" SET state = 1, version = version + 1 WHERE rowid IN (
    SELECT * FROM (
        SELECT rowid FROM "ns_jobs" INDEXED BY "ns_jobs_by_due" WHERE state = 0 AND at <= ?1 ORDER BY at LIMIT ?2
    ) UNION ALL SELECT * FROM (
        SELECT rowid FROM "ns_jobs" INDEXED BY "ns_jobs_by_due" WHERE state = 0 AND at <= ?1 ORDER BY at DESC LIMIT ?2
    )
) RETURNING lane, rank;

-- name: scan
WITH RECURSIVE heads (lane, rank) AS (
    SELECT ?2, 0
    UNION ALL
    SELECT next.lane, next.rank FROM heads JOIN "ns_jobs" AS next ON next.rowid = (
        SELECT rowid FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane"
        WHERE state = ?1 AND lane > heads.lane ORDER BY lane, rank LIMIT 1
    ) LIMIT ?3 OFFSET 1
) SELECT * FROM heads;

-- name: search
SELECT lane FROM "ns_counts" WHERE state = ? AND lane > ? AND instr(lane, ?) ORDER BY lane LIMIT ?;

-- name: find
SELECT state, at, lease, version, id, lane, rank, created, details FROM "ns_jobs" INDEXED BY "ns_jobs_by_lane"
WHERE state = ? AND lane = ? AND (rank, id) > (?, ?) ORDER BY rank, id LIMIT ?;

-- name: count
INSERT INTO "ns_counts" VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs;
-- name: drop_empty_count
DELETE FROM "ns_counts" WHERE part = ? AND state = ? AND lane = ? AND jobs = 0;

-- name: total
INSERT INTO "ns_totals" VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET jobs = jobs + excluded.jobs;

-- name: totals
SELECT state, key, jobs FROM "ns_totals";

-- name: counts_of_parts
SELECT state, substr(lane, 1, instr(lane || 'k=', '/k=')), sum(jobs) FROM "ns_counts"
WHERE part IN (SELECT value FROM json_each(?)) GROUP BY 1, 2;

-- name: read
SELECT key, version, value, due, number FROM "ns_records" WHERE key IN (SELECT value FROM json_each(?));
-- name: record_state
SELECT version, number FROM "ns_records" WHERE key = ?;
-- name: put
INSERT INTO "ns_records" (key, version, value, due) VALUES (?, ?, ?, ?)
ON CONFLICT DO UPDATE SET version = excluded.version, value = excluded.value, due = excluded.due;
-- name: create
INSERT INTO "ns_records" (key, version, value, due) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING;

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
