//! A match, as the server keeps it.

use std::collections::BTreeMap;
use std::time::Duration;

use playkernel::prelude::*;
use playkernel::rooms::*;

use crate::bots::Bot;
use crate::entities::{Coin, Fighter, Standing};
use crate::facts::{Deed, Steer};
use crate::shots::Flight;

pub const SEATS: usize = 8;
pub const ROUND: Duration = Duration::from_secs(120);
const BOT_NAMES: [&str; SEATS] = ["Bolt", "Cog", "Rivet", "Spark", "Gasket", "Piston", "Dynamo", "Ratchet"];

#[derive(Room)]
#[room("Match", seats = 8, hold = 30)]
pub struct Match {
    pub number: u32,
    /// Whether it came from the queue. Nobody drops in on one that did.
    pub is_ranked: bool,
    /// By seat. A bot plays in each seat that no player has.
    pub contenders: [Contender; SEATS],
    pub shots: BTreeMap<u32, Flight>,
    pub coins: BTreeMap<u32, Coin>,
    pub round: u32,
    /// Whether this is the pause after a round.
    pub is_over: bool,
    /// When the round or the pause ends, in game time.
    pub ends_at: Duration,
    /// What has happened in this tick, for the rules to announce.
    pub news: Vec<News>,
    last_id: u32,
}

pub struct Contender {
    pub fighter: Fighter,
    pub standing: Standing,
    /// A player's seat has none.
    pub bot: Option<Bot>,
    /// What it does in this tick.
    pub input: Option<Steer>,
    /// When it comes back, if it is down.
    pub spawns_at: Duration,
    pub shielded_until: Duration,
}

pub enum News {
    Feat { seat: usize, deed: Deed },
    Kill { killer: usize, victim: usize },
}

impl Match {
    pub fn new(io: &mut Io, is_ranked: bool) -> Self {
        let newest = io.scopes.rooms::<Self>().next_back();
        let last_number = newest.and_then(|room| io.scopes.room::<Self>(room).ok()).map_or(0, |game| game.number);
        Self {
            number: last_number + 1,
            is_ranked,
            contenders: std::array::from_fn(Contender::bot),
            shots: BTreeMap::new(),
            coins: BTreeMap::new(),
            round: 1,
            is_over: false,
            ends_at: io.now() + ROUND,
            news: Vec::new(),
            last_id: 0,
        }
    }

    /// An id for a shot or a coin.
    pub fn next_id(&mut self) -> u32 {
        self.last_id = self.last_id.wrapping_add(1);
        self.last_id
    }

    pub fn score(&mut self, seat: usize, deed: Deed) {
        self.contenders[seat].standing.score += match deed {
            Deed::Kill => 5,
            Deed::Coin => 1,
            Deed::Win => 0,
        };
        self.news.push(News::Feat { seat, deed });
    }
}

// A new contender is down, and spawns in the next tick.
impl Contender {
    pub fn player(player: PlayerId, name: String) -> Self {
        let fighter = Fighter { player: Some(player), ..Fighter::default() };
        Self::new(fighter, Standing { name, ..Standing::default() }, None)
    }

    pub fn bot(seat: usize) -> Self {
        let standing = Standing { name: BOT_NAMES[seat].to_owned(), is_bot: true, ..Standing::default() };
        Self::new(Fighter::default(), standing, Some(Bot::default()))
    }

    fn new(fighter: Fighter, standing: Standing, bot: Option<Bot>) -> Self {
        Self { fighter, standing, bot, input: None, spawns_at: Duration::ZERO, shielded_until: Duration::ZERO }
    }
}

/// This server's matches, oldest first. The list borrows nothing, so a loop over it can change them.
pub fn matches(io: &Io) -> Vec<ScopeId> {
    io.scopes.rooms::<Match>().collect()
}
