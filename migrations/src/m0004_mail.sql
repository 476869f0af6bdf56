-- The bytes of emails' attachments, apart from their operations so that no list loads them.
-- A file is kept in parts of a megabyte, since a statement holds several copies of what it carries.
CREATE TABLE attachment (
    tenant_id uuid NOT NULL,
    operation_id uuid NOT NULL,
    sha256 text NOT NULL,
    position integer NOT NULL,
    content bytea NOT NULL,
    PRIMARY KEY (tenant_id, operation_id, sha256, position)
);
-- Most large files are compressed already.
ALTER TABLE attachment ALTER content SET STORAGE EXTERNAL;

-- A draft waits for nothing.
ALTER TABLE open_work DROP CONSTRAINT nothing_is_forgotten,
    ADD CONSTRAINT nothing_is_forgotten CHECK (due_at IS NOT NULL OR coalesce(queue, '') IN ('escalation', 'held', 'draft'));
