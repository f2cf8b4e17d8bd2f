-- One row for each experiment of blame. `fields` is JSON: the changes that its view held, and its log.
CREATE TABLE trials (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    worktree TEXT NOT NULL,
    job TEXT NOT NULL,
    ground TEXT NOT NULL,
    ambient TEXT NOT NULL,
    passed INTEGER NOT NULL,
    fields TEXT NOT NULL
);
CREATE INDEX trials_by_job ON trials (job, ground);

-- One row for each change that was shown to break a job. `last_run` is the newest run at that time.
CREATE TABLE faults (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    worktree TEXT NOT NULL,
    epic INTEGER,
    name TEXT NOT NULL,
    call TEXT NOT NULL,
    job TEXT NOT NULL,
    card TEXT,
    last_run INTEGER NOT NULL,
    fields TEXT NOT NULL
);
