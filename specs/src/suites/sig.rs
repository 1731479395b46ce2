use playkernel_bus::{Priority, ServiceResult, SigContext, Terms};

use super::{note, scratch};
use crate::{Spec, ensure, ensure_eq, specs};

pub(super) fn suite() -> Vec<Spec> {
    specs![the_bands_run_in_order, the_ninth_nested_fire_is_dropped, clear_removes_every_listener]
}

fn the_bands_run_in_order() -> ServiceResult {
    scratch().turn(|turn| {
        for (priority, band) in [(Priority::PRESENTATION, "vfx"), (Priority::CORE, "core"), (Priority::EFFECTS, "fx")] {
            turn.sig().on("kill", move |turn, kill| note(turn, format!("{band} {}", kill.str1)), Terms::at(priority));
        }
        turn.sig().fire(SigContext { str1: "bat", ..SigContext::new("kill") });
        ensure_eq!(turn.host().heard, ["core bat", "fx bat", "vfx bat"]);
        Ok(())
    })
}

fn the_ninth_nested_fire_is_dropped() -> ServiceResult {
    scratch().turn(|turn| {
        turn.sig().on("echo", |turn, _| note(turn, "echo"), Terms::default());
        turn.sig().on("echo", |turn, _| turn.sig().fire("echo"), Terms::default());
        turn.sig().fire("echo");
        ensure_eq!(turn.host().heard.len(), 8);
        ensure_eq!(turn.sig().dropped(), 1);
        ensure_eq!(turn.hub().fault_count(), 0);
        Ok(())
    })
}

fn clear_removes_every_listener() -> ServiceResult {
    scratch().turn(|turn| {
        turn.sig().on("kill", |turn, _| note(turn, "heard"), Terms::default());
        ensure!(turn.sig().has("kill"));
        turn.sig().clear();
        turn.sig().fire("kill");
        ensure!(!turn.sig().has("kill") && turn.host().heard.is_empty());
        Ok(())
    })
}
