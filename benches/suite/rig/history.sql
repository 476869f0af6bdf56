-- An id's first 48 bits are its time. These spread `total` of them over the 30 days that ended an hour ago.
CREATE FUNCTION pg_temp.time_at(n int, total int) RETURNS timestamptz LANGUAGE sql STABLE
    RETURN now() - interval '1 hour' - interval '720 hours' * ((total - n)::float8 / total);

CREATE FUNCTION pg_temp.id_at(n int, total int) RETURNS uuid LANGUAGE sql STABLE
    RETURN (lpad(to_hex((date_part('epoch', pg_temp.time_at(n, total)) * 1000)::bigint), 12, '0')
        || substr(md5(n::text), 1, 20))::uuid;

-- Copies whole rows, and names only the columns that must differ.
CREATE FUNCTION pg_temp.copy_operations(total int, except_tool text) RETURNS void LANGUAGE plpgsql
    SET maintenance_work_mem = '512MB' SET enable_seqscan = off SET jit = off AS $$
DECLARE
    models int;
    indexes text[];
    definition text;
    index_name text;
BEGIN
    CREATE TEMP TABLE model AS
        SELECT (row_number() OVER (ORDER BY o.id) - 1)::int AS place, o, r
        FROM result r JOIN operation o USING (tenant_id, id) WHERE o.tool <> except_tool ORDER BY o.id LIMIT 500;
    GET DIAGNOSTICS models = ROW_COUNT;
    CREATE INDEX ON model (place);

    -- Building an index afterwards is many times faster than inserting into it at random.
    FOR index_name, definition IN
        SELECT indexrelid::regclass, pg_get_indexdef(indexrelid) FROM pg_index
        WHERE indrelid IN ('operation'::regclass, 'result'::regclass)
          AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid)
    LOOP
        indexes := indexes || definition;
        EXECUTE 'DROP INDEX ' || index_name;
    END LOOP;

    INSERT INTO operation SELECT copy.*
    FROM generate_series(1, total) n, LATERAL (SELECT o FROM model WHERE place = n % models LIMIT 1) original,
        jsonb_populate_record(o, jsonb_build_object(
            'id', pg_temp.id_at(n, total),
            'key_hash', substr(sha256(int4send(n)), 1, length((o).key_hash)),
            'guard_hash', substr(sha256(int4send(-n)), 1, length((o).guard_hash)))) copy;

    INSERT INTO result SELECT copy.*
    FROM generate_series(1, total) n, LATERAL (SELECT r FROM model WHERE place = n % models LIMIT 1) original,
        jsonb_populate_record(r, jsonb_build_object(
            'id', pg_temp.id_at(n, total),
            'closed_at', pg_temp.time_at(n, total),
            'needed_until', pg_temp.time_at(n, total) + ((r).needed_until - (r).closed_at),
            'record_id', CASE (r).outcome WHEN 'saved' THEN 'r' || n END)) copy;

    FOREACH definition IN ARRAY indexes LOOP
        EXECUTE definition;
    END LOOP;
END $$;
