use playkernel_data::{LoadError, MAX_PAGE, MAX_RECORD_BYTES, MAX_RECORDS_PER_TRANSACTION, Record};

use crate::guilds::*;
use crate::support::*;

crate::cases![
    a_record_is_made_changed_and_deleted_with_no_session,
    two_members_on_two_servers_take_the_last_coin_and_one_gets_it,
    two_servers_change_one_record_and_no_change_is_lost,
    transactions_that_name_records_in_opposite_orders_all_finish,
    work_that_denies_fails_or_panics_changes_nothing,
    records_are_listed_by_prefix_a_page_at_a_time,
    any_text_is_a_key_or_a_clear_refusal,
    an_old_record_is_migrated_and_a_newer_one_is_left_alone,
    records_and_transactions_have_limits,
    an_offline_players_part_is_read_without_making_a_profile,
    a_shutdown_stores_or_refuses_each_transaction,
];

pub const DURABLE: &[crate::Case] = &[
    ("a_dead_servers_withdrawal_is_undone_on_both_sides", a_dead_servers_withdrawal_is_undone_on_both_sides),
    ("a_stalled_server_cannot_spend_a_record_that_it_lost", a_stalled_server_cannot_spend_a_record_that_it_lost),
    ("a_transaction_is_answered_only_once_it_is_stored", a_transaction_is_answered_only_once_it_is_stored),
    (
        "a_burst_of_transactions_lets_ticks_in_and_waits_for_none",
        a_burst_of_transactions_lets_ticks_in_and_waits_for_none,
    ),
    ("a_record_that_does_not_exist_leaves_no_row", a_record_that_does_not_exist_leaves_no_row),
];

fn a_record_is_made_changed_and_deleted_with_no_session(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    ensure_eq!(server.guild_gold("Knights")?, None);
    ensure_eq!(server.donate("Knights", 5).wait([&mut server]), Ok(5));
    drop(server);

    let mut server = world.boot()?;
    ensure_eq!(server.donate("Knights", 2).wait([&mut server]), Ok(7));
    ensure_eq!(server.guild_gold("Knights")?, Some(7));
    let disband = Later::of(&mut server, |cx: &mut Cx<Game>, then| {
        let plan = cx.transaction().record::<Guild>("Knights");
        plan.run(|_, transaction, _| Ok(transaction.record::<Guild>("Knights")?.take()), then)
    });
    ensure_eq!(disband.wait([&mut server]), Ok(Some(Guild { gold: 7 })));
    ensure_eq!(server.guild_gold("Knights")?, None);
    ensure!(server.guilds("", None)?.records.is_empty());
    ensure_eq!(server.game().faults, [""; 0]);
    Ok(())
}

fn two_members_on_two_servers_take_the_last_coin_and_one_gets_it(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    let red = first.join("red")?;
    let blue = second.join("blue")?;
    for round in 1..=5 {
        first.donate("Knights", 1).wait([&mut first, &mut second])?;
        let attempts = [first.withdraw("Knights", red, 1), second.withdraw("Knights", blue, 1)];
        let results = attempts.map(|attempt| attempt.wait([&mut first, &mut second]));
        ensure!(results.contains(&Ok(())), "{results:?}");
        ensure!(results.contains(&Err(TransactionError::Denied("too poor".into()))), "{results:?}");
        ensure_eq!(first.gold(red)? + second.gold(blue)?, round);
    }
    Ok(())
}

fn two_servers_change_one_record_and_no_change_is_lost(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    let mut donations = Vec::new();
    // Each keeps asking, so each has to give the record up while it still wants it.
    until([&mut first, &mut second], |servers| {
        for server in servers {
            donations.push(server.donate("Knights", 1));
        }
        donations.iter().skip(1).step_by(2).filter(|donation| donation.has_come()).count() > 50
    });
    let mut totals = Vec::new();
    for donation in donations {
        totals.push(donation.wait([&mut first, &mut second])?);
    }
    totals.sort_unstable();
    ensure!(totals.iter().copied().eq(1..=totals.len() as u64), "two saw the same total: {totals:?}");
    ensure_eq!(first.guild_gold("Knights")?, Some(totals.len() as u64));
    Ok(())
}

fn transactions_that_name_records_in_opposite_orders_all_finish(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    let move_gold = |server: &mut Server, from: &'static str, to: &'static str| {
        Later::of(server, |cx: &mut Cx<Game>, then| {
            let work = move |_: &mut Game, transaction: &mut Transaction, _: &mut Out| {
                transaction.record::<Guild>(from)?.get_or_insert_default().gold -= 1;
                transaction.record::<Guild>(to)?.get_or_insert_default().gold += 1;
                Ok(())
            };
            cx.transaction().record::<Guild>(from).record::<Guild>(to).run(work, then)
        })
    };
    for _ in 0..4 {
        // Each begins with one of the two.
        first.donate("a", 10).wait([&mut first, &mut second])?;
        second.donate("b", 10).wait([&mut first, &mut second])?;
        let moves =
            [move_gold(&mut first, "a", "b"), move_gold(&mut second, "b", "a"), move_gold(&mut second, "b", "c")];
        for done in moves {
            done.wait([&mut first, &mut second])?;
        }
    }
    let gold = ["a", "b", "c"].map(|guild| first.guild_gold(guild));
    ensure_eq!(gold, [Ok(Some(40)), Ok(Some(36)), Ok(Some(4))]);
    Ok(())
}

fn work_that_denies_fails_or_panics_changes_nothing(world: &World) -> ServiceResult {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Data.Emptied")]
    struct Emptied;

    let mut server = world.boot()?;
    let [red] = server.join_rich(["red"])?;
    server.donate("Knights", 5).wait([&mut server])?;
    type Ending = fn(&mut Transaction) -> ServiceResult;
    let endings: [(Ending, _); 4] = [
        (|_| deny("no"), TransactionError::Denied("no".into())),
        (|_| Err("a mistake".into()), TransactionError::Failed),
        (|_| panic!("a bug"), TransactionError::Failed),
        (
            |transaction| {
                transaction.record::<Guild>("Other")?;
                Ok(())
            },
            TransactionError::Failed,
        ),
    ];
    for (ending, expected) in endings {
        let done = Later::of(&mut server, |cx: &mut Cx<Game>, then| {
            let work = move |_: &mut Game, transaction: &mut Transaction, out: &mut Out| {
                *transaction.record::<Guild>("Knights")? = None;
                transaction.part::<Wallet>(red)?.gold += 5;
                transaction.send_letter("red", &Gift(1))?;
                out.post(Emptied);
                ending(transaction)
            };
            cx.transaction().record::<Guild>("Knights").run(work, then)
        });
        ensure_eq!(done.wait([&mut server]), Err(expected));
        ensure_eq!(server.donate("Knights", 0).wait([&mut server]), Ok(5));
    }
    ensure_eq!(server.game().news, [""; 0]);
    ensure!(server.has_fault("a mistake") && server.has_fault("a bug") && server.has_fault("cx.transaction().record"));
    drop(server);
    ensure_eq!(world.gold("red")?, 100);
    Ok(())
}

fn records_are_listed_by_prefix_a_page_at_a_time(world: &World) -> ServiceResult {
    #[derive(Serialize, Deserialize, Record)]
    #[record("guild2")]
    struct Other;

    let mut server = world.boot()?;
    let keys: Vec<_> = (0..MAX_PAGE + 20).map(|number| format!("eu/{number:03}")).collect();
    let others = ["eu", "eu0", "e", "us/1"].map(String::from);
    let donations: Vec<_> = keys.iter().chain(&others).map(|key| server.donate(key, 1)).collect();
    for donation in donations {
        donation.wait([&mut server])?;
    }
    let other_kind = Later::of(&mut server, |cx: &mut Cx<Game>, then| {
        let plan = cx.transaction().record::<Other>("eu/0");
        plan.run(|_, transaction, _| Ok(transaction.record("eu/0")?.replace(Other).is_none()), then)
    });
    other_kind.wait([&mut server])?;

    let first = server.guilds("eu/", None)?;
    let second = server.guilds("eu/", first.next.as_deref())?;
    ensure_eq!((first.records.len(), &second.next), (MAX_PAGE, &None));
    ensure!(first.records.iter().chain(&second.records).map(|(key, _)| key).eq(&keys));
    ensure!(server.guilds("eu_", None)?.records.is_empty() && server.guilds("%", None)?.records.is_empty());
    Ok(())
}

fn any_text_is_a_key_or_a_clear_refusal(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let mut keys =
        ["'; DROP TABLE x; --", "red", "Red", "Ünïcödé 🗡", " ", "\u{10ffff}\u{10ffff}"].map(String::from).to_vec();
    keys.push("k".repeat(256));
    for key in &keys {
        ensure_eq!(server.donate(key, 1).wait([&mut server]), Ok(1));
    }
    keys.sort();
    ensure!(server.guilds("", None)?.records.iter().map(|(key, _)| key).eq(&keys));
    for key in ["", "a\0b", "a\u{1f}b", &"k".repeat(257)] {
        let refused = server.donate(key, 1).wait([&mut server]);
        ensure!(matches!(refused, Err(TransactionError::Data(DataError::BadKey(_)))), "{refused:?}");
        ensure_eq!(server.guild_gold(key)?, None);
    }
    let red = server.join("red")?;
    ensure_eq!((server.gold(red)?, server.game().faults.len()), (0, 0));
    Ok(())
}

fn an_old_record_is_migrated_and_a_newer_one_is_left_alone(world: &World) -> ServiceResult {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Record)]
    #[record("guild", migrations = STEPS)]
    struct NewGuild {
        silver: u64,
    }
    const STEPS: &[Migration] = &[|guild| {
        guild.rename("gold", "silver")?;
        guild.field("silver")?.convert(|gold: u64| gold * 100)
    }];

    let mut old = world.boot()?;
    let mut new = world.boot()?;
    old.donate("Knights", 5).wait([&mut old])?;
    let read = Later::of(&mut new, |cx: &mut Cx<Game>, then| cx.read_record::<NewGuild, _>("Knights", then));
    ensure_eq!(read.wait([&mut new])?, Some(NewGuild { silver: 500 }));
    let spend = Later::of(&mut new, |cx: &mut Cx<Game>, then| {
        let work = |_: &mut Game, transaction: &mut Transaction, _: &mut Out| {
            let guild = transaction.record::<NewGuild>("Knights")?.as_mut().ok_or("it is gone")?;
            guild.silver -= 1;
            Ok(guild.silver)
        };
        cx.transaction().record::<NewGuild>("Knights").run(work, then)
    });
    ensure_eq!(spend.wait([&mut old, &mut new]), Ok(499));

    ensure_eq!(old.donate("Knights", 1).wait([&mut old, &mut new]), Err(TransactionError::Failed));
    ensure!(old.has_fault("upgrade this server"));
    ensure!(matches!(old.guild_gold("Knights"), Err(DataError::Load(LoadError::TooNew { .. }))));
    let read = Later::of(&mut new, |cx: &mut Cx<Game>, then| cx.read_record::<NewGuild, _>("Knights", then));
    ensure_eq!(read.wait([&mut new])?, Some(NewGuild { silver: 499 }));
    Ok(())
}

fn records_and_transactions_have_limits(world: &World) -> ServiceResult {
    #[derive(Serialize, Deserialize, Record)]
    #[record("scroll")]
    struct Scroll(String);

    #[derive(Serialize, Deserialize, Record)]
    #[record("scroll")]
    struct Impostor;

    let mut server = world.boot()?;
    for (length, expected) in [(MAX_RECORD_BYTES - 5, Ok(())), (MAX_RECORD_BYTES - 4, Err(TransactionError::Failed))] {
        let write = Later::of(&mut server, |cx: &mut Cx<Game>, then| {
            let work = move |_: &mut Game, transaction: &mut Transaction, _: &mut Out| {
                *transaction.record("long")? = Some(Scroll("x".repeat(length)));
                Ok(())
            };
            cx.transaction().record::<Scroll>("long").run(work, then)
        });
        ensure_eq!(write.wait([&mut server]), expected);
    }
    ensure!(server.has_fault("keep less in it"));
    let read = Later::of(&mut server, |cx: &mut Cx<Game>, then| cx.read_record::<Scroll, _>("long", then));
    ensure_eq!(read.wait([&mut server])?.map(|scroll| scroll.0.len()), Some(MAX_RECORD_BYTES - 5));

    let ask_for = |cx: &mut Cx<Game>, count: usize| {
        let mut plan = cx.transaction();
        for number in 0..count {
            plan = plan.record::<Guild>(number.to_string());
        }
        plan.run(|_, _, _| Ok(()), |_, _| {})
    };
    server.act(|cx| ask_for(cx, MAX_RECORDS_PER_TRANSACTION))?;
    let too_many = server.act(|cx| ask_for(cx, MAX_RECORDS_PER_TRANSACTION + 1));
    ensure!(matches!(too_many, Err(DataError::TooManyRecords { .. })));
    let clash = server.act(|cx| cx.transaction().record::<Impostor>("long").run(|_, _, _| Ok(()), |_, _| {}));
    ensure!(matches!(clash, Err(DataError::Declaration { .. })));
    Ok(())
}

fn an_offline_players_part_is_read_without_making_a_profile(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    let [red] = first.join_rich(["red"])?;
    let gold_of = |server: &mut Server, player: &str| {
        let read = Later::of(server, |cx: &mut Cx<Game>, then| cx.read_part::<Wallet, _>(player, then));
        read.wait([server]).map(|wallet| wallet.map(|wallet| wallet.gold))
    };
    ensure_eq!(gold_of(&mut second, "red")?, Some(100));
    first.set_gold(red, 7)?;
    ensure_eq!(gold_of(&mut first, "red")?, Some(7));
    drop(first);
    ensure_eq!(gold_of(&mut second, "red")?, Some(7));
    for nobody in ["rde", "rde", "", "\u{1f}guild\u{1f}Knights"] {
        ensure_eq!(gold_of(&mut second, nobody)?, None);
    }
    Ok(())
}

fn a_shutdown_stores_or_refuses_each_transaction(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.donate("Knights", 1).wait([&mut server])?;
    let donations = ["Knights", "Knights", "Knaves"].map(|guild| server.donate(guild, 1));
    server.kernel.shutdown()?;

    let mut server = world.boot()?;
    let stored = server.guild_gold("Knights")?.unwrap_or(0) + server.guild_gold("Knaves")?.unwrap_or(0);
    let mut refused = 0;
    for donation in donations {
        if donation.has_come() && donation.wait([&mut server]).is_err() {
            refused += 1;
        }
    }
    ensure_eq!(stored + refused, 4);
    Ok(())
}

fn a_dead_servers_withdrawal_is_undone_on_both_sides(world: &World) -> ServiceResult {
    let mut dead = world.boot_frail()?;
    let red = dead.join("red")?;
    dead.donate("Knights", 2).wait([&mut dead])?;
    dead.withdraw("Knights", red, 1).wait([&mut dead])?;
    world.refuse("UPDATE OF data ON playkernel_profiles", "red")?;
    let unstored = dead.withdraw("Knights", red, 1);
    dead.until(|server| server.has_fault("cannot be stored"));
    ensure_eq!((dead.gold(red)?, unstored.has_come()), (2, false));
    dead.crash();
    world.stop_refusing()?;

    let mut other = world.boot()?;
    let blue = other.join("blue")?;
    other.withdraw("Knights", blue, 1).wait([&mut other])?;
    ensure_eq!((world.gold("red")?, other.guild_gold("Knights")?), (1, Some(0)));
    Ok(())
}

fn a_stalled_server_cannot_spend_a_record_that_it_lost(world: &World) -> ServiceResult {
    let mut stalled = world.boot_frail()?;
    let mut other = world.boot()?;
    let red = stalled.join("red")?;
    let blue = other.join("blue")?;
    stalled.donate("Knights", 1).wait([&mut stalled])?;
    other.withdraw("Knights", blue, 1).wait([&mut other])?;

    let late = stalled.withdraw("Knights", red, 1).wait([&mut stalled, &mut other]);
    ensure!(late.is_err());
    ensure_eq!(stalled.donate("Knights", 0).wait([&mut stalled, &mut other]), Ok(0));
    drop((stalled, other));
    ensure_eq!((world.gold("red")?, world.gold("blue")?), (0, 1));
    Ok(())
}

fn a_transaction_is_answered_only_once_it_is_stored(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.join_rich(["red"])?;
    server.donate("Knights", 1).wait([&mut server])?;
    world.break_saves(true)?;
    let donation = server.donate("Knights", 1);
    let payments = [server.pay_order("order", "red", 5), server.pay_order("order", "red", 5)];
    server.until(|server| server.metric("database_errors_total") >= 3.0);
    ensure!(!donation.has_come() && !payments.iter().any(Later::has_come));
    world.break_saves(false)?;
    ensure_eq!(donation.wait([&mut server]), Ok(2));
    ensure_eq!(payments.map(|payment| payment.wait([&mut server])), [Ok(()), Err(TransactionError::AlreadyDone)]);
    Ok(())
}

fn a_record_that_does_not_exist_leaves_no_row(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    let red = server.join("red")?;
    ensure!(server.withdraw("Mistyped", red, 1).wait([&mut server]).is_err());
    server.until(|_| world.number("SELECT count(*) FROM playkernel_profiles").unwrap() == 1);
    Ok(())
}

fn a_burst_of_transactions_lets_ticks_in_and_waits_for_none(world: &World) -> ServiceResult {
    const BURST: usize = 10_000;
    let mut server = world.boot()?;
    server.donate("Knights", 1).wait([&mut server])?;
    let donations: Vec<_> = (0..BURST).map(|_| server.donate("Knights", 1)).collect();
    ensure!(server.metric("transactions_total") < BURST as f64, "they all ran with no break");
    // Game time stands still, so no tick is due.
    let now = server.kernel.now();
    server.kernel.catch_up(now);
    let began = std::time::Instant::now();
    while !donations.iter().all(Later::has_come) {
        ensure!(began.elapsed() < Duration::from_secs(60), "they waited for a tick");
        server.kernel.wait_for_work(Duration::from_millis(5));
        server.kernel.catch_up(now);
    }
    ensure_eq!(server.guild_gold("Knights")?, Some(BURST as u64 + 1));
    Ok(())
}
