CREATE TABLE playkernel_meta (format INTEGER NOT NULL, id INTEGER NOT NULL) STRICT;

-- `expires` is in seconds since 1970. `batch` is the last that the server committed.
CREATE TABLE playkernel_servers (id INTEGER PRIMARY KEY, expires REAL NOT NULL, batch INTEGER NOT NULL DEFAULT 0) STRICT;

CREATE TABLE playkernel_profiles (player TEXT NOT NULL UNIQUE, owner INTEGER, token INTEGER NOT NULL, data BLOB NOT NULL) STRICT;

-- The token is negative if an operator is asking, and not a server.
CREATE TABLE playkernel_requests (
    owner INTEGER NOT NULL,
    player TEXT NOT NULL,
    token INTEGER NOT NULL,
    PRIMARY KEY (owner, player)
) STRICT;

-- AUTOINCREMENT, since a server would take a reused id for a letter that it has already seen.
CREATE TABLE playkernel_letters (id INTEGER PRIMARY KEY AUTOINCREMENT, player TEXT NOT NULL, kind TEXT NOT NULL, body BLOB NOT NULL) STRICT;
CREATE INDEX playkernel_letters_by_player ON playkernel_letters (player);
