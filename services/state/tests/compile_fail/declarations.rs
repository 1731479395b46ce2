use playkernel::{PlayerId, SessionId};
use playkernel_state::Replicate;

#[derive(Replicate)]
#[replicate("NoStep")]
struct NoStep {
    path: Vec<f32>,
}

#[derive(Replicate)]
#[replicate("NoOwner")]
struct NoOwner {
    #[owner]
    hand: Vec<u8>,
}

#[derive(Replicate)]
struct NotAnEntity {
    #[owner]
    hand: Vec<u8>,
}

#[derive(Replicate)]
#[replicate("HalfPlaced")]
struct HalfPlaced {
    #[position]
    x: i32,
}

#[derive(Replicate)]
#[replicate("Hand")]
struct Hand {
    #[player]
    player: PlayerId,
    #[owner]
    cards: Vec<u8>,
}

#[derive(Replicate)]
#[replicate("Table")]
struct Table {
    hands: Vec<Hand>,
    #[player]
    dealer: SessionId,
}

fn main() {}
