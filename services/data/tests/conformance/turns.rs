//! One turn's changes are stored together.

use playkernel_data::MAX_PLAYERS_PER_TURN;

use crate::Case;
use crate::support::*;

crate::cases![confirming_one_player_stores_all_of_the_turn];

/// These need a store in which nothing happens unless game time moves.
pub const IN_GAME_TIME: &[Case] = &[
    ("a_change_that_is_due_takes_the_rest_of_its_turn_along", a_change_that_is_due_takes_the_rest_of_its_turn_along),
    ("a_turn_is_kept_whole_up_to_its_limit", a_turn_is_kept_whole_up_to_its_limit),
];

/// Gives each session one more gold, in one turn.
fn reward(server: &mut Server, sessions: &[SessionId]) -> ServiceResult {
    server.act(|cx| {
        for &session in sessions {
            cx.sessions().part_mut::<Wallet>(session)?.gold += 1;
        }
        Ok(())
    })
}

/// Stops a server with only what it has staged, as a kill just after its last batch would.
fn stop_unsaved(mut server: Server, sessions: &[SessionId]) -> ServiceResult {
    for &session in sessions {
        std::mem::take(server.kernel.sessions().data_mut(session)?);
    }
    Ok(server.kernel.shutdown()?)
}

fn confirming_one_player_stores_all_of_the_turn(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red, blue, green] = server.join_rich(["red", "blue", "green"])?;
    reward(&mut server, &[blue, green])?;
    server.act(|cx| {
        cx.sessions().part_mut::<Wallet>(red)?.gold -= 10;
        cx.confirm(red, |cx, _| cx.news.push("confirmed".into()))?;
        cx.defer(move |cx| {
            cx.sessions().part_mut::<Wallet>(blue)?.gold += 10;
            Ok(())
        });
        ServiceResult::Ok(())
    })?;
    server.until(|server| !server.game().news.is_empty());
    stop_unsaved(server, &[red, blue, green])?;
    ensure_eq!([world.gold("red")?, world.gold("blue")?, world.gold("green")?], [90, 111, 101]);
    Ok(())
}

fn a_change_that_is_due_takes_the_rest_of_its_turn_along(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let sessions @ [red, blue, green] = server.join_rich(["red", "blue", "green"])?;
    let began = server.kernel.now();
    reward(&mut server, &[red])?;
    server.kernel.tick(began + Duration::from_millis(400));
    reward(&mut server, &[red, blue])?;
    reward(&mut server, &[green])?;
    server.kernel.tick(began + Duration::from_millis(700));
    stop_unsaved(server, &sessions)?;
    ensure_eq!([world.gold("red")?, world.gold("blue")?, world.gold("green")?], [102, 101, 100]);
    Ok(())
}

fn a_turn_is_kept_whole_up_to_its_limit(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let sessions = server.join_many("p", MAX_PLAYERS_PER_TURN + 1)?;
    reward(&mut server, &sessions)?;
    server.confirm(sessions[0])?;
    stop_unsaved(server, &sessions)?;
    ensure_eq!((world.gold("p31")?, world.gold("p32")?), (1, 0));
    Ok(())
}
