use playkernel_data::{Board, Leaderboards, Standing};

use crate::support::*;

crate::cases![
    a_score_reaches_another_server_and_each_rule_combines_as_it_says,
    rows_around_a_player_stop_at_the_ends_of_the_board,
    tied_players_have_one_rank_each_in_every_read_and_after_a_restart,
    a_score_stands_or_falls_with_its_transaction,
    a_board_larger_than_one_page_arrives_whole,
    mistakes_with_boards_are_errors_and_a_long_label_is_cut,
];

pub const DURABLE: &[crate::Case] =
    &[("a_score_whose_profile_is_not_stored_is_not_shown", a_score_whose_profile_is_not_stored_is_not_shown)];

const BEST: Board = Board::best("best");
const LAP: Board = Board::best("lap").lowest_first();
const RATING: Board = Board::latest("rating");
const KILLS: Board = Board::total("kills");

fn boot(world: &World) -> ServiceResult<Server> {
    boot_with(world, world.settings.clone())
}

fn boot_with(world: &World, settings: DataSettings) -> ServiceResult<Server> {
    let boards = Leaderboards::default().board(BEST).board(LAP).board(RATING).board(KILLS);
    world.boot_from(Kernel::builder().section(settings).service(boards), bank)
}

fn top(server: &mut Server, board: Board) -> Vec<Standing> {
    server.kernel.board(board).unwrap().top(usize::MAX)
}

fn scores(server: &mut Server, board: Board) -> Vec<i64> {
    top(server, board).iter().map(|standing| standing.score).collect()
}

/// Gives each of some new players, from `p0` on, a score on the board of kills.
fn score_all(server: &mut Server, scores: &[i64]) -> ServiceResult {
    for (session, &score) in server.join_many("p", scores.len())?.into_iter().zip(scores) {
        server.kernel.sessions().score(session, KILLS, score, "")?;
    }
    server.until(|server| server.kernel.board(KILLS).unwrap().len() == scores.len());
    Ok(())
}

fn a_score_reaches_another_server_and_each_rule_combines_as_it_says(world: &World) -> ServiceResult {
    let mut first = boot(world)?;
    let mut second = boot(world)?;
    let [red, blue] = first.join_rich(["red", "blue"])?;
    for board in [BEST, LAP, RATING, KILLS] {
        for (session, points) in [(red, 5), (red, 9), (red, -2), (red, 4), (blue, 6)] {
            first.kernel.sessions().score(session, board, points, "<b>'Red'\0")?;
        }
    }
    until([&mut first, &mut second], |[_, second]| scores(second, KILLS) == [16, 6]);
    until([&mut first, &mut second], |[_, second]| [BEST, LAP, RATING].iter().all(|&it| top(second, it).len() == 2));
    ensure_eq!([BEST, LAP, RATING].map(|board| scores(&mut second, board)), [[9, 6], [-2, 6], [6, 4]]);
    ensure_eq!(top(&mut second, KILLS)[0].label, "<b>'Red'\u{fffd}");

    // The total moves with the profile.
    let moved = second.kernel.start_session("red")?;
    until([&mut first, &mut second], |[_, second]| second.is_loaded(moved));
    ensure_eq!(second.kernel.sessions().score(moved, KILLS, 1, "Red")?, 17);
    first.kernel.sessions().clear_score(blue, KILLS)?;
    until([&mut first, &mut second], |servers| servers.iter_mut().all(|server| scores(server, KILLS) == [17]));
    Ok(())
}

fn rows_around_a_player_stop_at_the_ends_of_the_board(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    score_all(&mut server, &[10, 9, 8, 7, 6, 5, 4, 3, 2, 1])?;
    let board = server.kernel.board(KILLS)?;
    let ranks = |standings: Vec<Standing>| Vec::from_iter(standings.iter().map(|standing| standing.rank));
    for (player, first) in [("p0", 1), ("p1", 1), ("p4", 3), ("p8", 6), ("p9", 6)] {
        ensure_eq!(ranks(board.around(player, 5)), Vec::from_iter(first..first + 5));
    }
    ensure_eq!(board.around("p3", 99).len(), 10);
    ensure!(board.around("p3", 0).is_empty() && board.around("nobody", 5).is_empty());
    ensure_eq!(ranks(board.starting_at(9, 5)), [9, 10]);
    ensure!(board.starting_at(11, 5).is_empty() && board.starting_at(u32::MAX, usize::MAX).is_empty());
    ensure_eq!(ranks(board.among(["p7", "nobody", "p2", "p7"])), [3, 8]);
    ensure!(server.kernel.board(BEST)?.top(5).is_empty());
    Ok(())
}

fn tied_players_have_one_rank_each_in_every_read_and_after_a_restart(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    score_all(&mut server, &[3, 1, 3, 3, 1, 2, 3, i64::MAX, i64::MIN])?;
    let tied_at = server.kernel.utc_now();
    server.until(|server| server.kernel.utc_now() > tied_at + Duration::from_millis(50));
    let late = server.join("late")?;
    server.kernel.sessions().score(late, KILLS, 3, "")?;
    server.until(|server| top(server, KILLS).len() == 10);
    let before = top(&mut server, KILLS);
    ensure!(before.iter().map(|standing| standing.rank).eq(1..=10));
    ensure_eq!(before[5].player, "late".into());
    drop(server);

    let mut server = boot(world)?;
    ensure_eq!(top(&mut server, KILLS), before);
    let board = server.kernel.board(KILLS)?;
    for standing in &before {
        ensure_eq!(board.standing(&standing.player).as_ref(), Some(standing));
        ensure!(board.around(&standing.player, 3).contains(standing));
    }
    Ok(())
}

fn a_score_stands_or_falls_with_its_transaction(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    let [red] = server.join_rich(["red"])?;
    let denied: ServiceResult = server.kernel.sessions().transact(|transaction| {
        transaction.score(red, KILLS, 100, "Red")?;
        transaction.score(red, BEST, 100, "Red")?;
        deny("no")
    });
    ensure!(denied.is_err());
    server.kernel.sessions().transact(|transaction| Ok(transaction.score(red, KILLS, 1, "Red")?))?;
    server.until(|server| !top(server, KILLS).is_empty());
    ensure_eq!((scores(&mut server, KILLS), scores(&mut server, BEST)), (vec![1], vec![]));
    Ok(())
}

fn a_board_larger_than_one_page_arrives_whole(world: &World) -> ServiceResult {
    let mut first = boot(world)?;
    let mut second = boot(world)?;
    let all: Vec<_> = (0..2500).rev().collect();
    score_all(&mut first, &all)?;
    second.until(|server| server.kernel.board(KILLS).unwrap().len() == all.len());
    ensure_eq!(scores(&mut second, KILLS), all);
    Ok(())
}

fn mistakes_with_boards_are_errors_and_a_long_label_is_cut(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    let [red] = server.join_rich(["red"])?;
    let sessions = server.kernel.sessions();
    ensure_eq!(sessions.score(red, KILLS.weekly(), 1, ""), Err(DataError::UnknownBoard("kills")));
    sessions.score(red, KILLS, i64::MAX, &"€\0".repeat(100))?;
    ensure_eq!(sessions.score(red, KILLS, 1, ""), Err(DataError::ScoreOverflow("kills")));
    ensure!(server.kernel.board(Board::best("other")).is_err());
    server.until(|server| !top(server, KILLS).is_empty());
    ensure_eq!(top(&mut server, KILLS)[0].label, "€\u{fffd}".repeat(42) + "€");

    for second in [Board::best("kills"), Board::best(""), Board::best("@bans")] {
        let boards = Leaderboards::default().board(KILLS).board(second);
        ensure!(world.boot_from(Kernel::builder().section(world.settings.clone()).service(boards), bank).is_err());
    }
    Ok(())
}

fn a_score_whose_profile_is_not_stored_is_not_shown(world: &World) -> ServiceResult {
    let frail = DataSettings { lease: Duration::from_secs(1), ..world.settings.clone() };
    let mut dead = boot_with(world, frail)?;
    let [red, blue] = dead.join_rich(["red", "blue"])?;
    world.refuse("UPDATE OF data ON playkernel_profiles", "red")?;
    dead.kernel.sessions().score(red, KILLS, 5, "Red")?;
    dead.until(|server| server.has_fault("cannot be stored"));
    dead.kernel.sessions().score(blue, KILLS, 2, "Blue")?;
    dead.until(|server| !top(server, KILLS).is_empty());
    dead.crash();
    world.stop_refusing()?;

    let mut other = boot(world)?;
    ensure_eq!(scores(&mut other, KILLS), [2]);
    let red = other.join("red")?;
    ensure_eq!(other.kernel.sessions().score(red, KILLS, 1, "Red")?, 1);
    Ok(())
}
