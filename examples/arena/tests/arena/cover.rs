//! A wall stands from x = 200 to 240, and from y = 200 to 400.

use std::f64::consts::FRAC_PI_2;

use arena::entities::{Coin, Fighter, Shot, Standing};
use arena::facts::Steer;
use playkernel::prelude::*;

use crate::stage::{Stage, fire_east, walk};

fn either_side_of_the_wall() -> ServiceResult<Stage> {
    let mut stage = Stage::new()?;
    stage.place(0, 100.0, 300.0);
    stage.place(1, 300.0, 300.0);
    stage.tick(1);
    Ok(stage)
}

#[test]
fn a_fighter_behind_cover_is_sent_only_once_they_step_out() -> ServiceResult {
    let mut stage = either_side_of_the_wall()?;
    assert_eq!(stage.seen_by::<Fighter>(0)?, [0]);
    assert_eq!(stage.seen_by::<Standing>(0)?.len(), 8, "everyone is on the scoreboard");

    stage.place(1, 300.0, 520.0);
    stage.tick(1);
    assert_eq!(stage.seen_by::<Fighter>(0)?, [0, 1]);
    stage.game.finish()
}

#[test]
fn a_fighter_in_the_open_is_sent_only_within_sight() -> ServiceResult {
    let mut stage = Stage::new()?;
    stage.place(0, 100.0, 50.0);
    stage.place(1, 715.0, 50.0);
    stage.place(2, 725.0, 50.0);
    stage.tick(1);
    assert_eq!(stage.seen_by::<Fighter>(0)?, [0, 1]);
    stage.game.finish()
}

#[test]
fn shots_and_coins_behind_cover_give_nobody_away() -> ServiceResult {
    let mut stage = either_side_of_the_wall()?;
    stage.place(2, 400.0, 340.0);
    stage.room().coins.insert(900, Coin { x: 350.0, y: 280.0 });
    stage.steer(1, Steer { aim: FRAC_PI_2, ..fire_east() })?;

    assert_eq!(stage.seen_by::<Shot>(2)?.len(), 1);
    assert_eq!(stage.seen_by::<Coin>(2)?, [900]);
    assert!(stage.seen_by::<Shot>(0)?.is_empty());
    assert!(stage.seen_by::<Shot>(1)?.is_empty(), "a page draws its own shots");
    assert!(stage.seen_by::<Coin>(0)?.is_empty());
    stage.game.finish()
}

#[test]
fn a_wall_stops_shots_and_fighters() -> ServiceResult {
    let mut stage = either_side_of_the_wall()?;
    for _ in 0..40 {
        stage.steer(0, Steer { fire: true, ..walk(1.0, 0.0) })?;
    }
    let shooter = stage.fighter(0)?;
    assert_eq!(shooter.x, 182.0);
    assert_eq!(shooter.fired, 5);
    assert_eq!(stage.fighter(1)?.health, 3);
    stage.game.finish()
}
