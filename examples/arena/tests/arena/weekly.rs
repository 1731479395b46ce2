use std::time::Duration;

use arena::facts::{Deed, Feat, ReadWeek};
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;

use crate::stage::Stage;

#[test]
fn the_board_has_the_best_five_and_the_readers_own_row_and_starts_afresh_each_week() -> ServiceResult {
    let Stage { mut game, sessions, .. } = Stage::new()?;
    for (seat, &session) in sessions.iter().enumerate() {
        for _ in 0..=seat {
            game.publish(&Feat { session, deed: Deed::Kill });
        }
    }
    game.advance(Duration::from_secs(3));
    let rows = game.query(sessions[0], ReadWeek)?;
    let shown: Vec<_> = rows.iter().map(|row| (row.rank, row.kills, row.is_mine)).collect();
    assert_eq!(shown, [(1, 8, false), (2, 7, false), (3, 6, false), (4, 5, false), (5, 4, false), (8, 1, true)]);

    game.fast_forward(Duration::from_hours(7 * 24));
    game.advance(Duration::from_secs(3));
    assert!(game.query(sessions[0], ReadWeek)?.is_empty());
    game.finish()
}
