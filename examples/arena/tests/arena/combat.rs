use std::time::Duration;

use arena::entities::Standing;
use arena::facts::{Kill, Steer};
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_state::prelude::*;

use crate::stage::{Stage, fire_east, walk};

fn face_to_face() -> ServiceResult<Stage> {
    let mut stage = Stage::new()?;
    stage.place(0, 100.0, 50.0);
    stage.place(1, 160.0, 50.0);
    stage.tick(30);
    Ok(stage)
}

#[test]
fn three_hits_are_a_kill_and_the_victim_counts_down_to_a_shielded_return() -> ServiceResult {
    let mut stage = face_to_face()?;
    for _ in 0..20 {
        stage.steer(0, fire_east())?;
    }
    let victim = stage.fighter(1)?;
    assert_eq!(victim.health, 0);
    assert_eq!(victim.back_in, 3);
    let onlooker = stage.sessions[7];
    assert_eq!(stage.game.received::<Kill>(onlooker)?.len(), 1);
    assert_eq!(stage.game.mirror::<Standing>(onlooker)?[&0].score, 5);

    stage.tick(75);
    assert_eq!(stage.fighter(1)?.back_in, 1);
    stage.tick(20);
    assert!(stage.fighter(1)?.is_shielded);
    stage.place(1, 160.0, 50.0);
    for _ in 0..20 {
        stage.steer(0, fire_east())?;
    }
    assert_eq!(stage.fighter(1)?.health, 3);
    stage.game.finish()
}

/// The target walks out of the line of fire, and then a shot comes from a page that is this far behind.
fn health_after_a_dodge(ticks_since_dodge: u32, lag: Duration) -> ServiceResult<u8> {
    let mut stage = face_to_face()?;
    for _ in 0..5 {
        stage.steer(1, walk(0.0, 1.0))?;
    }
    stage.tick(ticks_since_dodge);
    let now = stage.game.probe(|cx| cx.now());
    let seen_at = now.saturating_sub(lag).as_secs_f64() * 1000.0;
    stage.steer(0, Steer { seen_at: Some(seen_at), ..fire_east() })?;
    stage.tick(5);
    Ok(stage.fighter(1)?.health)
}

#[test]
fn a_shot_hits_what_its_shooter_saw() -> ServiceResult {
    assert_eq!(health_after_a_dodge(0, Duration::from_millis(250))?, 2);
    assert_eq!(health_after_a_dodge(0, Duration::ZERO)?, 3);
    Ok(())
}

#[test]
fn claiming_a_long_lag_does_not_hit_an_old_place() -> ServiceResult {
    assert_eq!(health_after_a_dodge(20, Duration::from_millis(1000))?, 3);
    Ok(())
}
