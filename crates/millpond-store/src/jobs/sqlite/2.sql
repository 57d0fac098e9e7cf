-- Format 2. It takes nothing away, so a worker of format 1 that is running meanwhile goes on safely.

-- 0 while a running job's handler has not begun. It is 1 before each claim, because a claim of format 1
-- does not set it, and its handler may have.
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

-- Ids now keep up with the microseconds since 2025, so a restored backup gives out none again.
DROP TRIGGER millpond_enqueue_insert;
CREATE TRIGGER millpond_enqueue_insert INSTEAD OF INSERT ON millpond_enqueue
BEGIN
    SELECT CASE
        WHEN typeof(NEW.kind) != 'text' OR length(CAST(NEW.kind AS BLOB)) NOT BETWEEN 1 AND 128
            THEN RAISE(ABORT, 'a job''s kind must be text of 1 to 128 bytes')
        WHEN length(CAST(NEW.payload AS BLOB)) > 1048576
            THEN RAISE(ABORT, 'a job''s payload has at most 1048576 bytes')
        WHEN NEW.payload IS NULL OR NOT json_valid(CAST(NEW.payload AS TEXT))
            THEN RAISE(ABORT, 'a job''s payload must be JSON')
        WHEN typeof(NEW.delay) NOT IN ('null', 'integer', 'real')
            THEN RAISE(ABORT, 'a job''s delay must be a number of seconds')
        WHEN typeof(NEW.priority) NOT IN ('null', 'integer')
            OR NEW.priority NOT BETWEEN -2147483648 AND 2147483647
            THEN RAISE(ABORT, 'a job''s priority must be a 32-bit integer')
        WHEN length(CAST(NEW.unique_key AS BLOB)) NOT BETWEEN 1 AND 512
            THEN RAISE(ABORT, 'a job''s unique key must have 1 to 512 bytes')
        WHEN length(CAST(NEW.trace AS BLOB)) NOT BETWEEN 1 AND 1024
            THEN RAISE(ABORT, 'a job''s trace context must have 1 to 1024 bytes')
    END;
    INSERT INTO millpond_jobs
        (id, kind, state, priority, created_at, due_at, unique_key, trace, payload)
    SELECT CASE WHEN (now - 1735689600000) * 1000 > max(
            (SELECT seq FROM sqlite_sequence WHERE name = 'millpond_jobs'),
            coalesce((SELECT max(id) FROM millpond_jobs), 0))
        THEN (now - 1735689600000) * 1000 END,
        NEW.kind, CASE WHEN NEW.delay > 0 THEN 'scheduled' ELSE 'waiting' END,
        coalesce(NEW.priority, 0), now,
        now + CAST(1000 * min(max(coalesce(NEW.delay, 0), 0), 3153600000) AS INTEGER),
        CAST(NEW.unique_key AS TEXT), CAST(NEW.trace AS TEXT), CAST(NEW.payload AS TEXT)
    FROM (SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) AS now)
    WHERE NOT EXISTS (
        SELECT 1 FROM millpond_jobs
        WHERE kind = NEW.kind AND unique_key = CAST(NEW.unique_key AS TEXT) AND finished_at IS NULL
    );
END;
