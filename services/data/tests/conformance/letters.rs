use playkernel_data::MAX_LETTER_BYTES;

use crate::support::*;

crate::cases![
    a_gift_to_an_offline_player_is_applied_exactly_once,
    a_gift_reaches_a_player_who_is_online_on_another_server,
    a_letter_that_fails_or_is_unknown_waits_for_a_server_that_can_apply_it,
    a_flood_of_letters_that_fail_holds_up_nobody_elses,
    letters_have_limits_and_one_handler,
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
    let (mut first, mut second) = (world.boot()?, world.boot()?);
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
        server.act(|cx| (0..failures).try_for_each(|_| cx.send_letter("blue", &Gift(0))))?;
        until([&mut server], |[server]| server.game().news.len() >= tried);
        server.act(|cx| ["blue", "red"].into_iter().try_for_each(|player| cx.send_letter(player, &Gift(5))))?;
        until([&mut server], |[server]| server.gold(red).unwrap() == gold[1]);
        ensure_eq!(server.gold(blue)?, gold[0]);
    }
    Ok(())
}

fn letters_have_limits_and_one_handler(world: &World) -> ServiceResult {
    #[derive(Serialize, Deserialize)]
    struct Note(String);
    impl Letter for Note {
        const NAME: &'static str = "note";
    }
    let mut server = world.boot()?;
    server.act(|cx| {
        ensure!(matches!(cx.send_letter("", &Gift(1)), Err(DataError::BadAddress(_))));
        ensure!(matches!(
            cx.send_letter("red", &Note("x".repeat(MAX_LETTER_BYTES - 2))),
            Err(DataError::TooLarge { .. })
        ));
        cx.send_letter("red", &Note("x".repeat(MAX_LETTER_BYTES - 3)))?;
        (1..100_000).try_for_each(|_| cx.send_letter("red", &Gift(1)))?;
        ensure_eq!(cx.send_letter("red", &Gift(1)), Err(DataError::Backlog(100_000)));
        ensure!(matches!(cx.on_letter(|_, _, _, _: Mail<Gift>| Ok(())), Err(DataError::Declaration { .. })));
        ServiceResult::Ok(())
    })?;
    server.confirm(None)?;
    Ok(server.act(|cx| cx.send_letter("red", &Gift(1)))?)
}
