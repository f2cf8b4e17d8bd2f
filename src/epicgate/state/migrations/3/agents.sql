-- An automatic epic was opened by an agent's edit, and closes itself.
ALTER TABLE epics ADD COLUMN automatic INTEGER NOT NULL DEFAULT 0;

-- What the guard knows of an agent before it has a card. An `agent` is SESSION/SUB-AGENT, and one that
-- ends in /? is a task that a session has handed out, to a sub-agent that has not been seen yet.
CREATE TABLE agents (
    worktree TEXT NOT NULL,
    agent TEXT NOT NULL,
    task TEXT NOT NULL DEFAULT '',
    ended INTEGER NOT NULL DEFAULT 0,
    at REAL NOT NULL
);
CREATE INDEX agents_by_name ON agents (agent);

-- The newest version of each file that an agent has read.
CREATE TABLE agent_reads (
    epic INTEGER NOT NULL,
    agent TEXT NOT NULL,
    path TEXT NOT NULL,
    version INTEGER NOT NULL,
    PRIMARY KEY (epic, agent, path)
);
