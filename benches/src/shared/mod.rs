//! The `shared` group: what players have in common, on one server and on several.

mod boards;
mod matchmaking;
mod records;
mod redis;
mod row_lock;
mod stored_scores;

pub use boards::BOARD;

use crate::Group;

pub fn group() -> Group {
    let mut trials = records::trials();
    trials.extend(boards::trials());
    trials.extend(matchmaking::trials());
    Group { name: "shared", races: Vec::new(), trials }
}
