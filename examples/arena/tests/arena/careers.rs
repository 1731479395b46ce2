use std::time::Duration;

use arena::facts::{Career, Deed, Feat, QuestProgress};
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_data::prelude::*;

#[test]
fn a_quest_outlasts_a_reload_and_counts_once_a_day() -> ServiceResult {
    let mut game = arena::test_kernel()?;
    let session = game.join("red")?;
    game.publish(&Feat { session, deed: Deed::Kill });

    let session = game.join("red")?;
    let progress = game.received::<QuestProgress>(session)?;
    assert_eq!(progress[0]["quests"][0]["done"], 1);
    game.publish(&Feat { session, deed: Deed::Kill });
    let career: &Career = game.sessions().part(session)?;
    assert_eq!(career.visits, 2);
    assert_eq!(career.kills, 2);
    assert_eq!(career.quests, 1);

    game.fast_forward(Duration::from_hours(24));
    game.publish(&Feat { session, deed: Deed::Kill });
    assert_eq!(game.sessions().part::<Career>(session)?.quests, 2);
    game.finish()
}
