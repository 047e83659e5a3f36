-- Ids are UUIDv7, so their order is the order of submission. Times are Unix milliseconds.
CREATE TABLE jobs (
    id TEXT PRIMARY KEY,
    name TEXT,
    state TEXT NOT NULL,
    lane TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    idempotency_key TEXT,
    spec_sha256 TEXT,
    spec_bytes BIGINT NOT NULL,
    submitted_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    -- JSON: the final counters, and the summary and warnings or the error.
    outcome TEXT
);
CREATE UNIQUE INDEX jobs_by_key ON jobs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_by_end ON jobs (finished_at) WHERE finished_at IS NOT NULL;

-- A job's spec until it ends, and its plan from then on, in parts of a few megabytes.
CREATE TABLE parts (
    job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    part BIGINT NOT NULL,
    bytes BLOB NOT NULL,
    PRIMARY KEY (job_id, kind, part)
);
