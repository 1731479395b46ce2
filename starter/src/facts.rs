//! All that the services, and the page, know of each other.

use playkernel::prelude::*;
use playkernel::rooms::Room;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use playkernel_state::prelude::*;
use serde::{Deserialize, Serialize};

/// The higher card takes the trick.
pub type Card = u8;
pub const RANKS: std::ops::RangeInclusive<Card> = 1..=13;

/// Besides the types that derive `Replicate`, only these cross the network.
pub fn bridge() -> Bridge {
    Bridge::default()
        .forward_to(|changed: &OfferChanged| changed.recipient)
        .intent::<Rename>()
        .intent::<FindDuel>()
        .intent::<StopWaiting>()
        .intent::<Play>()
        .intent::<LeaveDuel>()
        .query::<Propose>()
        .intent::<Accept>()
        .intent::<Cancel>()
}

// Decks

/// This is saved, so a change to its fields needs a migration.
#[derive(Clone, Debug, Default, Serialize, Deserialize, Part)]
#[part("deck")]
pub struct Deck {
    pub cards: Vec<Card>,
    pub wins: u32,
}

// The lobby

/// One for each player who is here.
#[derive(Debug, PartialEq, Replicate)]
#[replicate("Listing")]
pub struct Listing {
    #[player]
    pub player: PlayerId,
    /// An offer is addressed to this, since a player's id is not for others to see.
    pub session: SessionId,
    pub name: String,
    pub wins: u32,
    /// A deck is its owner's hand in a duel, so nobody else is sent it.
    #[owner]
    pub cards: Vec<Card>,
    pub is_waiting: bool,
    pub is_in_duel: bool,
    pub is_away: bool,
}

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Lobby.Rename", per_second = 2)]
pub struct Rename(pub String);

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Lobby.FindDuel", per_second = 2)]
pub struct FindDuel;

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Lobby.StopWaiting", per_second = 2)]
pub struct StopWaiting;

#[derive(Debug, Serialize, Topic)]
#[topic("Lobby.Paired")]
pub struct Paired {
    pub sessions: [SessionId; 2],
    pub names: [String; 2],
}

// Duels

/// It names the turn, so that a late or doubled click cannot play the next one.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Duel.Play")]
pub struct Play {
    pub turn: u32,
    pub card: Card,
}

/// Before the duel is decided, this forfeits it.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Duel.Leave")]
pub struct LeaveDuel;

/// It lasts until both players have left, so one who reloads at the end still sees the outcome.
#[derive(Default, Room)]
#[room("Duel", seats = 2, hold = 45)]
pub struct Duel {
    pub board: Board,
    /// By seat.
    pub hands: Vec<Hand>,
    pub turn_timer: Timer,
}

/// Its id is its seat.
#[derive(Debug, PartialEq, Replicate)]
#[replicate("Hand")]
pub struct Hand {
    #[player]
    pub player: PlayerId,
    pub name: String,
    /// Lowest first.
    #[owner]
    pub cards: Vec<Card>,
    pub size: usize,
    pub is_away: bool,
}

/// Each pair is in the order of the seats.
#[derive(Debug, Default, PartialEq, Replicate)]
#[replicate("Board")]
pub struct Board {
    pub tricks: [u8; 2],
    /// How many cards have been played.
    pub turn: u32,
    pub seat_to_play: usize,
    /// In milliseconds of game time, which a page has as `client.serverTime`.
    pub turn_ends_at: u64,
    /// The card that the player to move must beat.
    pub led: Option<Card>,
    pub last_trick: Option<[Card; 2]>,
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Copy, Debug, PartialEq, Replicate)]
pub struct Outcome {
    pub winner: usize,
    pub reason: WinReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Replicate)]
pub enum WinReason {
    Tricks,
    OpponentQuit,
    OpponentStayedAway,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Duel.Won")]
pub struct DuelWon(pub PlayerId);

// Trades

/// Asked before a player's cards are offered or moved. Any service may refuse.
#[derive(Hook)]
#[hook("Trade.MayTrade")]
pub struct MayTrade(pub PlayerId);

/// Its answer is the new offer's id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Query)]
#[query("Trade.Propose", answer = u32, per_second = 2)]
pub struct Propose {
    pub to: SessionId,
    pub give: Card,
    pub want: Card,
}

/// An id is never used for other terms, so an offer cannot change before it is accepted.
#[derive(Clone, Debug, Serialize)]
pub struct Offer {
    pub id: u32,
    pub from: SessionId,
    pub terms: Propose,
}

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Trade.Accept")]
pub struct Accept(pub u32);

/// Withdraws an offer that the player made, or declines one that they got.
#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Trade.Cancel")]
pub struct Cancel(pub u32);

#[derive(Debug, Serialize, Topic)]
#[topic("Trade.Changed")]
pub struct OfferChanged {
    #[session]
    pub recipient: SessionId,
    pub offer: Offer,
    pub state: OfferState,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub enum OfferState {
    Open,
    Accepted,
    Declined,
    Withdrawn,
    /// Its card has gone, or one of its players has.
    Lapsed,
}
