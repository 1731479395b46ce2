//! The real game in a test kernel, as its players' clients see it.

mod careers;
mod combat;
mod cover;
mod lobby;
mod matches;
mod movement;
mod stage;
mod weekly;

#[test]
fn the_pages_types_are_current() {
    let types = arena::typescript().unwrap();
    assert_eq!(types, include_str!("../../web/game.d.ts"), "run `arena --types > web/game.d.ts`");
}
