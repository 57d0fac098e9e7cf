-- Format 1 of the fleet's tables.

-- A fleet's state is its last revision. The key makes adding the next one a compare-and-swap.
CREATE TABLE millpond.fleet_revisions (
    fleet text NOT NULL,
    revision bigint NOT NULL,
    time timestamptz NOT NULL,
    action text NOT NULL,
    author text,
    reason text,
    changes jsonb NOT NULL,
    settings jsonb NOT NULL,
    budgets jsonb NOT NULL,
    rollout jsonb,
    PRIMARY KEY (fleet, revision)
);

-- A row is one process, so names may repeat.
CREATE TABLE millpond.fleet_instances (
    fleet text NOT NULL,
    id text NOT NULL,
    seen_at timestamptz NOT NULL,
    lease_until timestamptz NOT NULL,
    report text NOT NULL,
    trial text,
    PRIMARY KEY (fleet, id)
) WITH (fillfactor = 50);

-- Whoever changes a share holds the lock on its budget's row.
CREATE TABLE millpond.fleet_budgets (
    fleet text NOT NULL,
    name text NOT NULL,
    PRIMARY KEY (fleet, name)
) WITH (fillfactor = 10);

-- An instance uses at most `held` until `lease_until`, and then at most `floor` until `floor_until`.
CREATE TABLE millpond.fleet_shares (
    fleet text NOT NULL,
    name text NOT NULL,
    id text NOT NULL,
    instance text NOT NULL,
    turn bigint NOT NULL,
    configured integer NOT NULL,
    demand integer NOT NULL,
    held integer NOT NULL,
    floor integer NOT NULL,
    lease_until timestamptz NOT NULL,
    floor_until timestamptz NOT NULL,
    PRIMARY KEY (fleet, name, id),
    CHECK (0 <= floor AND floor <= held)
) WITH (fillfactor = 30);

-- Renews one share, and grants as much of `_wanted` as the others leave. `_holding` and
-- `_floor_held` are what the instance may be using, and stay reserved: the answer may be lost.
-- A call that a later `_turn` has overtaken changes nothing, and has no answer.
CREATE FUNCTION millpond._fleet_lease(
    _fleet text, _name text, _id text, _instance text, _turn bigint, _configured integer,
    _demand integer, _holding integer, _floor_held integer, _wanted integer, _floor_wanted integer,
    _lease double precision, _floor_lease double precision
) RETURNS TABLE (
    total integer, share integer, own_floor integer, floor_room integer, stranded integer,
    rank integer, demands integer[], is_wanted boolean
) LANGUAGE plpgsql AS $$
DECLARE
    _now timestamptz;
    _taken bigint;
    _floors bigint;
BEGIN
    -- A grant that a crash forgot would be made twice.
    IF current_setting('synchronous_commit') = 'off' THEN
        SET LOCAL synchronous_commit = local;
    END IF;
    -- An update, so that a stricter isolation level fails here and does not sum an old snapshot.
    INSERT INTO millpond.fleet_budgets VALUES (_fleet, _name)
        ON CONFLICT (fleet, name) DO UPDATE SET name = excluded.name;
    _now := clock_timestamp();
    DELETE FROM millpond.fleet_shares s
        WHERE s.fleet = _fleet AND s.name = _name AND s.floor_until < _now;

    SELECT least(min(s.configured) FILTER (WHERE live), _configured),
           coalesce(sum(CASE WHEN live THEN s.held ELSE s.floor END), 0),
           coalesce(sum(s.floor), 0),
           coalesce(sum(s.floor) FILTER (WHERE NOT live), 0),
           count(*) FILTER (WHERE live AND s.id < _id),
           coalesce(array_agg(greatest(s.demand, s.floor) ORDER BY s.id) FILTER (WHERE live), '{}'),
           coalesce(bool_or(s.demand > s.held) FILTER (WHERE live), false)
        INTO total, _taken, _floors, stranded, rank, demands, is_wanted
        FROM millpond.fleet_shares s, LATERAL (SELECT s.lease_until >= _now AS live) l
        WHERE s.fleet = _fleet AND s.name = _name AND s.id <> _id;
    total := coalesce((
        SELECT (r.budgets ->> _name)::integer FROM millpond.fleet_revisions r
        WHERE r.fleet = _fleet ORDER BY r.revision DESC LIMIT 1
    ), total);

    share := greatest(0, least(_wanted, total - _taken));
    floor_room := greatest(0, total / 4 - _floors);
    own_floor := least(_floor_wanted, floor_room, share);
    INSERT INTO millpond.fleet_shares AS s VALUES (
        _fleet, _name, _id, _instance, _turn, _configured, _demand,
        greatest(share, _holding), greatest(own_floor, _floor_held),
        _now + make_interval(secs => _lease), _now + make_interval(secs => _floor_lease)
    ) ON CONFLICT (fleet, name, id) DO UPDATE SET
        turn = excluded.turn, demand = excluded.demand, held = excluded.held,
        floor = excluded.floor, lease_until = excluded.lease_until,
        floor_until = excluded.floor_until
        WHERE s.turn < excluded.turn;
    IF FOUND THEN
        RETURN NEXT;
    END IF;
END
$$;
