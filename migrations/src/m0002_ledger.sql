-- Every operation has one row in `operation`, and one in either `open_work` or `result`.
-- These tables have no foreign keys, and every other index is partial, so that the planner can
-- choose nothing but the primary key for a commit. JSON is kept as bytes, to keep every digit.

-- What was asked, and the request that it became.
CREATE TABLE operation (
    tenant_id uuid NOT NULL,
    id uuid NOT NULL,
    -- A key that the tool derived outlives the rest of the row.
    keeps_key boolean NOT NULL,
    -- Set in a row that only holds a further guard, for an operation that was edited.
    stands_for uuid,
    tool text NOT NULL,
    subject text NOT NULL,
    key_hash bytea,
    guard_hash bytea,
    call bytea NOT NULL,
    plan bytea NOT NULL,
    request_body bytea NOT NULL,
    PRIMARY KEY (tenant_id, id)
);
-- These two are the locks: one operation for each key, and one for each set of arguments.
CREATE UNIQUE INDEX operation_key ON operation (tenant_id, key_hash) WHERE key_hash IS NOT NULL;
CREATE UNIQUE INDEX operation_guard ON operation (tenant_id, guard_hash) WHERE guard_hash IS NOT NULL;
CREATE INDEX operation_stand_in ON operation (tenant_id, stands_for) WHERE stands_for IS NOT NULL;

-- The state of whatever still needs the worker or a person. Small, and rewritten all the time.
CREATE TABLE open_work (
    tenant_id uuid NOT NULL,
    id uuid NOT NULL,
    due_at timestamptz,
    revision integer NOT NULL,
    status text NOT NULL,
    outcome text NOT NULL,
    queue text,
    progress bytea NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CONSTRAINT nothing_is_forgotten CHECK (due_at IS NOT NULL OR coalesce(queue, '') IN ('escalation', 'held'))
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000, autovacuum_vacuum_cost_delay = 0, vacuum_truncate = false);
CREATE INDEX open_work_due ON open_work (tenant_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX open_work_queue ON open_work (tenant_id, queue, id) WHERE queue IS NOT NULL;

-- How it ended.
CREATE TABLE result (
    tenant_id uuid NOT NULL,
    id uuid NOT NULL,
    closed_at timestamptz NOT NULL,
    -- The end of its replay window and its guard. Retention never purges it sooner.
    needed_until timestamptz NOT NULL,
    revision integer NOT NULL,
    status text NOT NULL,
    outcome text NOT NULL,
    progress bytea NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CONSTRAINT only_the_settled CHECK (outcome <> 'pending' AND outcome <> 'unknown')
);

-- Postgres's own compression takes longer over a large value than all the rest of its commit.
DO $$
BEGIN
    ALTER TABLE operation ALTER call SET COMPRESSION lz4, ALTER plan SET COMPRESSION lz4,
        ALTER request_body SET COMPRESSION lz4;
    ALTER TABLE open_work ALTER progress SET COMPRESSION lz4;
    ALTER TABLE result ALTER progress SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    -- This server was built without lz4.
END $$;

-- The trail's entries that one revision added.
CREATE TABLE event (
    tenant_id uuid NOT NULL,
    operation_id uuid NOT NULL,
    revision integer NOT NULL,
    entries bytea NOT NULL,
    PRIMARY KEY (tenant_id, operation_id, revision)
);

-- What was charged to a budget in one slice of its period. Times are in milliseconds since 1970.
CREATE TABLE budget_bucket (
    tenant_id uuid NOT NULL,
    budget text NOT NULL,
    ends_ms bigint NOT NULL,
    needed_until_ms bigint NOT NULL,
    spent numeric NOT NULL,
    PRIMARY KEY (tenant_id, budget, ends_ms)
) WITH (fillfactor = 50);

-- LIMIT keeps each state a look-up by primary key, however small the planner thinks its table is.
CREATE VIEW ledger AS
SELECT o.tenant_id, o.id, o.stands_for, o.tool, o.subject, o.key_hash, o.guard_hash, o.call, o.plan, o.request_body,
       state.status, state.outcome, state.revision, state.progress
FROM operation o
LEFT JOIN LATERAL (
    SELECT status, outcome, revision, progress FROM result r WHERE (r.tenant_id, r.id) = (o.tenant_id, o.id)
    UNION ALL
    SELECT status, outcome, revision, progress FROM open_work w WHERE (w.tenant_id, w.id) = (o.tenant_id, o.id)
    LIMIT 1
) state ON true;
