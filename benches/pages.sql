-- Copies the closed operations into a million, spread over 30 days, and fills the logs to match.
-- The tool `rare` is not copied, and keeps its few operations as the oldest of all.
SET enable_hashjoin = on;

CREATE FUNCTION pg_temp.id_at(n int, total int) RETURNS uuid LANGUAGE sql
    RETURN (lpad(to_hex((extract(epoch FROM now()) * 1000 - 3600000 - (total - n) * (2592000000.0 / total))::bigint), 12, '0')
        || substr(md5(n::text), 1, 20))::uuid;

CREATE TEMP TABLE model AS
    SELECT (row_number() OVER (ORDER BY id) - 1)::int AS place, count(*) OVER () AS models, r.*, o.call, o.plan, o.request_body
    FROM result r JOIN operation o USING (tenant_id, id, tool, subject) WHERE tool <> 'rare';

CREATE TEMP VIEW copy AS
    SELECT pg_temp.id_at(n, 1000000) AS new_id, n, model.*
    FROM generate_series(1, 1000000) n JOIN model ON place = n % (SELECT max(models) FROM model) ORDER BY n;

INSERT INTO operation (tenant_id, id, keeps_key, tool, subject, key_hash, guard_hash, call, plan, request_body)
    SELECT tenant_id, new_id, false, tool, subject, substr(sha256(n::text::bytea), 1, 24), decode(md5(n::text), 'hex'), call, plan, request_body
    FROM copy;

INSERT INTO result (tenant_id, id, closed_at, needed_until, revision, status, outcome, progress, tool, subject, agent, record_id)
    SELECT tenant_id, new_id, now(), needed_until, revision, status, outcome, progress, tool, subject, agent,
        CASE outcome WHEN 'saved' THEN 'r' || n END
    FROM copy;

UPDATE operation SET id = ('0000000' || substr(replace(id::text, '-', ''), 8))::uuid WHERE tool = 'rare';
UPDATE result SET id = ('0000000' || substr(replace(id::text, '-', ''), 8))::uuid WHERE tool = 'rare';

INSERT INTO audit
    SELECT tenant_id, pg_temp.id_at(n, 200000), 'reviewer-' || n % 20 || '@northwind.test', 'operation.approved', 'op_' || md5(n::text), 'Approved.'
    FROM generate_series(1, 200000) n, (SELECT tenant_id FROM model LIMIT 1) one;

INSERT INTO outbox (tenant_id, id, mark, destination, topic, letter, state, attempts, tried_at, answer)
    SELECT tenant_id, pg_temp.id_at(n + 20000, 220000), sha256(n::text::bytea), 'webhook https://hooks.northwind.test/', 'operation.settled',
        convert_to(repeat('x', 400), 'UTF8'), CASE n WHEN 1 THEN 'failed' ELSE 'delivered' END, 1, now(), 'Answered 200.'
    FROM generate_series(1, 200000) n, (SELECT tenant_id FROM model LIMIT 1) one;

INSERT INTO tally
    SELECT tenant_id, metric, hour - back, label || suffix, count
    FROM tally, generate_series(1, 720) back,
        LATERAL (SELECT CASE copy WHEN 0 THEN '' ELSE '-' || copy END FROM generate_series(0, CASE label WHEN 'upstream shop' THEN 9 ELSE 0 END) copy) c (suffix)
    ON CONFLICT DO NOTHING;
