-- One call serves all the tenants of a grouped commit. Each lock is held shared,
-- and the epochs are read by a later statement, whose snapshot has every change that held one alone.
DROP FUNCTION hold_epoch;
CREATE FUNCTION hold_epochs(tenants uuid[]) RETURNS bigint[] VOLATILE LANGUAGE plpgsql AS $$
DECLARE
    tenant uuid;
    held text;
BEGIN
    FOREACH tenant IN ARRAY tenants LOOP
        -- An assignment needs no executor, as PERFORM does.
        held := pg_advisory_xact_lock_shared(uuid_hash_extended(tenant, 0));
    END LOOP;
    RETURN array(SELECT (SELECT epoch FROM organisation WHERE id = unnest) FROM (SELECT unnest(tenants)) wanted);
END $$;

-- NULL if it is the text of the call's arguments, as it is where a tool passes them on whole.
ALTER TABLE operation ALTER request_body DROP NOT NULL;
