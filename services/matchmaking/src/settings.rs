//! The `matchmaking` section of the settings.

use std::time::Duration;

use playkernel::Section;
use playkernel::settings::seconds;
use serde::Deserialize;

/// Where players find this server, and matchmaking's limits.
#[derive(Clone, Debug, Deserialize, Section)]
#[section("matchmaking")]
#[serde(default)]
pub struct MatchmakingSettings {
    /// The URL at which a client reaches this very server, such as `wss://eu-2.game.example/ws`. A cluster needs it.
    /// `PLAYKERNEL_MATCHMAKING_ADDRESS` overrides it.
    #[env]
    pub address: String,
    /// How long a seat waits for a player who is coming from another server. The default is 30 seconds.
    #[serde(deserialize_with = "seconds")]
    pub arrival_time: Duration,
    /// How many players a party may have, up to 64. The default is 8.
    pub party_size: usize,
    /// How many parties may be made on this server at once. The default is 200,000.
    pub max_parties: usize,
    /// How many tickets this server's players may have at once. The default is 200,000.
    pub max_tickets: usize,
}

impl Default for MatchmakingSettings {
    fn default() -> Self {
        Self {
            address: String::new(),
            arrival_time: Duration::from_secs(30),
            party_size: 8,
            max_parties: 200_000,
            max_tickets: 200_000,
        }
    }
}
