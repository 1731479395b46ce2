//! What an inspector is told while dispatch keeps to its fast path.

use std::cell::RefCell;
use std::rc::Rc;

use playkernel::Sight;
use playkernel::ext::{Infrastructure, Inspection};

use crate::support::*;

#[test]
fn each_way_of_publishing_and_asking_is_counted_once() {
    let mut kernel = Kernel::builder().service(Log::default()).boot().unwrap();
    let red = kernel.start_session("red").unwrap();
    let scope = kernel.create_scope().unwrap();
    let totals = act(&mut kernel, |cx| {
        cx.inspect(|_| {});
        cx.on(|_, _, _: &Hit| {});
        // Twice, since the first of each takes the slow path.
        for _ in 0..2 {
            cx.publish(&Hit(1));
            cx.publish_remote(&Hit(1));
            cx.publish_named(Hit::NAME, &Hit(1));
            cx.publish_from(red, &Hit(1));
            cx.publish(&Goal(Some(scope)));
            cx.publish_named("Made.Up", &1);
            cx.sig().fire("on_hit");
            cx.ask(MayBuy(1)).unwrap();
            cx.ask_from(red, MayBuy(1)).unwrap();
        }
        cx.totals()
    });
    for expected in [(Hit::NAME, 8), (Goal::NAME, 2), (SessionStart::NAME, 1)] {
        assert!(totals.facts.contains(&expected), "{expected:?} is not in {totals:?}");
    }
    assert!(totals.asks.contains(&(MayBuy::NAME, 4)), "{totals:?}");
    assert_eq!((totals.named_facts, totals.sig_fires), (2, 2));
}

#[test]
fn it_is_shown_only_trouble_until_it_inspects_closely() {
    let mut kernel = Kernel::builder().service(Log::default()).boot().unwrap();
    let seen = Rc::new(RefCell::new(Vec::new()));
    let log = seen.clone();
    act(&mut kernel, |cx| {
        cx.on(|_, _, _: &Hit| {});
        cx.on_ask(|_, _, _: &mut MayBuy| deny("no"));
        cx.inspect(move |sight| match sight {
            Sight::Began { .. } => log.borrow_mut().push("began"),
            Sight::Verdict { .. } => log.borrow_mut().push("verdict"),
            _ => {}
        });
    });
    for (is_close, expected) in [(false, "verdict"), (true, "began began verdict"), (false, "verdict")] {
        act(&mut kernel, |cx| cx.inspect_closely(is_close));
        kernel.publish(&Hit(1));
        assert!(kernel.ask(MayBuy(1)).is_err());
        assert_eq!(seen.take().join(" "), expected);
    }
}
