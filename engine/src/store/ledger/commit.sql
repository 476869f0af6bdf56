-- Commits any number of revisions, and returns the position of each one that was applied.
-- Arrays are unnested in select lists, where Postgres does not first copy each into a table.
WITH held AS MATERIALIZED (
    SELECT hold_epochs($1::uuid[]) AS epochs
), admitted AS (
    INSERT INTO operation (tenant_id, id, keeps_key, tool, key_hash, guard_hash, call, plan, request_body, subject)
    SELECT tenant_id, id, keeps_key, tool, key_hash, guard_hash, call, plan, request_body, subject
    FROM (
        SELECT unnest($2::uuid[]) AS tenant_id, unnest($3::uuid[]) AS id, unnest($4::bigint[]) AS epoch,
            unnest($5::text[]) AS tool, unnest($6::text[]) AS subject, unnest($7::bool[]) AS keeps_key,
            unnest($8::bytea[]) AS key_hash, unnest($9::bytea[]) AS guard_hash, unnest($10::bytea[]) AS call,
            unnest($11::bytea[]) AS plan, unnest($12::bytea[]) AS request_body
    ) asked
    -- A decision that relied on the configuration holds only if that has not moved since.
    WHERE call IS NOT NULL AND (epoch IS NULL OR epoch = (SELECT epochs FROM held)[array_position($1, tenant_id)])
    -- A taken key or guard is a conflict, and the row is left out.
    ON CONFLICT DO NOTHING
    RETURNING id
), change AS MATERIALIZED (
    -- Finding each row by itself leaves the planner no other way to reach it, however small it thinks the table is.
    SELECT *, CASE WHEN revision > 1 THEN (SELECT ctid FROM open_work w WHERE (w.tenant_id, w.id) = (c.tenant_id, c.id)) END AS place
    FROM (
        SELECT generate_series(1, cardinality($2)) AS position, unnest($2) AS tenant_id, unnest($3) AS id,
            unnest($4) AS epoch, unnest($5) AS tool, unnest($6) AS subject, unnest($13::uuid[]) AS agent,
            unnest($14::int[]) AS revision, unnest($15::text[]) AS status, unnest($16::text[]) AS outcome,
            unnest($17::text[]) AS queue, unnest($18::float8[]) AS due_in_ms, unnest($19::timestamptz[]) AS needed_until,
            unnest($20::bytea[]) AS progress, unnest($21::bytea[]) AS entries, unnest($22::text[]) AS record_id,
            unnest($23::text[]) AS audience
    ) c
    WHERE CASE WHEN revision = 1 THEN id IN (SELECT id FROM admitted)
        ELSE epoch IS NULL OR epoch = (SELECT epochs FROM held)[array_position($1, tenant_id)] END
), opened AS (
    INSERT INTO open_work (tenant_id, id, due_at, revision, status, outcome, queue, progress,
        tool, subject, agent, record_id, audience)
    SELECT tenant_id, id, clock_timestamp() + due_in_ms * interval '1 ms', revision, status, outcome, queue, progress,
        tool, subject, agent, record_id, audience::jsonb
    FROM change WHERE revision = 1
), moved AS (
    UPDATE open_work w
    SET due_at = clock_timestamp() + c.due_in_ms * interval '1 ms', revision = c.revision,
        status = c.status, outcome = c.outcome, queue = c.queue, progress = c.progress,
        record_id = c.record_id, audience = c.audience::jsonb
    FROM change c
    WHERE c.revision > 1 AND c.needed_until IS NULL AND w.ctid = c.place AND w.revision = c.revision - 1
    RETURNING c.tenant_id, c.id, c.revision, c.entries, c.position
), closing AS (
    DELETE FROM open_work w
    USING change c
    WHERE c.needed_until IS NOT NULL AND w.ctid = c.place AND w.revision = c.revision - 1
    RETURNING c.tenant_id, c.id, c.revision, c.entries, c.position, c.needed_until, c.status, c.outcome, c.progress,
        w.tool, w.subject, w.agent, c.record_id
), closed AS (
    INSERT INTO result (tenant_id, id, closed_at, needed_until, revision, status, outcome, progress,
        tool, subject, agent, record_id)
    SELECT tenant_id, id, now(), needed_until, revision, status, outcome, progress, tool, subject, agent, record_id
    FROM closing
), applied AS MATERIALIZED (
    SELECT tenant_id, id, revision, entries, position FROM change WHERE revision = 1
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM moved
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM closing
), noted AS (
    INSERT INTO event (tenant_id, operation_id, revision, entries)
    SELECT tenant_id, id, revision, entries FROM applied WHERE entries IS NOT NULL
)
-- Reading `held` first takes the epochs' locks before any row's.
SELECT array(SELECT position FROM applied) FROM held
