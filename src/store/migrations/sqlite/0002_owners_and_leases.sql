-- A job's spec now stays in `parts` after the job has ended, if it is small.
ALTER TABLE jobs ADD COLUMN owner TEXT NOT NULL DEFAULT 'admin';
ALTER TABLE jobs ADD COLUMN input TEXT;
-- Rises with each claim, and only the latest claim may end the job.
ALTER TABLE jobs ADD COLUMN claim BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN claimed_by TEXT;
ALTER TABLE jobs ADD COLUMN lease_ends_at BIGINT;
-- JSON: the phase and the counters, as of the last renewal of the lease.
ALTER TABLE jobs ADD COLUMN progress TEXT;

DROP INDEX jobs_by_key;
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_owner ON jobs (owner, id);
CREATE INDEX jobs_queued ON jobs (lane, id) WHERE state = 'PREP';
UPDATE jobs SET lane = 'suspect' WHERE state = 'PREP' AND attempts >= 2;

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    bytes BLOB NOT NULL
);
