use playkernel_bus::{Denied, Priority, Refusal, ServiceResult, Terms};
use playkernel_hooks::{Hook, ask, deny, guard};

use super::{note, scratch};
use crate::{Spec, ensure, ensure_eq, specs};

struct MayBuy(u32);
impl Hook for MayBuy {
    const NAME: &'static str = "Shop.MayBuy";
}

struct MayBan;
impl Hook for MayBan {
    const NAME: &'static str = "Admin.MayBan";
    const REQUIRED: bool = true;
}

pub(super) fn suite() -> Vec<Spec> {
    specs![
        guards_edit_the_request_by_priority,
        the_first_refusal_is_final,
        a_failing_guard_refuses,
        only_a_required_hook_refuses_when_unguarded,
    ]
}

fn guards_edit_the_request_by_priority() -> ServiceResult {
    let mut bus = scratch();
    for (priority, digit) in [(Priority::PRESENTATION, 2), (Priority::CORE, 1)] {
        guard(bus.hub(), Terms::at(priority), move |_, buy: &mut MayBuy| {
            buy.0 = buy.0 * 10 + digit;
            Ok(())
        });
    }
    ensure_eq!(bus.turn(|turn| ask(turn, MayBuy(0)))?.0, 12);
    Ok(())
}

fn the_first_refusal_is_final() -> ServiceResult {
    let mut bus = scratch();
    guard(bus.hub(), Terms::default(), |_, _: &mut MayBuy| deny("too dear"));
    guard(bus.hub(), Terms::default(), |turn, _: &mut MayBuy| {
        note(turn, "asked");
        Ok(())
    });
    let denied = bus.turn(|turn| ask(turn, MayBuy(1))).err();
    ensure_eq!(denied.as_ref().map(Denied::reason), Some("too dear"));
    ensure!(bus.host().heard.is_empty());
    Ok(())
}

fn a_failing_guard_refuses() -> ServiceResult {
    let mut bus = scratch();
    guard(bus.hub(), Terms::default(), |_, _: &mut MayBuy| Err("broken".into()));
    ensure_eq!(bus.turn(|turn| ask(turn, MayBuy(1))).err().map(|denied| denied.kind()), Some(Refusal::GuardFailed));
    Ok(())
}

fn only_a_required_hook_refuses_when_unguarded() -> ServiceResult {
    let mut bus = scratch();
    ensure!(bus.turn(|turn| ask(turn, MayBuy(1))).is_ok());
    ensure_eq!(bus.turn(|turn| ask(turn, MayBan)).err().map(|denied| denied.kind()), Some(Refusal::Unguarded));
    Ok(())
}
