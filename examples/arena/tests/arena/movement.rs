use arena::entities::Fighter;
use arena::facts::Steer;
use arena::map::{self, RADIUS, WALLS};
use arena::movement::{STRIDE, step};
use playkernel::Dice;
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use serde_json::json;

use crate::stage::{Stage, walk};

const WALK_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/arena/walk.json");
const INPUTS_IN_A_LEG: usize = 45;

/// A long walk into walls, corners and edges, in legs that each repeat one input.
fn long_walk() -> String {
    let mut dice = Dice::new(7);
    let mut fighter = Fighter { x: 100.0, y: 100.0, health: 3, ..Fighter::default() };
    let mut legs = Vec::new();
    let mut steps_along_walls = 0;
    for _ in 0..200 {
        let x = f64::from(dice.range(-100..=100)) / 100.0;
        let y = f64::from(dice.range(-100..=100)) / 100.0;
        let steer = Steer { fire: dice.chance(0.5), ..walk(x, y) };
        for _ in 0..INPUTS_IN_A_LEG {
            step(&mut fighter, &steer);
            let gaps = WALLS.iter().map(|wall| wall.nearest(fighter.at()).distance_to(fighter.at()));
            let gap = gaps.fold(f64::INFINITY, f64::min);
            assert!(gap > RADIUS - 1.0, "it is in a wall: {fighter:?}");
            steps_along_walls += u32::from(gap < RADIUS + 0.5);
        }
        legs.push(json!([[x, y, steer.fire], [fighter.x, fighter.y, fighter.reload, fighter.fired]]).to_string());
    }
    assert!(steps_along_walls > 500);
    let layout = json!({ "width": map::WIDTH, "height": map::HEIGHT, "walls": *WALLS });
    format!("{{\"layout\":{layout},\n\"inputsInALeg\":{INPUTS_IN_A_LEG},\n\"legs\":[\n{}\n]}}\n", legs.join(",\n"))
}

/// The TypeScript client's tests take the page's rule along the same walk.
#[test]
fn the_walk_that_the_page_must_match_is_current() -> ServiceResult {
    let walk = long_walk();
    if std::env::var_os("UPDATE_WALK").is_some() {
        std::fs::write(WALK_FILE, &walk)?;
    }
    assert!(walk == std::fs::read_to_string(WALK_FILE)?, "change web/movement.js too, and run with UPDATE_WALK=1");
    Ok(())
}

#[test]
fn sending_inputs_faster_gains_nothing() -> ServiceResult {
    let mut stage = Stage::new()?;
    stage.place(0, 100.0, 50.0);
    for _ in 0..5 {
        stage.game.intend(stage.sessions[0], walk(1.0, 0.0))?;
    }
    stage.tick(2);
    assert_eq!(stage.fighter(0)?.x, 100.0 + 2.0 * STRIDE);
    stage.game.finish()
}
