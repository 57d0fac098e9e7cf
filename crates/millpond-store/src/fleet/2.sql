-- Format 2 of the fleet's tables. A heartbeat no longer reads other instances' rows: it fetches a
-- grant that a division has left in its own. `FleetStore`, in millpond-ops, has each function's contract.
--
-- Instances of format 1 that are running go on with `_fleet_lease`. That counts every row's `held`
-- under the lock on the budget's row, as a division does, so the budget holds across both.

-- The tables are locked in the order in which `_fleet_lease` uses them.
ALTER TABLE millpond.fleet_budgets
    ADD COLUMN round bigint NOT NULL DEFAULT 0,
    ADD COLUMN stored_round bigint NOT NULL DEFAULT 0,
    ADD COLUMN divided_at timestamptz NOT NULL DEFAULT 'epoch',
    ADD COLUMN summary text;

-- `joined_at` and `seen_at` are null in the rows of format 1.
ALTER TABLE millpond.fleet_shares
    ADD COLUMN granted integer NOT NULL DEFAULT 0,
    ADD COLUMN granted_floor integer NOT NULL DEFAULT 0,
    ADD COLUMN floor_part double precision NOT NULL DEFAULT 0.1,
    ADD COLUMN is_leaving boolean NOT NULL DEFAULT false,
    ADD COLUMN joined_at timestamptz,
    ADD COLUMN seen_at timestamptz;

ALTER TABLE millpond.fleet_revisions ADD COLUMN configured jsonb;

-- The arrays have an element for each budget. Those of the answer are null where it was overtaken.
CREATE FUNCTION millpond._fleet_renew(
    _fleet text, _id text, _instance text, _turn bigint, _lease double precision,
    _floor_lease double precision, _floor_part double precision, _is_leaving boolean,
    _names text[], _configured integer[], _demands integer[], _held integer[], _floors integer[],
    OUT last_revision bigint, OUT revised_at timestamptz, OUT shares integer[],
    OUT floors integer[], OUT since_divisions double precision[], OUT summaries text[]
) LANGUAGE plpgsql AS $$
DECLARE
    _now timestamptz;
    _share integer;
    _floor integer;
    _budget millpond.fleet_budgets;
BEGIN
    -- A lease that a crash forgot would be granted twice.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = local;
    END IF;
    shares := '{}';
    floors := '{}';
    since_divisions := '{}';
    summaries := '{}';
    FOR _n IN 1 .. cardinality(_names) LOOP
        -- A renewal that comes in good time frees and takes nothing, so it needs no lock on the budget.
        IF NOT EXISTS (
            SELECT FROM millpond.fleet_shares s
            WHERE s.fleet = _fleet AND s.name = _names[_n] AND s.id = _id
                AND s.lease_until > clock_timestamp() + make_interval(secs => _lease / 2)
        ) THEN
            INSERT INTO millpond.fleet_budgets VALUES (_fleet, _names[_n])
                ON CONFLICT (fleet, name) DO UPDATE SET name = excluded.name;
        END IF;
        _now := clock_timestamp();
        INSERT INTO millpond.fleet_shares AS s VALUES (
            _fleet, _names[_n], _id, _instance, _turn, _configured[_n], _demands[_n], _held[_n],
            _floors[_n], _now + make_interval(secs => _lease),
            _now + make_interval(secs => _floor_lease), 0, 0, _floor_part, _is_leaving, _now, _now
        ) ON CONFLICT (fleet, name, id) DO UPDATE SET
            turn = _turn, demand = excluded.demand, lease_until = excluded.lease_until,
            floor_until = excluded.floor_until, is_leaving = _is_leaving, seen_at = _now,
            (granted, granted_floor, held, floor) = (
                SELECT g.share, g.floor,
                    greatest(excluded.held, g.share), greatest(excluded.floor, g.floor)
                FROM (SELECT
                    CASE WHEN _is_leaving OR s.floor_until < _now THEN 0
                        WHEN s.lease_until < _now THEN s.granted_floor ELSE s.granted END AS share,
                    CASE WHEN _is_leaving OR s.floor_until < _now THEN 0
                        ELSE s.granted_floor END AS floor
                ) g
            )
            WHERE s.turn < _turn
            RETURNING s.granted, s.granted_floor INTO _share, _floor;
        SELECT * INTO _budget FROM millpond.fleet_budgets b
            WHERE b.fleet = _fleet AND b.name = _names[_n];
        shares[_n] := _share;
        floors[_n] := _floor;
        since_divisions[_n] := abs(extract(epoch FROM _now - _budget.divided_at));
        summaries[_n] := _budget.summary;
    END LOOP;
    SELECT r.revision, r.time INTO last_revision, revised_at FROM millpond.fleet_revisions r
        WHERE r.fleet = _fleet ORDER BY r.revision DESC LIMIT 1;
END
$$;

-- It gives no rows if it is too soon for another round.
CREATE FUNCTION millpond._fleet_begin_division(
    _fleet text, _name text, _gap double precision, _kept double precision
) RETURNS TABLE (
    new_round bigint, began timestamptz, set_live integer, id text, instance text,
    configured integer, floor_part double precision, demand integer, held integer, floor integer,
    granted integer, granted_floor integer, is_live boolean, is_leaving boolean,
    age double precision, silence double precision, lease double precision
) LANGUAGE plpgsql AS $$
DECLARE
    _round bigint;
    _now timestamptz := clock_timestamp();
    _set_live integer;
BEGIN
    -- Nobody acts on a division before a renewal has fetched it, and that commit flushes this one.
    SET LOCAL synchronous_commit = off;
    -- With `abs`, a clock that was set back does not stop the rounds.
    UPDATE millpond.fleet_budgets b SET round = b.round + 1, divided_at = _now
        WHERE b.fleet = _fleet AND b.name = _name
            AND abs(extract(epoch FROM _now - b.divided_at)) >= _gap
        RETURNING b.round INTO _round;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE millpond.fleet_shares s SET held = s.floor, granted = s.granted_floor
        WHERE s.fleet = _fleet AND s.name = _name AND s.lease_until < _now AND s.held > s.floor;
    DELETE FROM millpond.fleet_shares s
        WHERE s.fleet = _fleet AND s.name = _name AND (s.floor_until < _now
            OR s.floor = 0 AND s.lease_until < _now - make_interval(secs => _kept));
    SELECT (r.budgets ->> _name)::integer INTO _set_live FROM millpond.fleet_revisions r
        WHERE r.fleet = _fleet ORDER BY r.revision DESC LIMIT 1;
    RETURN QUERY SELECT
        _round, _now, _set_live, s.id, s.instance, s.configured, s.floor_part, s.demand, s.held,
        s.floor, s.granted, s.granted_floor, s.lease_until >= _now, s.is_leaving,
        date_part('epoch', _now - s.joined_at), date_part('epoch', _now - s.seen_at),
        date_part('epoch', s.lease_until - s.seen_at)
        FROM millpond.fleet_shares s WHERE s.fleet = _fleet AND s.name = _name;
END
$$;

CREATE FUNCTION millpond._fleet_finish_division(
    _fleet text, _name text, _round bigint, _limit integer, _floor_limit integer, _summary text,
    _ids text[], _shares integer[], _floors integer[]
) RETURNS void LANGUAGE plpgsql
-- A plan that was made for a few grants would be quadratic for many.
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    _shares_fit boolean;
    _floors_fit boolean;
BEGIN
    SET LOCAL synchronous_commit = off;
    UPDATE millpond.fleet_budgets b SET stored_round = _round, summary = _summary
        WHERE b.fleet = _fleet AND b.name = _name AND b.stored_round < _round AND _round <= b.round;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    -- This is a statement of its own, because the snapshot of the one above is older than its lock.
    SELECT sum(r.held) <= _limit, sum(r.floor) <= _floor_limit INTO _shares_fit, _floors_fit
        FROM (
            SELECT max(u.held) AS held, max(u.floor) AS floor FROM (
                SELECT s.id, s.held, s.floor FROM millpond.fleet_shares s
                    WHERE s.fleet = _fleet AND s.name = _name
                UNION ALL SELECT * FROM unnest(_ids, _shares, _floors)
            ) u GROUP BY u.id
        ) r;
    UPDATE millpond.fleet_shares s SET (granted, granted_floor, held, floor) = (
            SELECT a.share, least(a.floor, a.share),
                greatest(s.held, a.share), greatest(s.floor, least(a.floor, a.share))
            FROM (SELECT
                CASE WHEN _shares_fit THEN g.share ELSE least(g.share, s.held) END AS share,
                CASE WHEN _floors_fit THEN g.floor ELSE least(g.floor, s.floor) END AS floor
            ) a
        )
        FROM unnest(_ids, _shares, _floors) g (id, share, floor)
        WHERE s.fleet = _fleet AND s.name = _name AND s.id = g.id
            AND s.lease_until >= clock_timestamp() AND NOT s.is_leaving;
END
$$;

-- The live instance with the first id also deletes those that have been silent for long.
CREATE FUNCTION millpond._fleet_report(
    _fleet text, _id text, _lease double precision, _remembered double precision, _report text,
    _trial text, OUT neighbour text, OUT is_first boolean
) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO millpond.fleet_instances
        VALUES (_fleet, _id, now(), now() + make_interval(secs => _lease), _report, _trial)
        ON CONFLICT (fleet, id) DO UPDATE SET seen_at = excluded.seen_at,
            lease_until = excluded.lease_until, report = _report, trial = _trial;
    SELECT i.report INTO neighbour FROM millpond.fleet_instances i
        WHERE i.fleet = _fleet AND i.id < _id AND i.lease_until >= now() ORDER BY i.id DESC LIMIT 1;
    is_first := NOT FOUND;
    IF is_first THEN
        SELECT i.report INTO neighbour FROM millpond.fleet_instances i
            WHERE i.fleet = _fleet AND i.id > _id AND i.lease_until >= now()
            ORDER BY i.id DESC LIMIT 1;
        DELETE FROM millpond.fleet_instances i
            WHERE i.fleet = _fleet AND i.lease_until < now() - make_interval(secs => _remembered);
    END IF;
END
$$;
