-- What format 2 adds to format 1. It changes no table that was there.

-- When a guest or a once-only key was last loaded. The row for '' is the time of the upgrade.
CREATE TABLE playkernel_visits (player text COLLATE "C" PRIMARY KEY, at timestamptz NOT NULL);
CREATE INDEX ON playkernel_visits (at) WHERE player > '' AND player < ' ';

-- Scores, bans and links. `digest` is a hash of the player's id, and `player` is null once the entry is removed.
-- `stamp` is the id of the transaction that wrote it, and `at` is in milliseconds since 1970.
CREATE TABLE playkernel_entries (
    digest bytea NOT NULL,
    list text COLLATE "C" NOT NULL,
    stamp bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
    player text COLLATE "C",
    number bigint NOT NULL,
    at bigint NOT NULL,
    note text COLLATE "C" NOT NULL,
    PRIMARY KEY (digest, list)
);
CREATE INDEX ON playkernel_entries (list, stamp, digest);
CREATE INDEX ON playkernel_entries (note) WHERE list = '@links';
CREATE INDEX ON playkernel_entries (at) WHERE player IS NULL;
