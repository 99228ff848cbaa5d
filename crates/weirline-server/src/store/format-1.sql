-- Blobs are postcard. `keys` are the 8-byte hashes of ids, side by side.

CREATE TABLE pipelines (
    pipeline INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL,
    is_paused INTEGER NOT NULL,
    -- The file as it was at the last start.
    file BLOB NOT NULL
);

CREATE TABLE versions (
    pipeline INTEGER NOT NULL,
    version INTEGER NOT NULL,
    applied_at INTEGER NOT NULL,
    source TEXT NOT NULL,
    file BLOB NOT NULL,
    PRIMARY KEY (pipeline, version)
);

-- Kept beside every change, so that stats never count rows. Pipeline 0 is the whole store.
CREATE TABLE counts (
    pipeline INTEGER NOT NULL,
    name TEXT NOT NULL,
    amount INTEGER NOT NULL,
    PRIMARY KEY (pipeline, name)
);

-- Each spell of running a pipeline's local stages. What it has taken is released after `until`.
CREATE TABLE runners (runner INTEGER PRIMARY KEY, until INTEGER NOT NULL);

-- Accepted documents that no runner has settled. `batch` is the sequence number of the first.
CREATE TABLE batches (
    batch INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    runner INTEGER,
    attempts INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    keys BLOB NOT NULL
);
CREATE INDEX batches_untaken ON batches (pipeline, batch) WHERE runner IS NULL;
CREATE INDEX batches_taken ON batches (runner) WHERE runner IS NOT NULL;

-- Batches that have been settled, for as long as they are kept.
CREATE TABLE finished (
    batch INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    finished_at INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    keys BLOB NOT NULL
);

-- Apart from their batches, so that those are quick to change and to search.
CREATE TABLE contents (batch INTEGER PRIMARY KEY, records BLOB NOT NULL);
CREATE TABLE outcomes (batch INTEGER PRIMARY KEY, packed BLOB NOT NULL);

CREATE TABLE files (
    sequence INTEGER NOT NULL,
    key INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (sequence, key)
);

-- Documents that wait on their own: at a station, or to start. Of one key, all but one are held.
CREATE TABLE entries (
    sequence INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    key INTEGER NOT NULL,
    is_held INTEGER NOT NULL,
    is_superseded INTEGER NOT NULL,
    -- Its tasks are numbered from `first_task`.
    first_task INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    entry BLOB NOT NULL
);
CREATE INDEX entries_by_key ON entries (pipeline, key, is_held, sequence);

-- One for each part of an entry, and at least one. Once none is open, one is offered to runners.
CREATE TABLE tasks (
    task INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    sequence INTEGER NOT NULL,
    first_task INTEGER NOT NULL,
    tasks INTEGER NOT NULL,
    version INTEGER NOT NULL,
    -- It awaits a worker's answer.
    is_open INTEGER NOT NULL,
    queue TEXT,
    -- Its place in the queue. It gets a new one each time that it is offered.
    offer INTEGER,
    runner INTEGER,
    worker TEXT,
    -- When its lease, or its rest after a failure, ends.
    until INTEGER,
    term INTEGER NOT NULL DEFAULT 0,
    claims INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    has_lapsed INTEGER NOT NULL DEFAULT 0,
    has_company INTEGER NOT NULL DEFAULT 0,
    stage TEXT NOT NULL,
    -- Of its notes or, if it has no part, of its entry.
    bytes INTEGER NOT NULL,
    answer BLOB
);
CREATE INDEX tasks_offered ON tasks (pipeline, queue, offer) WHERE offer IS NOT NULL;
CREATE INDEX tasks_leased ON tasks (until) WHERE until IS NOT NULL;
CREATE INDEX tasks_taken ON tasks (runner) WHERE runner IS NOT NULL;

-- The part of a task. It is apart, so that a claim and an answer need not write it again.
CREATE TABLE parts (task INTEGER PRIMARY KEY, notes BLOB NOT NULL);

CREATE TABLE letters (
    sequence INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    key INTEGER NOT NULL,
    cause_group INTEGER NOT NULL,
    stage TEXT NOT NULL,
    is_superseded INTEGER NOT NULL,
    died_at INTEGER NOT NULL,
    summary BLOB NOT NULL,
    letter BLOB NOT NULL
);
CREATE INDEX letters_by_age ON letters (pipeline, sequence);
CREATE INDEX letters_by_key ON letters (pipeline, key, is_superseded, sequence);
CREATE INDEX letters_by_group ON letters (cause_group, sequence);
CREATE INDEX letters_by_stage ON letters (pipeline, stage, sequence);

CREATE TABLE cause_groups (
    cause_group INTEGER PRIMARY KEY,
    pipeline INTEGER NOT NULL,
    stage TEXT NOT NULL,
    cause TEXT NOT NULL,
    letters INTEGER NOT NULL
);

-- Documents that were running alone, and have not been cleared.
CREATE TABLE suspects (sequence INTEGER PRIMARY KEY, crashes INTEGER NOT NULL);
