-- Postgres's own method takes longer over a large value than all the rest of its commit. Stored rows stay as they are.
DO $$
BEGIN
    ALTER TABLE operation ALTER call SET COMPRESSION lz4, ALTER plan SET COMPRESSION lz4,
        ALTER request_body SET COMPRESSION lz4;
    ALTER TABLE open_work ALTER progress SET COMPRESSION lz4;
    ALTER TABLE result ALTER progress SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    -- This server was built without lz4.
END $$;
