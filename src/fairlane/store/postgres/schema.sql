-- Format 1. `ns.` stands for the namespace's schema. States: 0 scheduled, 1 ready, 2 running.

CREATE TABLE ns.format (version integer NOT NULL);

CREATE TABLE ns.jobs (
    at bigint NOT NULL,
    rank bigint NOT NULL,
    created bigint NOT NULL,
    version integer NOT NULL,
    state integer NOT NULL,
    id bytea PRIMARY KEY WITH (fillfactor = 30), -- room for the two versions that each job is yet to get
    lane text COLLATE "C" NOT NULL,
    lease text COLLATE "C" NOT NULL,
    details bytea NOT NULL,
    payload bytea NOT NULL,
    result bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);

-- The default, pglz, takes most of the time of writing a long text.
DO $$ BEGIN
    ALTER TABLE ns.jobs ALTER payload SET COMPRESSION lz4, ALTER result SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL; -- a server that was built without it
END $$;

-- The condition holds for every row. A query must repeat it to use this index, which keeps the planner
-- from walking the whole of it to find an id, as it would when the statistics say the table is empty.
CREATE INDEX jobs_by_lane ON ns.jobs (state, lane, rank, id) WITH (deduplicate_items = off) WHERE rank >= 0;
CREATE INDEX jobs_by_due ON ns.jobs (at) WHERE state = 0;

-- Writers append to `deltas`, so that they share no row. `tidy` folds those into `counts` and `totals`.
CREATE TABLE ns.deltas (state integer NOT NULL, lane text COLLATE "C" NOT NULL, jobs bigint NOT NULL);
CREATE TABLE ns.counts (LIKE ns.deltas, PRIMARY KEY (state, lane)) WITH (fillfactor = 70);
CREATE INDEX counts_by_part ON ns.counts (split_part(lane, '/', 4));
CREATE TABLE ns.totals (LIKE ns.deltas, PRIMARY KEY (state, lane)) WITH (fillfactor = 70);

CREATE TABLE ns.records (
    version bigint NOT NULL,
    number bigint NOT NULL DEFAULT 0,
    due bigint,
    key text COLLATE "C" PRIMARY KEY,
    value bytea NOT NULL
) WITH (fillfactor = 70, autovacuum_vacuum_scale_factor = 0.02, vacuum_truncate = false);
CREATE INDEX records_by_due ON ns.records (split_part(key, '/', 1), due) WHERE due IS NOT NULL;
