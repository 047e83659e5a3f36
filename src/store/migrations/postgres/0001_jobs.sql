-- Ids are UUIDv7, so their order is the order of submission. Times are Unix milliseconds.
CREATE TABLE jobs (
    id TEXT COLLATE "C" PRIMARY KEY,
    owner TEXT COLLATE "C" NOT NULL,
    name TEXT,
    input TEXT,
    state TEXT COLLATE "C" NOT NULL,
    lane TEXT COLLATE "C" NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    -- Rises with each claim, and only the latest claim may end the job.
    claim BIGINT NOT NULL DEFAULT 0,
    claimed_by TEXT,
    lease_ends_at BIGINT,
    idempotency_key TEXT COLLATE "C",
    spec_sha256 TEXT,
    spec_bytes BIGINT NOT NULL,
    submitted_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    -- JSON: the phase and the counters, as of the last renewal of the lease.
    progress TEXT,
    -- JSON: the final counters, and the summary and warnings or the error.
    outcome TEXT
);
CREATE UNIQUE INDEX jobs_by_key ON jobs (owner, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX jobs_by_owner ON jobs (owner, id);
CREATE INDEX jobs_by_state ON jobs (state, id);
CREATE INDEX jobs_queued ON jobs (lane, id) WHERE state = 'PREP';
CREATE INDEX jobs_by_end ON jobs (finished_at) WHERE finished_at IS NOT NULL;

-- A job's spec, its plan and its plan's blob, each in parts.
CREATE TABLE parts (
    job_id TEXT COLLATE "C" NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    kind TEXT COLLATE "C" NOT NULL,
    part BIGINT NOT NULL,
    bytes BYTEA NOT NULL,
    PRIMARY KEY (job_id, kind, part)
);
-- Compressing a large plan takes longer than writing it.
ALTER TABLE parts ALTER COLUMN bytes SET STORAGE EXTERNAL;

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    bytes BYTEA NOT NULL
);
