-- Format 1. `ns_` stands for the namespace's prefix. Its format's table is made first, in queries.sql.

CREATE TABLE "ns_jobs" (
    state INTEGER NOT NULL,
    at INTEGER NOT NULL,
    lease TEXT NOT NULL,
    version INTEGER NOT NULL,
    id BLOB NOT NULL UNIQUE,
    lane TEXT NOT NULL,
    rank INTEGER NOT NULL,
    created INTEGER NOT NULL,
    details BLOB NOT NULL,
    payload BLOB, -- NULL if it is long, and so is in the next table
    result BLOB NOT NULL DEFAULT x''
);
CREATE INDEX "ns_jobs_by_lane" ON "ns_jobs" (state, lane, rank, id);
CREATE INDEX "ns_jobs_by_due" ON "ns_jobs" (at) WHERE state = 0;

CREATE TABLE "ns_payloads" (id BLOB NOT NULL UNIQUE, payload BLOB NOT NULL);

-- SQLite has one writer at a time, so counts are kept in place.
CREATE TABLE "ns_counts" (
    part TEXT NOT NULL,
    state INTEGER NOT NULL,
    lane TEXT NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (part, state, lane)
) WITHOUT ROWID;

CREATE TABLE "ns_totals" (
    state INTEGER NOT NULL,
    key TEXT NOT NULL,
    jobs INTEGER NOT NULL,
    PRIMARY KEY (state, key)
) WITHOUT ROWID;

CREATE TABLE "ns_records" (
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    due INTEGER,
    number INTEGER NOT NULL DEFAULT 0,
    value BLOB NOT NULL
);
CREATE UNIQUE INDEX "ns_records_by_key" ON "ns_records" (key);
CREATE INDEX "ns_records_by_due" ON "ns_records" (substr(key, 1, instr(key, '/') - 1), due)
    WHERE due IS NOT NULL;

-- Loopback UDP ports that want hints.
CREATE TABLE "ns_listeners" (
    topic TEXT NOT NULL,
    port INTEGER NOT NULL,
    token BLOB NOT NULL,
    expires INTEGER NOT NULL,
    PRIMARY KEY (topic, port)
) WITHOUT ROWID;
