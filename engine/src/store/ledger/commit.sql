-- Commits any number of revisions, and returns the position of each one that was applied.
-- Arrays are unnested in select lists, where Postgres does not first copy each into a table.
WITH held AS MATERIALIZED (
    SELECT CASE WHEN cardinality($1::uuid[]) > 0 THEN hold_epochs($1) END AS epochs,
        CASE WHEN $38::bool THEN set_config('wal_init_zero', 'off', true) END
),
-- only with: new
admitted AS (
    INSERT INTO operation (tenant_id, id, tool, subject, keeps_key, key_hash, guard_hash, call, plan, request_body)
    SELECT tenant_id, id, tool, subject, keeps_key, key_hash, guard_hash, call, plan, request_body
    FROM (
        SELECT unnest($2::uuid[]) AS tenant_id, unnest($3::uuid[]) AS id, unnest($4::bigint[]) AS epoch,
            unnest($14::text[]) AS tool, unnest($15::text[]) AS subject, unnest($17::bool[]) AS keeps_key,
            unnest($18::bytea[]) AS key_hash, unnest($19::bytea[]) AS guard_hash, unnest($20::bytea[]) AS call,
            unnest($21::bytea[]) AS plan, unnest($22::bytea[]) AS request_body
    ) asked
    -- A decision that relied on the configuration holds only if that has not moved since.
    WHERE epoch IS NULL OR epoch = (SELECT epochs FROM held)[array_position($1, tenant_id)]
    -- A taken key or guard is a conflict, and the row is left out.
    ON CONFLICT DO NOTHING
    RETURNING id
), first AS MATERIALIZED (
    SELECT * FROM (
        SELECT generate_series(1, cardinality($2)) AS position, unnest($2) AS tenant_id, unnest($3) AS id,
            unnest($5::int[]) AS revision, unnest($6::text[]) AS status, unnest($7::text[]) AS outcome,
            unnest($8::text[]) AS queue, unnest($9::float8[]) AS due_in_ms, unnest($10::bytea[]) AS progress,
            unnest($11::bytea[]) AS entries, unnest($12::text[]) AS record_id, unnest($13::text[]) AS audience,
            unnest($14) AS tool, unnest($15) AS subject, unnest($16::uuid[]) AS agent
    ) c
    -- A bare IN would become a join, which compares every pair.
    WHERE (id IN (SELECT id FROM admitted)) IS TRUE
), opened AS (
    INSERT INTO open_work (tenant_id, id, due_at, revision, status, outcome, queue, progress,
        tool, subject, agent, record_id, audience)
    SELECT tenant_id, id, clock_timestamp() + due_in_ms * interval '1 ms', revision, status, outcome, queue, progress,
        tool, subject, agent, record_id, audience::jsonb
    FROM first
),
-- only with: moves closes
later AS MATERIALIZED (
    -- Finding each row by itself leaves the planner no other way to reach it, however small it thinks the table is.
    SELECT *, (SELECT ctid FROM open_work w WHERE (w.tenant_id, w.id) = (c.tenant_id, c.id)) AS place
    FROM (
        SELECT generate_series(cardinality($2::uuid[]) + 1, cardinality($2) + cardinality($23::uuid[])) AS position,
            unnest($23) AS tenant_id, unnest($24::uuid[]) AS id, unnest($25::bigint[]) AS epoch,
            unnest($26::int[]) AS revision, unnest($27::text[]) AS status, unnest($28::text[]) AS outcome,
            unnest($29::text[]) AS queue, unnest($30::float8[]) AS due_in_ms, unnest($31::bytea[]) AS progress,
            unnest($32::bytea[]) AS entries, unnest($33::text[]) AS record_id, unnest($34::text[]) AS audience,
            unnest($35::timestamptz[]) AS needed_until
    ) c
    WHERE c.epoch IS NULL OR c.epoch = (SELECT epochs FROM held)[array_position($1, tenant_id)]
),
-- only with: moves
moved AS (
    UPDATE open_work w
    SET due_at = clock_timestamp() + c.due_in_ms * interval '1 ms', revision = c.revision,
        status = c.status, outcome = c.outcome, queue = c.queue, progress = c.progress,
        record_id = c.record_id, audience = c.audience::jsonb
    FROM later c
    WHERE c.needed_until IS NULL AND w.ctid = c.place AND w.revision = c.revision - 1
    RETURNING c.tenant_id, c.id, c.revision, c.entries, c.position
),
-- only with: closes
closing AS (
    DELETE FROM open_work w
    USING later c
    WHERE c.needed_until IS NOT NULL AND w.ctid = c.place AND w.revision = c.revision - 1
    RETURNING c.tenant_id, c.id, c.revision, c.entries, c.position, c.needed_until, c.status, c.outcome, c.progress,
        w.tool, w.subject, w.agent, c.record_id
), closed AS (
    INSERT INTO result (tenant_id, id, closed_at, needed_until, revision, status, outcome, progress,
        tool, subject, agent, record_id)
    SELECT tenant_id, id, now(), needed_until, revision, status, outcome, progress, tool, subject, agent, record_id
    FROM closing
),
-- always
applied (tenant_id, id, revision, entries, position) AS (
    SELECT NULL::uuid, NULL::uuid, 0, NULL::bytea, 0 WHERE false
-- only with: new
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM first
-- only with: moves
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM moved
-- only with: closes
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM closing
-- only with: plans
), replanned AS (
    -- The row is always there. An UPDATE would leave the planner a choice of ways to it.
    INSERT INTO operation (tenant_id, id, tool, subject, keeps_key, call, plan, request_body)
    SELECT tenant_id, id, '', '', false, '', plan, request_body
    FROM (
        SELECT generate_series(cardinality($2::uuid[]) + 1, cardinality($2) + cardinality($23::uuid[])) AS position,
            unnest($23) AS tenant_id, unnest($24::uuid[]) AS id, unnest($36::bytea[]) AS plan,
            unnest($37::bytea[]) AS request_body
    ) c
    WHERE plan IS NOT NULL AND (position IN (SELECT position FROM applied)) IS TRUE
    ON CONFLICT (tenant_id, id) DO UPDATE SET plan = excluded.plan, request_body = excluded.request_body
-- only with: entries
), noted AS (
    INSERT INTO event (tenant_id, operation_id, revision, entries)
    SELECT tenant_id, id, revision, entries FROM applied WHERE entries IS NOT NULL
-- always
)
-- Reading `held` first takes the epochs' locks before any row's.
SELECT array(SELECT position FROM applied) FROM held
