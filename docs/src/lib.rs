//! Runs the manual's examples as doctests.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../../README.md",
    talking: "../talking.md",
    services: "../services.md",
    time: "../time.md",
    infrastructure: "../infrastructure.md",
    profiles: "../profiles.md",
    database: "../database.md",
    network: "../network.md",
    rooms: "../rooms.md",
    matchmaking: "../matchmaking.md",
    state: "../state.md",
    state_clients: "../state-clients.md",
    connections: "../connections.md",
    logins: "../logins.md",
    http: "../http.md",
    clients: "../clients.md",
    bridge_settings: "../bridge-settings.md",
    cluster: "../cluster.md",
    inspector: "../inspector.md",
    replay: "../replay.md",
    operations: "../operations.md",
    tutorial: "../tutorial.md",
    settings: "../settings.md",
    testing: "../testing.md",
}
