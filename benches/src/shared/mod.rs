//! The `shared` group: what players have in common, on one server and on several.

mod matchmaking;

use crate::Group;

pub fn group() -> Group {
    let mut trials = Vec::new();
    trials.extend(matchmaking::trials());
    Group { name: "shared", races: Vec::new(), trials }
}
