-- Each version of a file that cards have worked on, in order. `path` is JSON, which keeps it exact.
CREATE TABLE journal (
    id INTEGER PRIMARY KEY,
    epic INTEGER NOT NULL,
    path TEXT NOT NULL,
    entry TEXT,
    how TEXT NOT NULL,
    card TEXT,
    committed TEXT,
    after INTEGER NOT NULL
);
CREATE INDEX journal_by_path ON journal (epic, path);
CREATE INDEX journal_by_card ON journal (epic, card);
