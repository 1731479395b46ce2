//! Runs the manual's examples as doctests.
//!
//! Rustdoc links them into one program, so no two may give a replicated type the same name.

macro_rules! pages {
    ($($(#[$condition:meta])? $name:ident: $path:literal,)*) => {$(
        $(#[$condition])?
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../../README.md",
    recipe_many_matches: "../recipes/many-matches.md",
    recipe_hidden_information: "../recipes/hidden-information.md",
    recipe_reload: "../recipes/reload.md",
    recipe_changing_saved_data: "../recipes/changing-saved-data.md",
    recipe_guild_bank: "../recipes/guild-bank.md",
    recipe_paid_webhook: "../recipes/paid-webhook.md",
    recipe_daily_resets: "../recipes/daily-resets.md",
    recipe_bans: "../recipes/bans.md",
    recipe_logs: "../recipes/logs.md",
    recipe_backups: "../recipes/backups.md",
    #[cfg(feature = "test-bevy")]
    recipe_bevy_client: "../recipes/bevy-client.md",
    talking: "../talking.md",
    services: "../services.md",
    time: "../time.md",
    infrastructure: "../infrastructure.md",
    profiles: "../profiles.md",
    records: "../records.md",
    leaderboards: "../leaderboards.md",
    accounts: "../accounts.md",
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
