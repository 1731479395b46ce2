CREATE TABLE playkernel_meta (format bigint NOT NULL, id bigint NOT NULL);

-- `batch` is the last that the server committed.
CREATE TABLE playkernel_servers (id bigint PRIMARY KEY, expires timestamptz NOT NULL, batch bigint NOT NULL DEFAULT 0);

-- Half-empty pages let a save stay on its page and skip the index. Profiles under 8 KB are not compressed.
CREATE TABLE playkernel_profiles (
    player text COLLATE "C" PRIMARY KEY,
    owner bigint,
    token bigint NOT NULL,
    data bytea NOT NULL
) WITH (fillfactor = 50, toast_tuple_target = 8160);

-- The token is negative if an operator is asking, and not a server.
CREATE TABLE playkernel_requests (
    owner bigint NOT NULL,
    player text COLLATE "C" NOT NULL,
    token bigint NOT NULL,
    PRIMARY KEY (owner, player)
);

CREATE TABLE playkernel_letters (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    player text COLLATE "C" NOT NULL,
    kind text NOT NULL,
    body bytea NOT NULL
);
CREATE INDEX ON playkernel_letters (player);
