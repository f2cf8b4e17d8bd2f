-- The installed packages when a boundary ended, as a digest. It is null for a seal of format 1.
ALTER TABLE passes ADD COLUMN packages TEXT;
