-- Fills the logs to match the copied operations. The few operations of the tool `rare` become the oldest of all.
CREATE TEMP TABLE size AS SELECT tenant_id, (count(*) / 5)::int AS logged FROM result GROUP BY tenant_id;

UPDATE operation SET id = ('0000000' || substr(replace(id::text, '-', ''), 8))::uuid WHERE tool = 'rare';
UPDATE result SET id = ('0000000' || substr(replace(id::text, '-', ''), 8))::uuid WHERE tool = 'rare';

INSERT INTO audit
    SELECT tenant_id, pg_temp.id_at(n, logged), 'reviewer-' || n % 20 || '@northwind.test', 'operation.approved', 'op_' || md5(n::text), 'Approved.'
    FROM size, generate_series(1, logged) n;

INSERT INTO outbox (tenant_id, id, mark, destination, topic, letter, state, attempts, tried_at, answer)
    SELECT tenant_id, pg_temp.id_at(n + logged / 10, logged + logged / 10), sha256(n::text::bytea), 'webhook https://hooks.northwind.test/', 'operation.settled',
        convert_to(repeat('x', 400), 'UTF8'), CASE n WHEN 1 THEN 'failed' ELSE 'delivered' END, 1, now(), 'Answered 200.'
    FROM size, generate_series(1, logged) n;

INSERT INTO tally
    SELECT tenant_id, metric, hour - back, label || suffix, count
    FROM tally, generate_series(1, 720) back,
        LATERAL (SELECT CASE copy WHEN 0 THEN '' ELSE '-' || copy END FROM generate_series(0, CASE label WHEN 'upstream shop' THEN 9 ELSE 0 END) copy) c (suffix)
    ON CONFLICT DO NOTHING;
