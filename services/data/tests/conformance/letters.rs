use playkernel_data::MAX_LETTER_BYTES;

use crate::support::*;

crate::cases![
    a_gift_to_an_offline_player_is_applied_exactly_once,
    a_gift_reaches_a_player_who_is_online_on_another_server,
    a_letter_that_fails_or_is_unknown_waits_for_a_server_that_can_apply_it,
    a_flood_of_letters_that_fail_holds_up_nobody_elses,
    letters_have_limits_and_one_handler,
    what_a_failed_handler_posted_is_never_heard,
    a_letter_from_an_older_version_is_migrated_and_one_from_a_newer_waits,
    a_letter_that_would_not_read_back_is_not_sent,
    letters_come_in_the_order_sent_whoever_they_are_for,
    a_backlog_of_letters_is_spread_over_ticks,
];

fn a_gift_to_an_offline_player_is_applied_exactly_once(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let [red] = server.join_rich(["red"])?;
    server.kernel.sessions().transact(|transaction| {
        transaction.part::<Wallet>(red)?.gold -= 30;
        Ok(transaction.send(red, "blue", &Gift(30))?)
    })?;
    server.act(|cx| cx.send_letter("blue", &Gift(5)))?;
    server.confirm(None)?;
    for _ in 0..3 {
        let blue = server.join("blue")?;
        ensure_eq!(server.gold(blue)?, 35);
    }
    drop(server);
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (70, 35));
    Ok(())
}

fn a_gift_reaches_a_player_who_is_online_on_another_server(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    let blue = second.join("blue")?;
    for total in [5, 10] {
        first.act(|cx| cx.send_letter("blue", &Gift(5)))?;
        until([&mut first, &mut second], |[_, second]| second.gold(blue).unwrap() >= total);
        ensure_eq!(second.gold(blue)?, total);
    }
    Ok(())
}

fn a_letter_that_fails_or_is_unknown_waits_for_a_server_that_can_apply_it(world: &World) -> ServiceResult {
    let mut unaware = world.boot_with(world.settings.clone(), |cx| Ok(cx.declare::<Wallet>()?))?;
    unaware.act(|cx| cx.send_letter("red", &Gift(5)))?;
    unaware.confirm(None)?;
    unaware.join_rich(["red"])?;
    drop(unaware);

    let mut failing = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<Wallet>()?;
        Ok(cx.on_letter(|_, transaction, _, mail: Mail<Gift>| {
            transaction.part::<Wallet>(mail.session)?.gold += 1000;
            Err("the bag is full".into())
        })?)
    })?;
    let red = failing.join("red")?;
    failing.confirm(red)?;
    ensure_eq!(failing.game().faults, ["the bag is full"]);
    drop(failing);
    ensure_eq!(world.gold("red")?, 105);
    Ok(())
}

fn a_flood_of_letters_that_fail_holds_up_nobody_elses(world: &World) -> ServiceResult {
    let mut server = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<Wallet>()?;
        Ok(cx.on_letter(|game, transaction, _, mail: Mail<Gift>| {
            game.news.push("letter".into());
            transaction.part::<Wallet>(mail.session)?.gold += mail.letter.0;
            if mail.letter.0 == 0 { deny("the bag is full") } else { Ok(()) }
        })?)
    })?;
    let [blue, red] = [server.join("blue")?, server.join("red")?];
    // Blue's own still come after 9,999 failures, but not after 10,000.
    for (failures, tried, gold) in [(9_999, 9_999, [5, 5]), (1, 10_002, [5, 10])] {
        for _ in 0..failures {
            server.act(|cx| cx.send_letter("blue", &Gift(0)))?;
        }
        until([&mut server], |[server]| server.game().news.len() >= tried);
        for player in ["blue", "red"] {
            server.act(|cx| cx.send_letter(player, &Gift(5)))?;
        }
        until([&mut server], |[server]| server.gold(red).unwrap() == gold[1]);
        ensure_eq!(server.gold(blue)?, gold[0]);
    }
    Ok(())
}

fn letters_have_limits_and_one_handler(world: &World) -> ServiceResult {
    #[derive(Serialize, Deserialize, Letter)]
    #[letter("note")]
    struct Note(String);
    let mut server = world.boot()?;
    server.act(|cx| {
        ensure!(matches!(cx.send_letter("", &Gift(1)), Err(DataError::BadAddress(_))));
        ensure!(matches!(
            cx.send_letter("red", &Note("x".repeat(MAX_LETTER_BYTES - 2))),
            Err(DataError::TooLarge { .. })
        ));
        cx.send_letter("red", &Note("x".repeat(MAX_LETTER_BYTES - 3)))?;
        for _ in 1..100_000 {
            cx.send_letter("red", &Gift(1))?;
        }
        ensure_eq!(cx.send_letter("red", &Gift(1)), Err(DataError::Backlog(100_000)));
        ensure!(matches!(cx.on_letter(|_, _, _, _: Mail<Gift>| Ok(())), Err(DataError::Declaration { .. })));
        ServiceResult::Ok(())
    })?;
    server.confirm(None)?;
    Ok(server.act(|cx| cx.send_letter("red", &Gift(1)))?)
}

fn what_a_failed_handler_posted_is_never_heard(world: &World) -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Post.Opened")]
    struct Opened(u64);
    let mut server = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<Wallet>()?;
        cx.on(|game, _, opened: &Opened| game.news.push(opened.0.to_string()));
        Ok(cx.on_letter(|_, transaction, out, mail: Mail<Gift>| {
            let gold = mail.letter.0;
            transaction.part::<Wallet>(mail.session)?.gold += gold;
            out.post(Opened(gold));
            out.post_remote(Opened(gold + 10));
            out.post_after(Duration::ZERO, Opened(gold + 20));
            match gold {
                1 => deny("the bag is full"),
                2 => std::panic::resume_unwind(Box::new("halfway")),
                _ => Ok(()),
            }
        })?)
    })?;
    for gold in 1..=3 {
        server.act(|cx| cx.send_letter("red", &Gift(gold)))?;
    }
    server.confirm(None)?;
    let red = server.join("red")?;
    server.until(|server| server.game().news.iter().any(|heard| heard == "23"));
    ensure_eq!(server.game().news, ["3", "13", "23"]);
    ensure_eq!(server.gold(red)?, 3);
    Ok(())
}

fn a_letter_from_an_older_version_is_migrated_and_one_from_a_newer_waits(world: &World) -> ServiceResult {
    #[derive(Serialize, Deserialize)]
    struct NewGift {
        gold: u64,
    }
    impl Letter for NewGift {
        const NAME: &'static str = "gift";
        const MIGRATIONS: &'static [Migration] = &[|gift| gift.convert(|gold| NewGift { gold })];
    }
    let mut older = world.boot()?;
    older.act(|cx| cx.send_letter("red", &Gift(5)))?;
    older.act(|cx| cx.send_letter("blue", &NewGift { gold: 7 }))?;
    older.confirm(None)?;
    let blue = older.join("blue")?;
    ensure_eq!((older.gold(blue)?, older.game().faults.len()), (0, 0));
    drop(older);

    let mut newer = world.boot_with(world.settings.clone(), |cx| {
        cx.declare::<Wallet>()?;
        Ok(cx.on_letter(|_, transaction, _, mail: Mail<NewGift>| {
            transaction.part::<Wallet>(mail.session)?.gold += mail.letter.gold;
            Ok(())
        })?)
    })?;
    let [red, blue] = [newer.join("red")?, newer.join("blue")?];
    ensure_eq!((newer.gold(red)?, newer.gold(blue)?), (5, 7));
    Ok(())
}

fn a_letter_that_would_not_read_back_is_not_sent(world: &World) -> ServiceResult {
    #[derive(Serialize, Deserialize, Letter)]
    #[letter("reply")]
    struct Reply(Option<()>);
    world.boot()?.act(|cx| {
        ensure!(matches!(cx.send_letter("red", &Reply(Some(()))), Err(DataError::Irreversible { .. })));
        Ok(cx.send_letter("red", &Reply(None))?)
    })
}

fn noting_gifts(cx: &mut Cx<Game>) -> ServiceResult {
    cx.declare::<Wallet>()?;
    Ok(cx.on_letter(|game, _, _, mail: Mail<Gift>| {
        game.news.push(mail.letter.0.to_string());
        Ok(())
    })?)
}

fn letters_come_in_the_order_sent_whoever_they_are_for(world: &World) -> ServiceResult {
    let mut server = world.boot_with(world.settings.clone(), noting_gifts)?;
    let sessions = server.join_many("p", 8)?;
    for number in 0..100 {
        let to = format!("p{}", number * 5 % 8);
        if number % 3 == 0 {
            server.act(|cx| cx.send_letter(to, &Gift(number)))?;
        } else {
            let from = sessions[number as usize % 7];
            server.kernel.sessions().transact(|transaction| Ok(transaction.send(from, to, &Gift(number))?))?;
        }
    }
    server.until(|server| server.game().news.len() == 100);
    ensure_eq!(server.game().news, Vec::from_iter((0..100).map(|number| number.to_string())));
    Ok(())
}

fn a_backlog_of_letters_is_spread_over_ticks(world: &World) -> ServiceResult {
    let mut server = world.boot_with(world.settings.clone(), noting_gifts)?;
    for number in 0..2000 {
        server.act(|cx| cx.send_letter("red", &Gift(number)))?;
    }
    server.confirm(None)?;
    server.kernel.start_session("red")?;
    let mut applied = 0;
    let mut most_at_once = 0;
    server.until(|server| {
        most_at_once = most_at_once.max(server.game().news.len() - applied);
        applied = server.game().news.len();
        applied == 2000
    });
    ensure!(most_at_once <= 550, "{most_at_once} were applied in one tick");
    ensure_eq!(server.game().news, Vec::from_iter((0..2000).map(|number| number.to_string())));
    Ok(())
}
