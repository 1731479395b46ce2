use crate::guilds::*;
use crate::support::*;

crate::cases![
    a_payment_that_comes_three_times_at_once_and_again_later_pays_once,
    a_transaction_that_is_denied_does_not_use_up_its_key,
    a_letter_to_a_mistyped_player_is_refused_and_keeps_its_key,
    a_key_is_forgotten_after_its_lifetime,
];

pub const DURABLE: &[crate::Case] = &[
    ("a_payment_is_not_repeated_after_a_kill", a_payment_is_not_repeated_after_a_kill),
    ("old_keys_are_deleted", old_keys_are_deleted),
];

fn a_payment_that_comes_three_times_at_once_and_again_later_pays_once(world: &World) -> ServiceResult {
    let mut first = world.boot()?;
    let mut second = world.boot()?;
    first.join_rich(["red"])?;
    let payments = [first.pay_order("1", "red", 5), second.pay_order("1", "red", 5), second.pay_order("1", "red", 5)];
    let mut results = payments.map(|payment| payment.wait([&mut first, &mut second]));
    results.sort_by_key(Result::is_err);
    ensure_eq!(results, [Ok(()), Err(TransactionError::AlreadyDone), Err(TransactionError::AlreadyDone)]);
    drop((first, second));

    let mut third = world.boot()?;
    ensure_eq!(third.pay_order("1", "red", 5).wait([&mut third]), Err(TransactionError::AlreadyDone));
    ensure_eq!(third.pay_order("2", "red", 1).wait([&mut third]), Ok(()));
    ensure_eq!(world.gold("red")?, 106);
    Ok(())
}

fn a_transaction_that_is_denied_does_not_use_up_its_key(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.join_rich(["red"])?;
    let denied: Done = Later::of(&mut server, |cx: &mut Cx<Game>, then| {
        cx.transaction().once("order").run(|_, _, _| deny("not now"), then)
    });
    let payment = server.pay_order("order", "red", 5);
    ensure_eq!(denied.wait([&mut server]), Err(TransactionError::Denied("not now".into())));
    ensure_eq!(payment.wait([&mut server]), Ok(()));
    Ok(())
}

fn a_letter_to_a_mistyped_player_is_refused_and_keeps_its_key(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.join_rich(["red"])?;
    for mistyped in ["rde", "Red", ""] {
        let refused = server.pay_order("order", mistyped, 5).wait([&mut server]);
        ensure_eq!(refused, Err(DataError::NoSuchPlayer(mistyped.into()).into()));
    }
    ensure_eq!(server.pay_order("order", "red", 5).wait([&mut server]), Ok(()));
    drop(server);
    ensure_eq!((world.gold("red")?, world.gold("rde")?), (105, 0));
    Ok(())
}

fn a_key_is_forgotten_after_its_lifetime(world: &World) -> ServiceResult {
    let key_lifetime = Duration::from_secs(1);
    let mut server = world.boot_with(DataSettings { key_lifetime, ..world.settings.clone() }, bank)?;
    server.join_rich(["red"])?;
    server.pay_order("order", "red", 5).wait([&mut server])?;
    let paid = server.kernel.utc_now();
    server.until(|server| server.kernel.utc_now() > paid + key_lifetime);
    ensure_eq!(server.pay_order("order", "red", 5).wait([&mut server]), Ok(()));
    Ok(())
}

fn a_payment_is_not_repeated_after_a_kill(world: &World) -> ServiceResult {
    let mut dead = world.boot_frail()?;
    dead.join_rich(["red"])?;
    dead.pay_order("stored", "red", 5).wait([&mut dead])?;
    world.refuse("INSERT ON playkernel_letters", "red")?;
    let unstored = dead.pay_order("lost", "red", 20);
    dead.until(|server| server.has_fault("cannot be stored"));
    ensure!(!unstored.has_come());
    dead.crash();
    world.stop_refusing()?;

    let mut other = world.boot()?;
    ensure_eq!(other.pay_order("stored", "red", 5).wait([&mut other]), Err(TransactionError::AlreadyDone));
    ensure_eq!(other.pay_order("lost", "red", 20).wait([&mut other]), Ok(()));
    ensure_eq!(world.gold("red")?, 125);
    Ok(())
}

fn old_keys_are_deleted(world: &World) -> ServiceResult {
    let mut server = world.boot()?;
    server.join_rich(["red"])?;
    server.pay_order("old", "red", 5).wait([&mut server])?;
    server.pay_order("recent", "red", 5).wait([&mut server])?;
    drop(server);
    for (key, days) in [("old", 32), ("recent", 29)] {
        let update = |age: String| format!("UPDATE playkernel_visits SET at = at - {age} WHERE player LIKE '%{key}'");
        world.either(&update(format!("{days} * 86400")), &update(format!("interval '{days} days'")))?;
    }
    let mut server = world.boot()?;
    server.until(|_| world.number("SELECT count(*) FROM playkernel_profiles").unwrap() == 2);
    ensure_eq!(server.pay_order("recent", "red", 5).wait([&mut server]), Err(TransactionError::AlreadyDone));
    Ok(())
}
