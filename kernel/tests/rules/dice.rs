use std::collections::{BTreeMap, BTreeSet};

use playkernel::Dice;
use playkernel::ext::catch;

use crate::support::*;

fn roll(kernel: &mut Kernel) -> u64 {
    act(kernel, |cx| cx.dice().range(0..=u64::MAX))
}

/// If this fails, every seed that a game has stored has changed its meaning.
#[test]
fn a_seed_gives_the_same_rolls_in_every_release() {
    let mut dice = Dice::new(42);
    let mut deck = [1, 2, 3, 4, 5];
    dice.shuffle(&mut deck);
    let rolls = format!(
        "{deck:?} {} {} {} {:?}",
        dice.range(-1000..1000),
        dice.range(0.0..1.0),
        dice.chance(0.5),
        dice.pick(&["a", "b", "c"])
    );
    assert_eq!(rolls, r#"[4, 5, 3, 1, 2] 940 0.3754626814145194 true Some("b")"#);
}

#[test]
fn an_unset_seed_is_random_and_giving_it_back_repeats_the_rolls() {
    let boot = |builder: playkernel::KernelBuilder| builder.without_signals().service(Log::default()).boot().unwrap();
    let mut first = boot(Kernel::builder());
    assert_ne!(first.seed(), boot(Kernel::builder()).seed());

    let mut again = boot(configured(&format!("seed: {}", first.seed())));
    assert_eq!(roll(&mut first), roll(&mut again));
    assert_eq!(boot(Kernel::builder().environment([("PLAYKERNEL_KERNEL_SEED", "9")])).seed(), 9);
}

#[test]
fn methods_and_closures_share_one_stream_which_a_test_kernel_fixes() {
    let mut game = game(|cx| Ok(cx.on(|log, io, _: &Hit| log.note(io.dice.range(0..=u64::MAX)))));
    let mut expected = Dice::new(0);
    game.publish(&Hit(1));
    assert_eq!(heard(&mut game), expected.range(0..=u64::MAX).to_string());
    assert_eq!(roll(&mut game), expected.range(0..=u64::MAX));
}

#[test]
fn a_range_gives_all_of_its_values_and_no_others() {
    let mut dice = Dice::new(1);
    let open: BTreeSet<i32> = (0..200).map(|_| dice.range(-2..2)).collect();
    assert_eq!(open, BTreeSet::from([-2, -1, 0, 1]));
    let whole_type: BTreeSet<i8> = (0..10_000).map(|_| dice.range(i8::MIN..=i8::MAX)).collect();
    assert_eq!(whole_type.len(), 256);
    for _ in 0..100 {
        assert_eq!(dice.range(1.0..1.0_f32.next_up()), 1.0, "the end is left out");
        assert!(dice.chance(1.0));
        assert!(!dice.chance(0.0));
    }
    assert_eq!(dice.pick::<u8>(&[]), None);
}

#[test]
fn every_order_of_a_shuffle_is_about_as_likely() {
    let mut dice = Dice::new(1);
    let mut counts = BTreeMap::new();
    for _ in 0..60_000 {
        let mut deck = [1, 2, 3];
        dice.shuffle(&mut deck);
        *counts.entry(deck).or_insert(0) += 1;
    }
    assert_eq!(counts.len(), 6);
    assert!(counts.values().all(|count| (9600..10_400).contains(count)), "{counts:?}");
}

#[test]
fn an_empty_range_or_a_percentage_is_refused() {
    let mut dice = Dice::new(1);
    assert!(catch(|| dice.range(0..0_u8)).unwrap_err().contains("not empty"));
    assert!(catch(|| dice.range(3..3)).is_err());
    assert!(catch(|| dice.range(0.0..f64::INFINITY)).is_err());
    assert!(catch(|| dice.range(f64::NAN..1.0)).is_err());
    assert!(catch(|| dice.chance(30.0)).unwrap_err().contains("divide a percentage"));
}
