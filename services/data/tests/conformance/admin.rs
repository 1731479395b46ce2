//! What an operator does to records, scores, bans and links, beside a live server.

use playkernel::UtcTime;
use playkernel_data::admin::{AdminError, Export, Link, Order, Record, StoredRecord, WaitingLetters};
use playkernel_data::{Board, Leaderboards, Standing};

use crate::guilds::*;
use crate::support::*;

crate::cases![
    records_are_listed_by_kind_and_prefix_and_never_as_players,
    a_record_is_replaced_and_erased_between_a_servers_transactions,
    an_import_brings_back_scores_and_links_and_keeps_a_newer_link,
    an_import_that_would_take_an_account_or_write_another_list_changes_nothing,
    writing_a_profile_never_leaves_the_boards_at_odds_with_it,
    a_board_is_ranked_as_a_server_ranks_it,
    a_live_server_obeys_a_ban_and_its_lifting,
    an_erased_player_leaves_the_boards_and_their_account_is_free,
    being_erased_is_no_way_out_of_a_ban,
    an_import_leaves_a_ban_that_is_in_force,
    only_guests_who_never_came_back_are_pruned,
];

pub const GUEST: &str = "guest-1";
pub const KILLS: Board = Board::total("kills");
pub const LAP: Board = Board::best("lap").lowest_first();
const DAY: Duration = Duration::from_hours(24);

/// A server with accounts and two boards.
pub fn boot(world: &World) -> ServiceResult<Server> {
    boot_with(world, world.settings.clone())
}

pub fn boot_with(world: &World, settings: DataSettings) -> ServiceResult<Server> {
    let boards = Leaderboards::default().board(KILLS).board(LAP);
    world.boot_from(Kernel::builder().section(settings).service(boards), bank)
}

/// Runs a tool on another thread, while the server ticks.
fn beside<T: Send>(
    world: &World,
    server: &mut Server,
    work: impl FnOnce(&Admin) -> Result<T, AdminError> + Send,
) -> Result<T, AdminError> {
    let settings = &world.settings;
    std::thread::scope(|scope| {
        let tool = scope.spawn(move || work(&Admin::open(settings)?));
        server.until(|_| tool.is_finished());
        tool.join().unwrap()
    })
}

pub fn top(server: &mut Server, board: Board) -> Vec<Standing> {
    server.kernel.board(board).unwrap().top(usize::MAX)
}

fn scores(server: &mut Server, board: Board) -> Vec<i64> {
    top(server, board).iter().map(|standing| standing.score).collect()
}

pub fn link(server: &mut Server, session: SessionId, account: &str) -> ServiceResult {
    Ok(Later::of(server, |cx: &mut Cx<Game>, then| cx.link_account(session, account, then)).wait([server])?)
}

fn is_banned(server: &mut Server, player: &str) -> bool {
    server.kernel.with(|cx: &mut Cx<Game>| cx.ban_of(player)).unwrap().unwrap().is_some()
}

/// Whom a login with this id becomes.
fn player_of(server: &mut Server, id: &str) -> PlayerId {
    let session = server.kernel.start_session(id).unwrap();
    let player = server.kernel.sessions().player(session).unwrap().clone();
    server.kernel.end_session(session);
    player
}

fn players(world: &World) -> ServiceResult<Vec<String>> {
    let admin = Admin::open(&world.settings)?;
    Ok(admin.players().map(|player| player.map(|player| player.to_string())).collect::<Result<_, _>>()?)
}

fn export(world: &World, player: &str) -> ServiceResult<Export> {
    Ok(Admin::open(&world.settings)?.export(player)?.ok_or("nothing is stored")?)
}

/// The guest has 7 kills and the account `account-1`. `blue` has 3 kills.
fn with_a_linked_guest(world: &World) -> ServiceResult<(Server, SessionId)> {
    let mut server = boot(world)?;
    let [guest, blue] = server.join_rich([GUEST, "blue"])?;
    server.kernel.sessions().score(guest, KILLS, 7, "Secret name")?;
    server.kernel.sessions().score(blue, KILLS, 3, "Blue")?;
    link(&mut server, guest, "account-1")?;
    server.until(|server| scores(server, KILLS) == [7, 3]);
    Ok((server, guest))
}

/// Checks that no row holds any of these texts and, on SQLite, that no byte of the files does.
fn ensure_nowhere(world: &World, texts: &[&str]) -> ServiceResult {
    for text in texts {
        for (table, column) in [("profiles", "player"), ("letters", "player"), ("visits", "player")]
            .into_iter()
            .chain([("requests", "player"), ("entries", "player"), ("entries", "note")])
        {
            let rows = world.number(&format!("SELECT count(*) FROM playkernel_{table} WHERE {column} LIKE '%{text}%'"));
            ensure!(rows? == 0, "{text:?} is still in {table}");
        }
    }
    if let Backend::Sqlite = world.backend {
        for name in ["profiles", "profiles-wal"] {
            let bytes = std::fs::read(world.folder.path().join(name))?;
            let contents = String::from_utf8_lossy(&bytes);
            let found = texts.iter().find(|&text| contents.contains(text));
            ensure!(found.is_none(), "{found:?} is still in the file {name}");
        }
    }
    Ok(())
}

fn records_are_listed_by_kind_and_prefix_and_never_as_players(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    server.join_rich(["red"])?;
    for guild in ["eu/b", "eu/a", "eu%", "us/é"] {
        server.donate(guild, 5).wait([&mut server])?;
    }
    server.pay_order("order", "red", 1).wait([&mut server])?;
    let admin = Admin::open(&world.settings)?;
    admin.write_record("guild hall", "eu/c", StoredRecord { version: 1, bytes: vec![0] }, false)?;

    ensure_eq!(players(world)?, ["red"]);
    ensure_eq!(admin.record_kinds()?, ["guild", "guild hall", "playkernel.once"]);
    let keys = |kind, prefix| admin.record_keys(kind, prefix).collect::<Result<Vec<_>, _>>();
    ensure_eq!(keys("guild", "")?, ["eu%", "eu/a", "eu/b", "us/é"]);
    ensure_eq!(keys("guild", "eu/")?, ["eu/a", "eu/b"]);
    ensure_eq!(keys("guild", "eu%")?, ["eu%"]);
    ensure!(keys("gui", "")?.is_empty() && keys("guild", "\0")?.is_empty());
    ensure_eq!(admin.read_record("guild", "us/é")?.ok_or("no guild")?.value::<Guild>()?.gold, 5);
    ensure_eq!(admin.read_record("guild", "us")?, None);
    ensure_eq!(admin.read("\u{1f}guild\u{1f}eu/a")?, None);
    ensure!(admin.erase("\u{1f}guild\u{1f}eu/a").is_err());
    Ok(())
}

fn a_record_is_replaced_and_erased_between_a_servers_transactions(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    server.donate("Knights", 5).wait([&mut server])?;
    let five = Admin::open(&world.settings)?.read_record("guild", "Knights")?.ok_or("no guild")?;
    server.donate("Knights", 10).wait([&mut server])?;
    let refused = beside(world, &mut server, |admin| admin.write_record("guild", "Knights", five.clone(), false));
    ensure!(matches!(refused, Err(AdminError::RecordExists { .. })));
    ensure_eq!(server.donate("Knights", 1).wait([&mut server])?, 16);
    beside(world, &mut server, |admin| admin.write_record("guild", "Knights", five.clone(), true))?;
    ensure_eq!(server.donate("Knights", 1).wait([&mut server])?, 6);

    // The server asks for the record again in every tick.
    let settings = world.settings.clone();
    let tool = std::thread::spawn(move || Admin::open(&settings)?.erase_record("guild", "Knights"));
    server.until(|server| {
        server.donate("Knights", 0);
        tool.is_finished()
    });
    tool.join().map_err(|_| "it panicked")??;
    ensure_eq!(server.donate("Knights", 1).wait([&mut server])?, 1);
    ensure!(server.game().faults.is_empty(), "{:?}", server.game().faults);
    Ok(())
}

fn an_import_brings_back_scores_and_links_and_keeps_a_newer_link(world: &World) -> ServiceResult {
    let (mut server, guest) = with_a_linked_guest(world)?;
    let before = export(world, GUEST)?;
    ensure_eq!(export(world, "account-1")?, before);
    ensure_eq!(Vec::from_iter(before.scores.iter().map(|it| (&*it.board, it.points))), [("kills", 7)]);

    server.kernel.sessions().score(guest, KILLS, 10, "Cheat")?;
    server.kernel.sessions().score(guest, LAP, 1, "Cheat")?;
    link(&mut server, guest, "account-2")?;
    server.until(|server| scores(server, LAP) == [1]);
    let refused = beside(world, &mut server, |admin| admin.import(before.clone(), false));
    ensure!(matches!(refused, Err(AdminError::Exists(_))));
    beside(world, &mut server, |admin| admin.import(before.clone(), true))?;
    let mut after = export(world, GUEST)?;
    ensure_eq!(after.links.pop().map(|link| link.account), Some(PlayerId::from("account-2")));
    ensure_eq!(after, before);
    server.until(|server| scores(server, KILLS) == [7, 3] && scores(server, LAP).is_empty());
    ensure_eq!(player_of(&mut server, "account-2"), PlayerId::from(GUEST));
    ensure_eq!(top(&mut server, KILLS)[0].label, "Secret name");

    let elsewhere = World::new(world.backend.clone());
    let mut server = boot(&elsewhere)?;
    beside(&elsewhere, &mut server, |admin| admin.import(before.clone(), false))?;
    ensure_eq!(players(&elsewhere)?, [GUEST]);
    drop(server);
    let mut server = boot(&elsewhere)?;
    let guest = server.join("account-1")?;
    ensure_eq!((server.gold(guest)?, server.kernel.sessions().score(guest, KILLS, 1, "")?), (100, 8));
    let [other] = server.join_rich(["guest-2"])?;
    ensure!(link(&mut server, other, "account-1").is_err());
    Ok(())
}

fn an_import_that_would_take_an_account_or_write_another_list_changes_nothing(world: &World) -> ServiceResult {
    let (mut server, _) = with_a_linked_guest(world)?;
    let guest = export(world, GUEST)?;
    let mut green = Export::new("green", guest.profile.clone());
    let mut refusal = |export: &Export| {
        beside(world, &mut server, |admin| admin.import(export.clone(), true)).expect_err("it was stored").to_string()
    };
    for (account, cause) in [("account-1", "already has"), ("blue", "already has"), ("guest-2", "not an account")] {
        green.links = vec![Link { account: account.into(), at: UtcTime::default() }];
        ensure!(refusal(&green).contains(cause));
    }
    green.links.clear();
    green.scores = [guest.scores.clone(), guest.scores.clone()].concat();
    ensure!(refusal(&green).contains("twice"));
    green.scores[1].board = "@links".into();
    ensure!(refusal(&green).contains("\"@links\" cannot be a board"));
    ensure!(refusal(&Export::new("account-1", Record::default())).contains("logs in as \"guest-1\""));
    let erased = beside(world, &mut server, |admin| admin.erase_record("playkernel.account", "account-1"));
    ensure!(matches!(erased, Err(AdminError::PartOfALink)));
    ensure_eq!(players(world)?, ["blue", GUEST]);
    ensure_eq!((export(world, GUEST)?, server.kernel.sessions().len()), (guest, 2));
    Ok(())
}

fn writing_a_profile_never_leaves_the_boards_at_odds_with_it(world: &World) -> ServiceResult {
    let (mut server, _) = with_a_linked_guest(world)?;
    let before = export(world, GUEST)?;
    beside(world, &mut server, |admin| admin.write(GUEST, before.profile.clone(), true))?;
    ensure_eq!(export(world, GUEST)?, before);
    let refused = beside(world, &mut server, |admin| admin.write("blue", before.profile.clone(), true));
    ensure!(matches!(refused, Err(AdminError::ScoresDiffer(_))));
    beside(world, &mut server, |admin| admin.write(GUEST, Record::default(), true))?;
    server.until(|server| scores(server, KILLS) == [3]);
    ensure_eq!(export(world, GUEST)?.links, before.links);
    Ok(())
}

fn a_board_is_ranked_as_a_server_ranks_it(world: &World) -> ServiceResult {
    let (mut server, guest) = with_a_linked_guest(world)?;
    for (number, session) in (0..).zip(server.join_many("p", 30)?) {
        server.kernel.sessions().score(session, KILLS, number % 4 - 1, "tied")?;
        server.kernel.sessions().score(session, LAP, number % 3, "tied")?;
    }
    server.kernel.sessions().clear_score(guest, KILLS)?;
    server.confirm(None)?;
    server.until(|server| top(server, KILLS).len() == 31 && top(server, LAP).len() == 30);
    let admin = Admin::open(&world.settings)?;
    ensure_eq!(admin.boards()?, ["kills", "lap"]);
    ensure_eq!(admin.board("kills", Order::HighestFirst)?, top(&mut server, KILLS));
    ensure_eq!(admin.board("lap", Order::LowestFirst)?, top(&mut server, LAP));
    ensure!(admin.board("@links", Order::HighestFirst)?.is_empty());
    Ok(())
}

fn a_live_server_obeys_a_ban_and_its_lifting(world: &World) -> ServiceResult {
    let (mut server, guest) = with_a_linked_guest(world)?;
    ensure!(beside(world, &mut server, |admin| admin.ban("rde", "cheating", None)).is_err());
    beside(world, &mut server, |admin| admin.ban("account-1", "cheating", Some(DAY)))?;
    server.until(|server| !server.kernel.sessions().contains(guest));
    ensure!(server.game().ends[0].contains("banned until") && server.game().ends[0].contains("cheating"));
    let ban = export(world, GUEST)?.ban.ok_or("no ban")?;
    ensure_eq!(ban.until, Some(ban.at + DAY));

    ensure!(beside(world, &mut server, |admin| admin.unban(GUEST))?);
    ensure!(!beside(world, &mut server, |admin| admin.unban(GUEST))?);
    server.until(|server| !is_banned(server, GUEST));
    let guest = server.join("account-1")?;
    ensure_eq!(server.gold(guest)?, 100);
    ensure_eq!(players(world)?, ["blue", GUEST]);
    Ok(())
}

fn an_erased_player_leaves_the_boards_and_their_account_is_free(world: &World) -> ServiceResult {
    let (mut server, guest) = with_a_linked_guest(world)?;
    link(&mut server, guest, "account-2")?;
    beside(world, &mut server, |admin| admin.ban(GUEST, "long over", Some(Duration::from_millis(1))))?;
    server.kernel.end_session(guest);
    server.act(|cx| cx.send_letter("account-2", &Gift(1)))?;
    server.confirm(None)?;
    server.join(GUEST)?;
    beside(world, &mut server, |admin| admin.erase("account-1"))?;
    server.until(|server| scores(server, KILLS) == [3] && server.kernel.sessions().len() == 1);
    ensure_eq!(players(world)?, ["blue"]);
    ensure_nowhere(world, &[GUEST, "account-", "Secret name", "long over"])?;

    server.until(|server| player_of(server, "account-1") == "account-1".into());
    let [other] = server.join_rich(["guest-2"])?;
    link(&mut server, other, "account-2")
}

fn being_erased_is_no_way_out_of_a_ban(world: &World) -> ServiceResult {
    let (mut server, _) = with_a_linked_guest(world)?;
    beside(world, &mut server, |admin| admin.ban(GUEST, "for what they said", None).and(admin.erase(GUEST)))?;
    ensure_nowhere(world, &[GUEST, "account-", "what they said"])?;
    drop(server);
    let mut server = boot(world)?;
    for id in [GUEST, "account-1"] {
        ensure!(server.kernel.start_session(id).is_err_and(|error| error.to_string().contains("you are banned")));
    }
    ensure!(beside(world, &mut server, |admin| admin.unban("account-1"))?);
    server.until(|server| !is_banned(server, "account-1"));
    ensure!(is_banned(&mut server, GUEST));
    Ok(())
}

fn an_import_leaves_a_ban_that_is_in_force(world: &World) -> ServiceResult {
    world.boot()?.join_rich(["red"])?;
    let admin = Admin::open(&world.settings)?;
    let never_banned = export(world, "red")?;
    admin.ban("red", "spam", Some(DAY))?;
    let banned_for_a_day = export(world, "red")?;
    admin.ban("red", "cheating", None)?;
    let banned_for_ever = export(world, "red")?;
    for backup in [never_banned, banned_for_a_day.clone()] {
        admin.import(backup, true)?;
        ensure_eq!(export(world, "red")?, banned_for_ever);
    }
    admin.unban("red")?;
    admin.import(banned_for_a_day.clone(), true)?;
    ensure_eq!(export(world, "red")?, banned_for_a_day);
    Ok(())
}

fn only_guests_who_never_came_back_are_pruned(world: &World) -> ServiceResult {
    let (mut server, _) = with_a_linked_guest(world)?;
    server.join_many("guest-gone", 510)?;
    let [gone, ..] = server.join_rich(["guest-gone", "guest-banned", "guest-back", "guest-online", "guests"])?;
    server.kernel.sessions().score(gone, KILLS, 5, "Gone")?;
    let paid = server.join("guest-paid")?;
    server.kernel.end_session(paid);
    server.act(|cx| cx.send_letter("guest-paid", &Gift(1)))?;
    beside(world, &mut server, |admin| admin.ban("guest-banned", "cheating", None))?;
    server.kernel.shutdown()?;
    drop(server);

    let mut server = boot(world)?;
    server.join("guest-online")?;
    let age = "UPDATE playkernel_visits SET at = at -";
    world.either(&format!("{age} 31 * 86400"), &format!("{age} interval '31 days'"))?;
    let mut other = boot(world)?;
    other.join("guest-back")?;
    other.kernel.shutdown()?;
    let admin = Admin::open(&world.settings)?;
    ensure!(matches!(admin.prune(DAY / 2, WaitingLetters::Keep), Err(AdminError::ShortAbsence)));
    ensure_eq!(
        (admin.prune(DAY * 32, WaitingLetters::Keep)?, admin.prune(Duration::MAX, WaitingLetters::Keep)?),
        (0, 0)
    );
    ensure_eq!(admin.absent_guests(DAY * 30, WaitingLetters::Keep)?.collect::<Result<Vec<_>, _>>()?.len(), 512);

    ensure_eq!(scores(&mut server, KILLS), [7, 5, 3]);
    ensure_eq!(beside(world, &mut server, |admin| admin.prune(DAY * 30, WaitingLetters::Keep))?, 512);
    ensure_eq!(players(world)?, ["blue", GUEST, "guest-back", "guest-online", "guest-paid", "guests"]);
    ensure_eq!(beside(world, &mut server, |admin| admin.prune(DAY * 30, WaitingLetters::Delete))?, 1);
    server.until(|server| scores(server, KILLS) == [7, 3]);
    ensure!(is_banned(&mut server, "guest-banned"));
    Ok(())
}
