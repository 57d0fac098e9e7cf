-- Format 2. It only adds, so a worker of format 1 that is running meanwhile goes on safely.

-- Whether the handler of a running job has begun. Format 1 did not say, so it may have.
ALTER TABLE millpond_jobs ADD COLUMN started INTEGER NOT NULL DEFAULT 1;
-- Leases lost since its last ordinary failure. `alone` now marks a suspect.
ALTER TABLE millpond_jobs ADD COLUMN crashes INTEGER NOT NULL DEFAULT 0;
ALTER TABLE millpond_jobs ADD COLUMN slot_at INTEGER;

CREATE TABLE millpond_paused_kinds (kind TEXT PRIMARY KEY);

CREATE TABLE millpond_schedules (
    name TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    expression TEXT NOT NULL,
    zone TEXT NOT NULL,
    handled_until INTEGER NOT NULL,
    seen_at INTEGER NOT NULL,
    last_slot INTEGER,
    last_job INTEGER
);

-- The last batch of spilled jobs that each worker has stored.
CREATE TABLE millpond_receipts (
    sender INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL,
    stored_at INTEGER NOT NULL
);

-- SQLite would make this row at the first insert, which is too late to choose the first id.
INSERT INTO sqlite_sequence (name, seq) SELECT 'millpond_jobs', 0
WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'millpond_jobs');
