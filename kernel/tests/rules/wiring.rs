use std::cell::RefCell;
use std::rc::Rc;

use playkernel::Sight;
use playkernel::ext::Infrastructure;

use crate::support::*;

#[test]
fn wiring_lists_every_listener_and_guard_in_running_order() {
    let line = line!() + 2;
    let mut game = game(|cx| {
        cx.on(|_, _, _: &Hit| {});
        cx.subscribe_at(5, |_, _: &Hit| {});
        cx.on_named("Combat.*", |_, _, _| {})?;
        cx.on_reached(|_, _, _: &Ready| {});
        cx.guard_at(1, |_, _: &mut MayBuy| Ok(()));
        cx.sig().on("kill", |_, _| {}, 0);
        Ok(())
    });
    let mut listed = Vec::new();
    for wire in game.wiring() {
        let caller = wire.caller();
        assert_eq!(caller.service(), Some("Log"));
        assert_eq!(caller.location().file(), file!());
        listed.push(format!("{:?} {} {}", wire.role(), wire.pattern(), caller.location().line() - line));
    }
    let expected = "Listener Combat.Hit 1, Listener Combat.Hit 0, Listener Player.Ready 3, Family Combat.* 2, Guard Shop.MayBuy 4, Sig kill 5";
    assert_eq!(listed.join(", "), expected);
}

#[test]
fn the_observer_sees_each_publish_handler_and_verdict() -> ServiceResult {
    let seen = Rc::new(RefCell::new(Vec::new()));
    let mut kernel = Kernel::builder().service(Log::default()).boot()?;
    let record = seen.clone();
    act(&mut kernel, |cx| {
        cx.subscribe(|cx, _: &Hit| {
            cx.post(Sale(1));
            cx.ask(MayBuy(1))?;
            Ok(())
        });
        cx.observe(move |sight| {
            record.borrow_mut().push(match sight {
                Sight::Began { activity, topic, by, .. } => {
                    format!("{activity:?} {topic} {:?}", by.and_then(|by| by.service()))
                }
                Sight::HandlerStarted(_) => "(".into(),
                Sight::HandlerFinished(_) => ")".into(),
                Sight::Verdict { denied, .. } => format!("{:?}", denied.map(Denied::reason)),
                Sight::Refused { denied, .. } => format!("passed on {}", denied.reason()),
                Sight::Posted { topic, .. } => format!("post {topic}"),
                Sight::WorkStarted { .. } => "[".into(),
                Sight::WorkFinished => "]".into(),
                Sight::Vetoed { by } => format!("vetoed by {}", by.service().unwrap()),
                other => format!("{other:?}"),
            });
        });
        cx.guard(|_, _: &mut MayBuy| deny("no"));
    });
    kernel.publish(&Hit(1));
    act(&mut kernel, |cx| cx.stop_observing());
    kernel.publish(&Hit(1));
    let expected = r#"] Settled Publish Combat.Hit None ( post Shop.Sale Ask Shop.MayBuy Some("Log") ( ) vetoed by Log Some("no") passed on no ) Publish Shop.Sale None Settled ["#;
    assert_eq!(seen.borrow().join(" "), expected);
    Ok(())
}

#[test]
fn an_observer_that_panics_is_removed_and_play_goes_on() -> ServiceResult {
    let mut kernel = Kernel::builder().service(Log::default()).observer(|_| panic!("bad")).boot()?;
    act(&mut kernel, |cx| cx.subscribe::<Hit, _>(says("heard")));
    kernel.publish(&Hit(1));
    assert_eq!(heard(&mut kernel).as_str(), "heard");
    assert_eq!(kernel.fault_count(), 1);
    Ok(())
}
