-- What a later change is measured against: a digest of the installed packages, and the newest run and event.
-- They are null for a seal of format 1.
ALTER TABLE passes ADD COLUMN packages TEXT;
ALTER TABLE passes ADD COLUMN run INTEGER;
ALTER TABLE passes ADD COLUMN event INTEGER;

-- The digest of the whole tree, for each run during which nobody else changed it.
CREATE TABLE run_trees (
    run INTEGER PRIMARY KEY,
    tree TEXT NOT NULL
);
CREATE INDEX run_trees_by_tree ON run_trees (tree);

-- The bytes of epic.toml as the epic began, or as they were last accepted.
CREATE TABLE epic_rules (
    epic INTEGER PRIMARY KEY,
    source BLOB NOT NULL
);
