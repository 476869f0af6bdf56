ALTER TABLE organisation
    -- A deleted one keeps its row until the worker has removed the rest.
    ADD state text NOT NULL DEFAULT 'active' CHECK (state IN ('active', 'suspended', 'deleted')),
    -- The operator sets the first, and the organisation the second.
    ADD limits text NOT NULL DEFAULT '{}',
    ADD preferences text NOT NULL DEFAULT '{}';

-- The policy and notification files as they were typed, with their comments.
CREATE TABLE source (
    tenant_id uuid NOT NULL REFERENCES organisation,
    name text NOT NULL,
    text bytea NOT NULL,
    PRIMARY KEY (tenant_id, name)
);

-- Who the member is to the organisation's identity provider, from their first sign-in there.
ALTER TABLE member ADD sso_identity bytea, ADD signed_in_at timestamptz;
-- The member or key that has seen their invitation's link. Changing it voids the link.
ALTER TABLE member ADD invited_by text NOT NULL DEFAULT '';

ALTER TABLE api_key
    ADD expires_at timestamptz,
    ADD used_at timestamptz,
    -- The text that a rotation replaced, and until when it still works.
    ADD former_hash bytea,
    ADD former_expires_at timestamptz;

ALTER TABLE secret ADD changed_at timestamptz NOT NULL DEFAULT now();

CREATE TABLE operator_session (
    hash bytea PRIMARY KEY,
    expires_at timestamptz NOT NULL
);

-- What operations are searched by. Each index for a search ends in uuid_send(id), an order that the
-- primary key cannot give, so a query that asks for that order has one index to choose from.
ALTER TABLE open_work ADD tool text, ADD subject text, ADD agent uuid, ADD record_id text, ADD audience jsonb;
ALTER TABLE result ADD tool text, ADD subject text, ADD agent uuid, ADD record_id text;

-- Postgres cannot read JSON that has U+0000 in it anywhere.
CREATE FUNCTION pg_temp.as_json(stored bytea) RETURNS json LANGUAGE sql
    RETURN replace(convert_from(stored, 'UTF8'), '\u0000', '\ufffd')::json;

CREATE FUNCTION pg_temp.record_id(progress bytea) RETURNS text LANGUAGE sql RETURN (
    SELECT CASE WHEN octet_length(id) > 100 THEN encode(sha256(convert_to(id, 'UTF8')), 'hex') ELSE id END
    FROM (SELECT pg_temp.as_json(progress) #>> '{phase,settled,record,id}' AS id) record);

UPDATE open_work w
SET tool = o.tool, subject = o.subject, agent = substr(pg_temp.as_json(o.call) #>> '{agent,key}', 5)::uuid,
    record_id = pg_temp.record_id(w.progress),
    audience = CASE w.queue WHEN 'review' THEN '{"groups": [""], "except": []}'::jsonb END
FROM operation o WHERE (o.tenant_id, o.id) = (w.tenant_id, w.id);

UPDATE result r
SET tool = o.tool, subject = o.subject, agent = substr(pg_temp.as_json(o.call) #>> '{agent,key}', 5)::uuid,
    record_id = pg_temp.record_id(r.progress)
FROM operation o WHERE (o.tenant_id, o.id) = (r.tenant_id, r.id);

DROP FUNCTION pg_temp.record_id, pg_temp.as_json;

CREATE INDEX result_source ON result (tenant_id, agent, tool, uuid_send(id)) WHERE tool <> '';
CREATE INDEX result_record ON result (tenant_id, record_id, uuid_send(id)) WHERE record_id <> '';
CREATE INDEX result_subject ON result (tenant_id, subject, uuid_send(id)) WHERE subject <> '';
CREATE INDEX result_unsaved ON result (tenant_id, outcome, uuid_send(id)) WHERE outcome <> 'saved';
CREATE INDEX result_unsaved_source ON result (tenant_id, agent, tool, uuid_send(id)) WHERE outcome <> 'saved';
CREATE INDEX result_never_sent ON result (tenant_id, status, uuid_send(id)) WHERE status <> 'completed';

-- Decisions and changes, each written in the commit that made it. An id holds its row's time.
CREATE TABLE audit (
    tenant_id uuid NOT NULL,
    id uuid NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (tenant_id, id)
);

-- A key is searched by its name, without the id that follows it.
CREATE INDEX audit_actor ON audit (tenant_id, left(split_part(actor, ' (key_', 1), 300), uuid_send(id));
CREATE INDEX audit_action ON audit (tenant_id, action, uuid_send(id));

-- Notifications and mail, written in the commit that they tell of, and kept afterwards as the log.
CREATE TABLE outbox (
    tenant_id uuid NOT NULL,
    id uuid NOT NULL,
    -- The same for the same news to the same place, which is then sent once.
    mark bytea NOT NULL,
    destination text NOT NULL,
    topic text NOT NULL,
    operation_id uuid,
    letter bytea NOT NULL,
    state text NOT NULL CHECK (state IN ('scheduled', 'waiting', 'delivered', 'failed', 'dropped')),
    attempts integer NOT NULL,
    due_at timestamptz,
    tried_at timestamptz,
    answer text NOT NULL,
    PRIMARY KEY (tenant_id, id),
    CONSTRAINT nothing_is_forgotten CHECK ((due_at IS NOT NULL) = (state IN ('scheduled', 'waiting')))
) WITH (autovacuum_vacuum_scale_factor = 0.02);

CREATE UNIQUE INDEX outbox_mark ON outbox (mark, tenant_id);
CREATE INDEX outbox_due ON outbox (tenant_id, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX outbox_state ON outbox (tenant_id, state, uuid_send(id)) WHERE state <> 'scheduled';

-- Counts for the overview, by the hour since 1970.
CREATE TABLE tally (
    tenant_id uuid NOT NULL,
    metric text NOT NULL,
    hour integer NOT NULL,
    label text NOT NULL,
    count bigint NOT NULL,
    PRIMARY KEY (tenant_id, metric, hour, label)
) WITH (fillfactor = 80);
