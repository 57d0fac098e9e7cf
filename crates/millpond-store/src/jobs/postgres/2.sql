-- Format 2. It only adds, so a worker of format 1 that is running meanwhile goes on safely.

ALTER TABLE millpond.jobs
    ADD COLUMN slot_at timestamptz,
    -- Leases lost since its last ordinary failure. `alone` now marks a suspect.
    ADD COLUMN crashes integer NOT NULL DEFAULT 0,
    -- False while a running job's handler has not begun, and never otherwise: a claim of format 1
    -- does not set it, and its handler may have.
    ADD COLUMN started boolean NOT NULL DEFAULT true;

CREATE TABLE millpond.paused_kinds (kind text COLLATE "C" PRIMARY KEY);

CREATE TABLE millpond.schedules (
    name text COLLATE "C" PRIMARY KEY,
    kind text NOT NULL,
    expression text NOT NULL,
    zone text NOT NULL,
    handled_until timestamptz NOT NULL,
    seen_at timestamptz NOT NULL,
    last_slot timestamptz,
    last_job bigint
);

-- The last batch of spilled jobs that each worker has stored.
CREATE TABLE millpond.receipts (
    sender bigint PRIMARY KEY,
    batch bigint NOT NULL,
    stored_at timestamptz NOT NULL
);

-- Its value names the server process that last gave out ids. It is a sequence so that, like the ids,
-- it belongs to no caller's transaction.
CREATE SEQUENCE millpond.job_ids_server;

-- A promoted standby or a restored backup has forgotten the latest ids. So before a server gives out
-- its first, it skips to the microseconds since 2025, which no earlier server can have counted up to.
--
-- It runs as its owner, since callers may use the sequence and may not set it.
CREATE FUNCTION millpond._skip_old_ids() RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    server bigint := (extract(epoch FROM pg_postmaster_start_time()) * 1e6)::bigint
        + 'millpond.job_ids'::regclass::oid::bigint;
BEGIN
    IF pg_sequence_last_value('millpond.job_ids_server') = server THEN
        RETURN;
    END IF;
    -- Raising an error gives the lock up at once, however long the caller's transaction goes on.
    BEGIN
        PERFORM pg_advisory_xact_lock('millpond.job_ids'::regclass::oid::integer, 0);
        IF pg_sequence_last_value('millpond.job_ids_server') IS DISTINCT FROM server THEN
            -- The margin is for a clock that is behind, and for writers that take no lock.
            PERFORM setval('millpond.job_ids', greatest(
                pg_sequence_last_value('millpond.job_ids') + 10000000,
                (extract(epoch FROM clock_timestamp() - '2025-01-01 00:00+00') * 1e6)::bigint));
            PERFORM setval('millpond.job_ids_server', server);
        END IF;
        RAISE raise_exception;
    EXCEPTION WHEN raise_exception THEN
        RETURN;
    END;
END $$;

-- Makes this transaction's commit wait for the disk, whatever the database's default.
CREATE FUNCTION millpond._commit_durably() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = local;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION millpond.enqueue(
    kind text, payload text, delay interval DEFAULT NULL, priority integer DEFAULT NULL,
    unique_key text DEFAULT NULL, trace text DEFAULT NULL
) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    problem text := CASE
        WHEN coalesce(octet_length(kind), 0) NOT BETWEEN 1 AND 128
            THEN 'kind must have 1 to 128 bytes'
        WHEN payload IS NULL THEN 'payload must be JSON'
        WHEN octet_length(payload) > 1048576 THEN 'payload has at most 1048576 bytes'
        WHEN octet_length(unique_key) NOT BETWEEN 1 AND 512
            THEN 'unique key must have 1 to 512 bytes'
        WHEN octet_length(trace) NOT BETWEEN 1 AND 1024
            THEN 'trace context must have 1 to 1024 bytes'
    END;
BEGIN
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a job''s ' || problem;
    END IF;
    PERFORM millpond._skip_old_ids();
    NOTIFY millpond_jobs;
    RETURN millpond._insert_one(nextval('millpond.job_ids'), kind, payload::json::text,
        clock_timestamp(), least(greatest(delay, '0'), '100 years'), coalesce(priority, 0),
        unique_key, trace);
END $$;

-- Stores a batch, and gives its ids in order. `duplicates` are the places, from 1, of the jobs whose
-- key was taken. It fails rather than wait for a key that an open transaction holds, as other callers
-- share the batch. Durations are seconds from here on.
CREATE FUNCTION millpond._insert_2(
    kinds text[], payloads text[], delays float8[], priorities integer[], keys text[],
    traces text[], messages text[], are_dead boolean[], from_sender bigint, batch_number bigint,
    OUT ids bigint[], OUT duplicates bigint[]
) LANGUAGE plpgsql SET lock_timeout = '100ms' SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    at timestamptz := clock_timestamp();
    job record;
BEGIN
    ids := '{}';
    duplicates := '{}';
    PERFORM millpond._commit_durably(), millpond._skip_old_ids();
    IF from_sender IS NOT NULL THEN
        IF batch_number = 1 THEN
            DELETE FROM millpond.receipts WHERE stored_at < at - interval '30 days';
        END IF;
        INSERT INTO millpond.receipts AS r VALUES (from_sender, batch_number, at)
        ON CONFLICT (sender) DO UPDATE SET batch = batch_number, stored_at = at
            WHERE r.batch < batch_number;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    END IF;

    ids := ARRAY(SELECT nextval('millpond.job_ids') FROM generate_subscripts(kinds, 1));
    INSERT INTO millpond.jobs (id, kind, state, priority, created_at, due_at, finished_at, trace,
        payload, attempts, errors)
    SELECT id, kind, CASE WHEN dead THEN 'dead' WHEN delay > 0 THEN 'scheduled' ELSE 'waiting' END,
        priority, at, at + make_interval(secs => delay), CASE WHEN dead THEN at END, trace, payload,
        (message IS NOT NULL)::integer,
        CASE WHEN message IS NULL THEN '[]' ELSE millpond._with_error('[]', 1, at, message) END
    FROM unnest(ids, kinds, payloads, delays, priorities, keys, traces, messages, are_dead)
        AS j (id, kind, payload, delay, priority, key, trace, message, dead)
    WHERE key IS NULL;

    SET LOCAL lock_timeout = '20ms';
    -- In the order of their keys, so that two batches cannot wait for each other.
    FOR job IN
        SELECT * FROM unnest(ids, kinds, payloads, delays, priorities, keys, traces)
            WITH ORDINALITY AS j (id, kind, payload, delay, priority, key, trace, place)
        WHERE key IS NOT NULL ORDER BY kind COLLATE "C", key COLLATE "C", place
    LOOP
        ids[job.place] := millpond._insert_one(job.id, job.kind, job.payload, at,
            make_interval(secs => job.delay), job.priority, job.key, job.trace);
        IF ids[job.place] <> job.id THEN
            duplicates := duplicates || job.place;
        END IF;
    END LOOP;
    NOTIFY millpond_jobs;
END $$;

-- The places, from 1, of the keys that open transactions hold. An uncommitted row shows itself only
-- to an insert that runs into it, so this makes one for each key, and takes it back.
CREATE FUNCTION millpond._held_keys(kinds text[], keys text[], OUT held integer[])
LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
BEGIN
    held := '{}';
    FOR place IN 1 .. cardinality(keys) LOOP
        BEGIN
            PERFORM millpond._insert_one(
                -pg_backend_pid(), kinds[place], '0', now(), '0', 0, keys[place], NULL);
            RAISE raise_exception;
        EXCEPTION
            WHEN raise_exception THEN NULL;
            WHEN lock_not_available THEN held := held || place;
        END;
    END LOOP;
END $$;

-- Moves a schedule on from `from_time`, and enqueues the job of the slot `to_time` if there is one.
-- It is false, and does neither, if another worker was first or the job's key is taken.
CREATE FUNCTION millpond._advance(
    schedule text, from_time timestamptz, to_time timestamptz,
    job_kind text, job_payload text, job_delay float8, job_priority integer, job_key text,
    job_trace text
) RETURNS boolean LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    job bigint;
BEGIN
    PERFORM millpond._commit_durably();
    PERFORM FROM millpond.schedules WHERE name = schedule AND handled_until = from_time
    FOR UPDATE SKIP LOCKED;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    IF job_kind IS NOT NULL THEN
        PERFORM millpond._skip_old_ids();
        job := nextval('millpond.job_ids');
        IF job <> millpond._insert_one(job, job_kind, job_payload, clock_timestamp(),
            make_interval(secs => job_delay), job_priority, job_key, job_trace)
        THEN
            RETURN false;
        END IF;
        UPDATE millpond.jobs SET slot_at = to_time WHERE id = job;
        UPDATE millpond.schedules SET last_slot = to_time, last_job = job WHERE name = schedule;
        NOTIFY millpond_jobs;
    END IF;
    UPDATE millpond.schedules SET handled_until = to_time WHERE name = schedule;
    RETURN true;
EXCEPTION WHEN lock_not_available THEN
    RETURN false;
END $$;

-- It reads neither text, however they are stored.
CREATE FUNCTION millpond._size(payload text, trace text) RETURNS integer
LANGUAGE sql IMMUTABLE AS $$ SELECT octet_length(payload) + coalesce(octet_length(trace), 0) $$;

-- The next five functions are the parts of `_exchange_2`, and run under its settings.

-- Applies outcomes and renewals, and gives the places, from 1, of those whose lease was lost.
CREATE FUNCTION millpond._record(
    at timestamptz, until timestamptz, forgets boolean,
    held bigint[], tokens bigint[], starts boolean[], states text[], texts text[], pauses float8[],
    dones bigint[], totals bigint[]
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    applied bigint[];
BEGIN
    -- With `j.id = u.id`, or a test of the state, the planner could walk a whole index.
    WITH gone AS (
        DELETE FROM millpond.jobs j
        USING unnest(held, tokens, states) WITH ORDINALITY AS u (id, token, state, place)
        WHERE forgets AND u.state = 'succeeded'
            AND j.id = ANY (ARRAY[u.id]) AND j.token = u.token AND j.lease_until IS NOT NULL
        RETURNING u.place
    ), done AS (
        UPDATE millpond.jobs j SET
            state = u.state,
            started = j.started OR u.started OR u.state <> 'running',
            lease_until = CASE WHEN u.state = 'running' THEN until END,
            finished_at = CASE WHEN u.state IN ('succeeded', 'dead') THEN at END,
            due_at = coalesce(at + make_interval(secs => u.pause), j.due_at),
            attempts = j.attempts - (u.state = 'waiting')::integer,
            alone = j.alone AND u.state IN ('running', 'waiting'),
            crashes = CASE WHEN u.state IN ('scheduled', 'dead') THEN 0 ELSE j.crashes END,
            result = CASE WHEN u.state = 'succeeded' THEN u.text END,
            errors = CASE WHEN u.state IN ('scheduled', 'dead')
                THEN millpond._with_error(j.errors, j.attempts, at, u.text) ELSE j.errors END,
            progress_done = coalesce(u.done, j.progress_done),
            progress_total = coalesce(u.total, j.progress_total)
        FROM unnest(held, tokens, starts, states, texts, pauses, dones, totals)
            WITH ORDINALITY AS u (id, token, started, state, text, pause, done, total, place)
        WHERE NOT (forgets AND u.state = 'succeeded')
            AND j.id = ANY (ARRAY[u.id]) AND j.token = u.token AND j.lease_until IS NOT NULL
        RETURNING u.place
    ) SELECT ARRAY(TABLE gone UNION ALL TABLE done) INTO applied;
    IF 'waiting' = ANY (states) THEN
        NOTIFY millpond_jobs;
    END IF;
    IF cardinality(applied) = cardinality(held) THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(SELECT generate_subscripts(held, 1) EXCEPT SELECT unnest(applied));
END $$;

-- Rescues jobs whose leases have ended, and says what they have become.
CREATE FUNCTION millpond._rescue(
    at timestamptz, message text, batch integer, OUT ids bigint[], OUT states text[]
) LANGUAGE plpgsql AS $$
BEGIN
    WITH ended AS (
        SELECT id, CASE
            WHEN NOT started THEN 'waiting'
            WHEN attempts >= max_attempts THEN 'dead'
            WHEN crashes > 0 OR attempts + 1 = max_attempts THEN 'scheduled'
            ELSE 'waiting' END AS next
        FROM millpond.jobs WHERE state = 'running' AND lease_until < at
        LIMIT batch FOR UPDATE SKIP LOCKED
    ), rescued AS (
        UPDATE millpond.jobs j SET
            state = next,
            started = true,
            lease_until = NULL,
            attempts = attempts - (NOT started)::integer,
            crashes = greatest(crashes + started::integer, 1),
            alone = CASE WHEN started AND next <> 'dead' THEN next = 'scheduled' ELSE alone END,
            due_at = CASE WHEN next = 'scheduled'
                THEN at + make_interval(secs => 2 << least(crashes, 10)) ELSE due_at END,
            finished_at = CASE WHEN next = 'dead' THEN at END,
            errors = CASE WHEN started
                THEN millpond._with_error(errors, attempts, at, message) ELSE errors END
        FROM ended WHERE j.id = ANY (ARRAY[ended.id])
        RETURNING j.id, j.state
    ) SELECT array_agg(id), array_agg(state) INTO ids, states FROM rescued;
    IF ids IS NOT NULL THEN
        NOTIFY millpond_jobs;
    END IF;
END $$;

-- Deletes old finished jobs, and is true if there may be more.
CREATE FUNCTION millpond._prune(
    at timestamptz, kinds text[], keep_finished float8, keep_dead float8, batch integer
) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    pruned integer;
BEGIN
    DELETE FROM millpond.jobs WHERE id = ANY (ARRAY(
        SELECT old.id
        FROM unnest(kinds) AS k (name),
            (VALUES ('succeeded', keep_finished), ('cancelled', keep_finished), ('dead', keep_dead))
                AS s (name, age),
            LATERAL (
                SELECT id FROM millpond.jobs
                WHERE state = s.name AND kind = k.name
                    AND finished_at <= at - make_interval(secs => s.age)
                LIMIT batch FOR UPDATE SKIP LOCKED) AS old));
    GET DIAGNOSTICS pruned = ROW_COUNT;
    RETURN pruned >= batch;
END $$;

-- Locks the rows that a claim is to take. `bytes` is at least the size of their payloads and trace
-- contexts, and `is_full` says that it stopped at one of its limits.
CREATE FUNCTION millpond._choose(
    kinds text[], wanted integer, wanted_bytes bigint, takes_suspect boolean,
    OUT chosen tid[], OUT bytes bigint, OUT is_full boolean
) LANGUAGE plpgsql AS $$
BEGIN
    is_full := true;
    SELECT ARRAY[head.ctid], head.size INTO chosen, bytes FROM unnest(kinds) AS k (name), LATERAL (
        SELECT ctid, id, priority, due_at, millpond._size(payload, trace) AS size FROM millpond.jobs
        WHERE state = 'waiting' AND kind = k.name AND alone
        ORDER BY priority DESC, due_at, id LIMIT 1 FOR UPDATE SKIP LOCKED) AS head
    WHERE takes_suspect ORDER BY head.priority DESC, head.due_at, head.id LIMIT 1;
    IF FOUND THEN
        RETURN;
    END IF;
    chosen := '{}';
    bytes := 0;

    -- Of several kinds, it looks without locks to see how many of each are first, and locks just
    -- those. If other workers were ahead of it, the next statement makes up the rest.
    IF cardinality(kinds) > 1 THEN
        SELECT coalesce(array_agg(head.ctid), '{}'), coalesce(sum(head.size), 0) INTO chosen, bytes
        FROM (
            SELECT name, count(*) AS quota FROM (
                SELECT k.name FROM unnest(kinds) AS k (name), LATERAL (
                    SELECT id, priority, due_at FROM millpond.jobs
                    WHERE state = 'waiting' AND kind = k.name AND NOT alone
                    ORDER BY priority DESC, due_at, id LIMIT wanted) AS seen
                ORDER BY seen.priority DESC, seen.due_at, seen.id LIMIT wanted) AS best
            GROUP BY name) AS k, LATERAL (
                SELECT ctid, millpond._size(payload, trace) AS size FROM millpond.jobs
                WHERE state = 'waiting' AND kind = k.name AND NOT alone
                ORDER BY priority DESC, due_at, id LIMIT k.quota FOR UPDATE SKIP LOCKED) AS head;
    END IF;
    IF wanted > cardinality(chosen) THEN
        SELECT chosen || array_agg(place), bytes + coalesce(sum(size), 0) INTO chosen, bytes FROM (
            SELECT head.ctid AS place, head.size FROM unnest(kinds) AS k (name), LATERAL (
                SELECT ctid, id, priority, due_at, millpond._size(payload, trace) AS size
                FROM millpond.jobs
                WHERE state = 'waiting' AND kind = k.name AND NOT alone AND ctid <> ALL (chosen)
                ORDER BY priority DESC, due_at, id
                LIMIT wanted - cardinality(chosen) FOR UPDATE SKIP LOCKED) AS head
            ORDER BY head.priority DESC, head.due_at, head.id
            LIMIT wanted - cardinality(chosen)) AS rest;
    END IF;

    is_full := cardinality(chosen) = wanted OR bytes >= wanted_bytes;
    IF bytes > wanted_bytes THEN
        chosen := ARRAY(
            SELECT place FROM (
                SELECT ctid AS place, sum(millpond._size(payload, trace)) OVER (
                    ORDER BY priority DESC, due_at, id ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW
                ) AS bytes_before
                FROM millpond.jobs WHERE ctid = ANY (chosen)) AS sized
            WHERE coalesce(bytes_before, 0) < wanted_bytes);
    END IF;
END $$;

-- The running jobs in these rows, in the order in which they should start. A worker calls it too, and
-- must then check the tokens: a row that has changed since its claim is no longer in its place.
CREATE FUNCTION millpond._claimed(
    kinds text[], places tid[],
    OUT ids bigint[], OUT tokens bigint[], OUT kind_places integer[], OUT payloads text[],
    OUT traces text[], OUT slots timestamptz[], OUT priorities integer[], OUT numbers integer[],
    OUT crashed boolean[], OUT suspects boolean[]
) LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET jit = off SET enable_seqscan = off
AS $$
BEGIN
    SELECT array_agg(id), array_agg(token), array_agg(array_position(kinds, kind)),
        array_agg(payload), array_agg(trace), array_agg(slot_at), array_agg(priority),
        array_agg(attempts), array_agg(crashes > 0), array_agg(alone)
    INTO ids, tokens, kind_places, payloads, traces, slots, priorities, numbers, crashed, suspects
    FROM (
        SELECT * FROM millpond.jobs WHERE ctid = ANY (places) AND lease_until IS NOT NULL
        ORDER BY priority DESC, due_at, id) AS sorted;
END $$;

-- All that a worker has to say and to ask. Only `_record` waits for locks, so workers cannot deadlock.
--
-- The server sends an answer before it commits, so one that filled the socket of a frozen worker would
-- keep these rows locked. So unless the jobs are small enough for any socket's buffer, it gives only
-- their `ids`, `tokens` and `places`, for a call of `_claimed`.
--
-- Plans are kept for the session, and a queue grows from nothing to millions sooner than its
-- statistics follow. So every plan but the index scan is turned off.
CREATE FUNCTION millpond._exchange_2(
    kinds text[], limits bigint[], lease float8, forgets boolean,
    held bigint[], held_tokens bigint[], starts boolean[], states text[], texts text[],
    pauses float8[], dones bigint[], totals bigint[],
    keep_finished float8, keep_dead float8, rescue_message text, batch integer,
    wanted_kinds text[], wanted integer, wanted_bytes bigint, takes_suspect boolean,
    OUT lost bigint[], OUT rescued bigint[], OUT rescued_states text[], OUT more_chores boolean,
    OUT paused text[], OUT next_due float8, OUT more_jobs boolean, OUT places text,
    OUT ids bigint[], OUT tokens bigint[], OUT kind_places integer[], OUT payloads text[],
    OUT traces text[], OUT slots timestamptz[], OUT priorities integer[], OUT numbers integer[],
    OUT crashed boolean[], OUT suspects boolean[]
) LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off
AS $$
DECLARE
    at timestamptz := clock_timestamp();
    until timestamptz := at + make_interval(secs => lease);
    micros bigint := extract(epoch FROM at) * 1e6;
    first_due timestamptz;
    promoted integer := 0;
    choice record;
    taken_rows tid[];
    name text;
BEGIN
    PERFORM millpond._commit_durably();
    lost := '{}';
    IF cardinality(held) > 0 THEN
        lost := millpond._record(
            at, until, forgets, held, held_tokens, starts, states, texts, pauses, dones, totals);
    END IF;

    more_chores := false;
    IF rescue_message IS NOT NULL THEN
        SELECT * INTO rescued, rescued_states FROM millpond._rescue(at, rescue_message, batch);
        more_chores := coalesce(cardinality(rescued), 0) = batch;
    END IF;
    IF keep_finished IS NOT NULL THEN
        more_chores := millpond._prune(at, kinds, keep_finished, keep_dead, batch) OR more_chores;
    END IF;

    first_due := millpond._first_due();
    IF wanted > 0 AND first_due <= at THEN
        UPDATE millpond.jobs SET state = 'waiting' WHERE id = ANY (ARRAY(
            SELECT id FROM millpond.jobs WHERE state = 'scheduled' AND due_at <= at
            ORDER BY due_at LIMIT batch FOR UPDATE SKIP LOCKED));
        GET DIAGNOSTICS promoted = ROW_COUNT;
        first_due := millpond._first_due();
    END IF;
    next_due := extract(epoch FROM first_due - at);

    paused := ARRAY(SELECT kind FROM millpond.paused_kinds WHERE kind = ANY (kinds));
    FOREACH name IN ARRAY paused LOOP
        wanted_kinds := array_remove(wanted_kinds, name);
    END LOOP;
    more_jobs := promoted = batch;
    IF wanted = 0 OR more_jobs THEN
        RETURN;
    END IF;
    choice := millpond._choose(wanted_kinds, wanted, wanted_bytes, takes_suspect);
    more_jobs := choice.is_full;
    IF cardinality(choice.chosen) = 0 THEN
        RETURN;
    END IF;
    WITH taken AS (
        UPDATE millpond.jobs SET state = 'running', attempts = attempts + 1, started = false,
            token = greatest(token + 1, micros), lease_until = until,
            max_attempts = limits[array_position(kinds, kind)],
            progress_done = NULL, progress_total = NULL
        WHERE ctid = ANY (choice.chosen)
        RETURNING id, token, ctid AS place
    ) SELECT array_agg(id), array_agg(token), array_agg(place) INTO ids, tokens, taken_rows FROM taken;
    IF choice.bytes + 80 * cardinality(ids) > 40000 THEN
        places := taken_rows;
        RETURN;
    END IF;
    SELECT * INTO ids, tokens, kind_places, payloads, traces, slots, priorities, numbers, crashed, suspects
    FROM millpond._claimed(kinds, taken_rows);
END $$;

-- Whoever owns the jobs owns what is new here, and whoever could use them can use it. So a service
-- whose user did not make this migration needs no new grants.
DO $$
DECLARE
    jobs pg_class := (SELECT c FROM pg_class c WHERE oid = 'millpond.jobs'::regclass);
    tables text[] := '{millpond.paused_kinds, millpond.schedules, millpond.receipts}';
    functions text[] := '{millpond._skip_old_ids, millpond._commit_durably, millpond._insert_2,
        millpond._held_keys, millpond._advance, millpond._record, millpond._rescue, millpond._prune,
        millpond._size, millpond._choose, millpond._claimed, millpond._exchange_2}';
    name text;
    granted record;
BEGIN
    FOREACH name IN ARRAY tables || 'millpond.job_ids_server'::text LOOP
        EXECUTE format('ALTER TABLE %s OWNER TO %s', name, jobs.relowner::regrole);
    END LOOP;
    FOREACH name IN ARRAY functions LOOP
        EXECUTE format('ALTER FUNCTION %s OWNER TO %s', name, jobs.relowner::regrole);
    END LOOP;
    FOR granted IN
        SELECT privilege_type, CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
        FROM aclexplode(jobs.relacl)
    LOOP
        EXECUTE format('GRANT %s ON %s TO %s',
            granted.privilege_type, array_to_string(tables, ', '), granted.role);
        EXECUTE format('GRANT EXECUTE ON FUNCTION %s TO %s',
            array_to_string(functions, ', '), granted.role);
    END LOOP;
END $$;
