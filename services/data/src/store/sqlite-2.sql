-- What format 2 adds to format 1. It changes no table that was there.

-- When a guest or a once-only key was last loaded, in seconds since 1970. The row for '' is the time of the upgrade.
CREATE TABLE playkernel_visits (player TEXT PRIMARY KEY, at REAL NOT NULL) STRICT, WITHOUT ROWID;
CREATE INDEX playkernel_visits_of_keys ON playkernel_visits (at) WHERE player > '' AND player < ' ';

-- Scores, bans and links. `digest` is a hash of the player's id, and `player` is null once the entry is removed.
-- `stamp` tells which save wrote it, and `at` is in milliseconds since 1970.
CREATE TABLE playkernel_entries (
    digest BLOB NOT NULL,
    list TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    player TEXT,
    number INTEGER NOT NULL,
    at INTEGER NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (digest, list)
) STRICT, WITHOUT ROWID;
CREATE INDEX playkernel_entries_by_stamp ON playkernel_entries (list, stamp, digest);
CREATE INDEX playkernel_entries_links ON playkernel_entries (note) WHERE list = '@links';
CREATE INDEX playkernel_entries_removed ON playkernel_entries (at) WHERE player IS NULL;

CREATE TABLE playkernel_stamp (last INTEGER NOT NULL) STRICT;
INSERT INTO playkernel_stamp VALUES (0);
