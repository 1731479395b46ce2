use crate::guilds::*;
use crate::support::*;

crate::cases![
    a_ban_ends_a_session_on_another_server_and_holds_after_a_restart,
    a_ban_ends_when_it_is_lifted_or_runs_out,
    a_mistyped_player_is_not_banned_and_a_long_reason_is_cut,
    a_linked_account_logs_in_as_the_guest_on_every_server,
    an_account_is_linked_to_one_player_only,
    letters_and_bans_follow_a_link,
    a_server_that_has_not_heard_of_a_link_still_pays_and_bans_its_player,
];

pub const DURABLE: &[crate::Case] = &[(
    "a_link_that_is_under_way_when_its_guest_is_erased_never_lands",
    a_link_that_is_under_way_when_its_guest_is_erased_never_lands,
)];

const GUEST: &str = "guest-1";

/// Notes whom its guard sees.
#[derive(Default)]
struct Moderator(Vec<PlayerId>);

impl Service for Moderator {
    fn needs(needs: &mut Needs) {
        needs.service::<DataDriver>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.at(1000).on_ask(|moderator, _, join: &mut MayJoin| {
            moderator.0.push(join.player.clone());
            Ok(())
        });
        Ok(())
    }
}

fn boot(world: &World) -> ServiceResult<Server> {
    let builder = Kernel::builder().section(world.settings.clone());
    world.boot_from(builder.service(Moderator::default()), bank)
}

fn ban(server: &mut Server, player: &str, length: Option<Duration>) -> Done {
    Later::of(server, |cx: &mut Cx<Moderator>, then| cx.ban(player, "cheating", length, then))
}

fn link(server: &mut Server, session: SessionId, account: &str) -> Done {
    Later::of(server, |cx: &mut Cx<Moderator>, then| cx.link_account(session, account, then))
}

fn is_banned(server: &mut Server, player: &str) -> bool {
    server.kernel.with(|cx: &mut Cx<Moderator>| cx.ban_of(player)).unwrap().unwrap().is_some()
}

fn refusal(server: &mut Server, player: &str) -> String {
    server.kernel.start_session(player).expect_err("they got in").to_string()
}

fn a_ban_ends_a_session_on_another_server_and_holds_after_a_restart(world: &World) -> ServiceResult {
    let mut first = boot(world)?;
    let mut second = boot(world)?;
    let [red, blue] = second.join_rich(["red", "blue"])?;
    ban(&mut first, "red", None).wait([&mut first])?;
    second.until(|server| !server.kernel.sessions().contains(red));
    ensure_eq!(second.game().ends, [r#"red: Kicked("you are banned: cheating")"#]);
    ensure!(second.kernel.sessions().contains(blue));
    ensure!(refusal(&mut second, "red").contains("you are banned: cheating"));
    drop((first, second));
    ensure!(refusal(&mut world.boot()?, "red").contains("you are banned: cheating"));
    Ok(())
}

fn a_ban_ends_when_it_is_lifted_or_runs_out(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    server.join_rich(["red", "blue"])?;
    ban(&mut server, "red", Some(Duration::MAX)).wait([&mut server])?;
    ensure!(is_banned(&mut server, "red"), "a ban should hold here once it is confirmed");
    Later::of(&mut server, |cx: &mut Cx<Moderator>, then| cx.unban("red", then)).wait([&mut server])?;
    let red = server.join("red")?;
    ensure_eq!(server.gold(red)?, 100);

    ban(&mut server, "blue", Some(Duration::from_hours(1))).wait([&mut server])?;
    ensure!(refusal(&mut server, "blue").contains("you are banned until"));
    ban(&mut server, "blue", Some(Duration::from_millis(300))).wait([&mut server])?;
    server.until(|server| !is_banned(server, "blue"));
    server.join("blue")?;
    Ok(())
}

fn a_mistyped_player_is_not_banned_and_a_long_reason_is_cut(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    server.join_rich(["red"])?;
    ensure_eq!(ban(&mut server, "rde", None).wait([&mut server]), Err(DataError::NoSuchPlayer("rde".into()).into()));
    ensure!(!is_banned(&mut server, "red") && !is_banned(&mut server, "rde"));
    let reason = "x".repeat(257);
    Later::of(&mut server, |cx: &mut Cx<Moderator>, then| cx.ban("red", &reason, None, then)).wait([&mut server])?;
    ensure_eq!(refusal(&mut server, "red").matches('x').count(), 256);
    Ok(())
}

fn a_linked_account_logs_in_as_the_guest_on_every_server(world: &World) -> ServiceResult {
    let mut first = boot(world)?;
    let mut second = boot(world)?;
    let [guest] = first.join_rich([GUEST])?;
    link(&mut first, guest, "red").wait([&mut first])?;
    let here = first.join("red")?;
    ensure_eq!((first.gold(here)?, first.kernel.sessions().len()), (100, 1));
    ensure_eq!(first.kernel.service::<Moderator>().unwrap().0, [GUEST, GUEST].map(PlayerId::from));

    // This server may not have heard yet. If so, it ends the session once it has, and the client comes again.
    drop(first);
    second.until(|server| {
        if server.kernel.sessions().is_empty() {
            server.kernel.start_session("red").unwrap();
        }
        let session = server.kernel.sessions().of_player(GUEST);
        session.is_some_and(|session| server.gold(session).is_ok_and(|gold| gold == 100))
    });
    drop(second);
    let mut third = boot(world)?;
    let there = third.join("red")?;
    ensure_eq!(third.gold(there)?, 100);
    Ok(())
}

fn an_account_is_linked_to_one_player_only(world: &World) -> ServiceResult {
    let mut first = boot(world)?;
    let mut second = boot(world)?;
    let [one, _] = first.join_rich([GUEST, "veteran"])?;
    let [two] = second.join_rich(["guest-2"])?;
    let taken = |account: &str| Err(DataError::AccountTaken(account.into()).into());
    ensure_eq!(link(&mut first, one, "veteran").wait([&mut first]), taken("veteran"));

    let links = [link(&mut first, one, "red"), link(&mut second, two, "red")];
    let results = links.map(|link| link.wait([&mut first, &mut second]));
    ensure!(results.contains(&Ok(())) && results.contains(&taken("red")), "{results:?}");
    let again = [link(&mut first, one, "red"), link(&mut second, two, "red")];
    ensure_eq!(again.map(|link| link.wait([&mut first, &mut second])), results);

    let to_a_guest = first.kernel.with(|cx: &mut Cx<Moderator>| cx.link_account(one, "guest-3", |_, _| {})).unwrap();
    ensure!(matches!(to_a_guest, Err(DataError::BadAccount(_))));
    Ok(())
}

fn letters_and_bans_follow_a_link(world: &World) -> ServiceResult {
    let mut server = boot(world)?;
    let [guest] = server.join_rich([GUEST])?;
    server.act(|cx| cx.send_letter("red", &Gift(1)))?;
    link(&mut server, guest, "red").wait([&mut server])?;
    server.pay_order("order", "red", 5).wait([&mut server])?;
    server.until(|server| server.gold(guest).unwrap() == 106);

    ban(&mut server, "red", None).wait([&mut server])?;
    server.until(|server| server.kernel.sessions().is_empty());
    ensure!(refusal(&mut server, "red").contains("banned") && refusal(&mut server, GUEST).contains("banned"));
    Ok(())
}

fn a_server_that_has_not_heard_of_a_link_still_pays_and_bans_its_player(world: &World) -> ServiceResult {
    let mut first = boot(world)?;
    let mut second = boot(world)?;
    let [guest, other] = first.join_rich([GUEST, "guest-2"])?;
    // Its trip leaves it with nothing due, so that it hears of the links only after it is asked.
    second.guild_gold("none")?;
    link(&mut first, guest, "red").wait([&mut first])?;
    link(&mut first, other, "blue").wait([&mut first])?;
    let answers = [second.pay_order("order", "red", 5), ban(&mut second, "blue", None)];
    for answer in answers {
        answer.wait([&mut second])?;
    }
    first.until(|server| server.gold(guest).unwrap() == 105 && !server.kernel.sessions().contains(other));
    ensure!(refusal(&mut first, "guest-2").contains("banned"));
    Ok(())
}

fn a_link_that_is_under_way_when_its_guest_is_erased_never_lands(world: &World) -> ServiceResult {
    let settings = DataSettings { lease: Duration::from_secs(1), ..world.settings.clone() };
    let mut server =
        world.boot_from(Kernel::builder().section(settings.clone()).service(Moderator::default()), bank)?;
    let [guest] = server.join_rich([GUEST])?;
    let linked = link(&mut server, guest, "red");
    // The server is not ticked meanwhile, so the guest is taken from it once its lease has run out.
    Admin::open(&settings)?.erase(GUEST)?;
    ensure!(linked.wait([&mut server]).is_err());
    drop(server);
    ensure_eq!(world.number("SELECT count(*) FROM playkernel_entries WHERE player IS NOT NULL")?, 0);
    Ok(())
}
