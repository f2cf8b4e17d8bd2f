-- Each thing that may write files: see history/log.py. `since` is the newest version when it began.
-- A boundary step has no epic. `data` is JSON.
CREATE TABLE operations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    worktree TEXT NOT NULL,
    epic INTEGER,
    kind TEXT NOT NULL,
    card TEXT,
    since INTEGER NOT NULL,
    ended INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX operations_by_card ON operations (epic, card);
CREATE INDEX operations_by_kind ON operations (epic, kind, ended);

-- Each version of a file, in order. `path` is JSON, which keeps it exact. So are `authors` and `cards`.
CREATE TABLE versions (
    id INTEGER PRIMARY KEY,
    epic INTEGER NOT NULL,
    path TEXT NOT NULL,
    entry TEXT,
    authors TEXT NOT NULL,
    cards TEXT NOT NULL,
    holder TEXT,
    committed TEXT,
    saved_by TEXT,
    operation INTEGER NOT NULL
);
CREATE INDEX versions_by_path ON versions (epic, path);
CREATE INDEX versions_by_operation ON versions (operation, holder);
