//! All that the services, and the page, know of each other.

use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;
use serde::{Deserialize, Serialize};

/// From 1 to 13. The higher takes the trick.
pub type Card = u8;

#[derive(Clone, Debug, Default, Serialize, Deserialize, Part)]
#[part("deck")]
pub struct Deck {
    pub cards: Vec<Card>,
    pub wins: u32,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Deck.Changed")]
pub struct DeckChanged(#[session] pub SessionId);

/// A row of the lobby. With no deck, the player has left.
#[derive(Debug, Serialize, Topic)]
#[topic("Lobby.Row")]
pub struct Row {
    pub player: PlayerId,
    pub deck: Option<Deck>,
}

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Lobby.FindDuel")]
pub struct FindDuel;

#[derive(Debug, Serialize, Topic)]
#[topic("Lobby.Paired")]
pub struct Paired(pub [SessionId; 2]);

#[derive(Debug, Serialize, Deserialize, Command)]
#[command("Duel.Play")]
pub struct Play(pub Card);

/// A duel as it stands. Only its two players get it.
#[derive(Clone, Debug, Serialize, Topic)]
#[topic("Duel.Table")]
pub struct Table {
    #[scope]
    pub duel: ScopeId,
    pub seats: [SessionId; 2],
    pub hands: [Vec<Card>; 2],
    pub tricks: [u8; 2],
    /// The card that the player to move must beat.
    pub led: Option<Card>,
    pub turn: usize,
    pub winner: Option<SessionId>,
}

#[derive(Clone, Debug, Serialize, Deserialize, Command)]
#[command("Trade.Offer", per_second = 2)]
pub struct Offer {
    pub to: PlayerId,
    pub give: Card,
    pub want: Card,
}

#[derive(Debug, Serialize, Topic)]
#[topic("Trade.Offered")]
pub struct Offered {
    pub from: PlayerId,
    pub offer: Offer,
}

/// It repeats the terms, so that a changed offer cannot be accepted by mistake.
#[derive(Debug, Serialize, Deserialize, Query)]
#[query("Trade.Accept", answer = Vec<Card>)]
pub struct Accept {
    pub from: PlayerId,
    pub give: Card,
    pub want: Card,
}

/// Everything that crosses the network.
pub fn bridge() -> Bridge {
    Bridge::default()
        .retain(|row: &Row| match row.deck {
            Some(_) => Keep::Latest(row.player.to_string()),
            None => Keep::Forget(row.player.to_string()),
        })
        .forward::<Table>()
        .forward_to_player(|offered: &Offered| &offered.offer.to)
        .intent::<FindDuel>()
        .intent::<Play>()
        .intent::<Offer>()
        .query::<Accept>()
}
