use std::time::Duration;

use arena::TICK;
use arena::entities::{Round, Standing};
use arena::facts::{Feat, Kill, Line};
use arena::room::{Match, ROUND};
use playkernel::prelude::*;
use playkernel_bridge::prelude::*;
use playkernel_state::prelude::*;

use crate::stage::Stage;

fn bots_seen_by(game: &mut TestKernel, session: SessionId) -> ServiceResult<usize> {
    Ok(game.mirror::<Standing>(session)?.values().filter(|standing| standing.is_bot).count())
}

#[test]
fn matches_fill_in_turn_and_bots_take_the_free_seats() -> ServiceResult {
    let Stage { mut game, sessions, .. } = Stage::new()?;
    let ninth = game.join("ninth")?;
    game.advance(TICK);
    assert_eq!(bots_seen_by(&mut game, sessions[0])?, 0);
    assert_eq!(bots_seen_by(&mut game, ninth)?, 7);
    assert_eq!(game.mirror::<Round>(ninth)?[&0].match_number, 2);

    game.leave(sessions[3])?;
    game.advance(TICK);
    assert_eq!(bots_seen_by(&mut game, sessions[0])?, 1);
    let tenth = game.join("tenth")?;
    game.advance(TICK);
    assert_eq!(game.mirror::<Round>(tenth)?[&0].match_number, 1);

    game.leave(ninth)?;
    game.advance(TICK);
    assert_eq!(game.scopes().rooms::<Match>().count(), 1, "bots do not play on alone");
    game.finish()
}

#[test]
fn a_reload_keeps_the_seat_the_place_and_the_score() -> ServiceResult {
    let mut stage = Stage::new()?;
    stage.place(2, 100.0, 300.0);
    stage.room().contenders[2].standing.score = 11;
    stage.game.cut(stage.sessions[2])?;
    stage.tick(1);
    assert!(stage.game.mirror::<Standing>(stage.sessions[0])?[&2].is_away);

    stage.sessions[2] = stage.game.join("player 2")?;
    stage.tick(1);
    let standings = stage.game.mirror::<Standing>(stage.sessions[2])?;
    assert_eq!(standings[&2].score, 11);
    assert!(!standings[&2].is_away);
    assert_eq!(stage.fighter(2)?.y, 300.0);
    stage.game.finish()
}

#[test]
fn a_round_ends_with_its_standings_and_the_next_begins_from_nothing() -> ServiceResult {
    let mut stage = Stage::new()?;
    let session = stage.sessions[0];
    stage.room().contenders[5].standing.score = 3;
    stage.room().ends_at = Duration::ZERO;
    stage.tick(30);
    assert!(stage.game.mirror::<Round>(session)?[&0].is_over);
    assert_eq!(stage.game.mirror::<Standing>(session)?[&5].score, 3);
    stage.game.expect_received(session, &Line { speaker: None, text: "Guest er 5 won a round".into() })?;

    stage.tick(8 * 30);
    let rounds = stage.game.mirror::<Round>(session)?;
    assert_eq!(rounds[&0].number, 2);
    assert!(!rounds[&0].is_over);
    assert_eq!(stage.game.mirror::<Standing>(session)?[&5].score, 0);
    stage.game.finish()
}

#[test]
fn nobody_wins_a_round_in_which_nobody_scored() -> ServiceResult {
    let mut stage = Stage::new()?;
    stage.room().ends_at = Duration::ZERO;
    stage.tick(1);
    assert!(stage.room().is_over);
    stage.game.expect_none::<Feat>()?;
    stage.game.finish()
}

fn standings_after_a_round_of_bots() -> ServiceResult<Vec<Standing>> {
    let mut game = arena::test_kernel()?;
    let red = game.join("red")?;
    game.advance(ROUND + Duration::from_secs(1));
    assert!(game.mirror::<Round>(red)?[&0].is_over);
    assert!(game.count::<Kill>() > 10);
    Ok(game.mirror::<Standing>(red)?.into_values().collect())
}

#[test]
fn bots_fight_and_find_coins_and_the_same_seed_gives_the_same_round() -> ServiceResult {
    let standings = standings_after_a_round_of_bots()?;
    for bot in standings.iter().filter(|standing| standing.is_bot) {
        assert!(bot.score > bot.kills * 5, "{} found no coin", bot.name);
    }
    assert_eq!(standings, standings_after_a_round_of_bots()?);
    Ok(())
}
