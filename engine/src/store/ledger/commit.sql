-- Commits any number of revisions, and returns the position of each one that was applied.
WITH epoch AS MATERIALIZED (
    SELECT tenant_id, hold_epoch(tenant_id) FROM unnest($1::uuid[]) AS tenant_id
), change AS MATERIALIZED (
    SELECT *
    FROM unnest(
        $2::uuid[], $3::uuid[], $4::int[], $5::bigint[], $6::text[], $7::text[], $8::text[], $9::float8[],
        $10::timestamptz[], $11::bytea[], $12::bytea[],
        $13::bool[], $14::text[], $15::bytea[], $16::bytea[], $17::bytea[], $18::bytea[], $19::bytea[], $20::text[], $21::uuid[], $22::text[], $23::text[]
    ) WITH ORDINALITY AS c (
        tenant_id, id, revision, epoch, status, outcome, queue, due_in_ms,
        needed_until, progress, entries,
        keeps_key, tool, key_hash, guard_hash, call, plan, request_body, subject, agent, record_id, audience, position
    )
    -- A decision that relied on the configuration holds only if that has not moved since.
    WHERE epoch IS NULL OR (tenant_id, epoch) IN (SELECT * FROM epoch)
), admitted AS (
    -- A taken key or guard is a conflict, and the row is left out.
    INSERT INTO operation (tenant_id, id, keeps_key, tool, key_hash, guard_hash, call, plan, request_body, subject)
    SELECT tenant_id, id, keeps_key, tool, key_hash, guard_hash, call, plan, request_body, subject
    FROM change WHERE revision = 1
    ON CONFLICT DO NOTHING
    RETURNING id
), opening AS MATERIALIZED (
    -- IS TRUE makes this a look-up in a hash table, where a join would be a nested loop.
    SELECT * FROM change WHERE revision = 1 AND (id IN (SELECT id FROM admitted)) IS TRUE
), opened AS (
    INSERT INTO open_work (tenant_id, id, due_at, revision, status, outcome, queue, progress,
        tool, subject, agent, record_id, audience)
    SELECT tenant_id, id, clock_timestamp() + due_in_ms * interval '1 ms', revision, status, outcome, queue, progress,
        tool, subject, agent, record_id, audience::jsonb
    FROM opening
), fenced AS MATERIALIZED (
    -- Finding each row by itself leaves the planner no other way to reach it, however small it thinks the table is.
    SELECT *, (SELECT ctid FROM open_work w WHERE (w.tenant_id, w.id) = (c.tenant_id, c.id)) AS place
    FROM change c WHERE revision > 1
), moved AS (
    UPDATE open_work w
    SET due_at = clock_timestamp() + c.due_in_ms * interval '1 ms', revision = c.revision,
        status = c.status, outcome = c.outcome, queue = c.queue, progress = c.progress,
        record_id = c.record_id, audience = c.audience::jsonb
    FROM fenced c
    WHERE c.needed_until IS NULL AND w.ctid = c.place AND w.revision = c.revision - 1
    RETURNING c.tenant_id, c.id, c.revision, c.entries, c.position
), closing AS (
    DELETE FROM open_work w
    USING fenced c
    WHERE c.needed_until IS NOT NULL AND w.ctid = c.place AND w.revision = c.revision - 1
    RETURNING c.tenant_id, c.id, c.revision, c.entries, c.position, c.needed_until, c.status, c.outcome, c.progress,
        w.tool, w.subject, w.agent, c.record_id
), closed AS (
    INSERT INTO result (tenant_id, id, closed_at, needed_until, revision, status, outcome, progress,
        tool, subject, agent, record_id)
    SELECT tenant_id, id, now(), needed_until, revision, status, outcome, progress, tool, subject, agent, record_id
    FROM closing
), applied AS MATERIALIZED (
    SELECT tenant_id, id, revision, entries, position FROM opening
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM moved
    UNION ALL SELECT tenant_id, id, revision, entries, position FROM closing
), noted AS (
    INSERT INTO event (tenant_id, operation_id, revision, entries)
    SELECT tenant_id, id, revision, entries FROM applied WHERE entries IS NOT NULL
)
SELECT array(SELECT position FROM applied)
