use std::cell::RefCell;
use std::rc::Rc;

use playkernel::{BootError, Closing, JoinError, NeedError, Refusal, ServiceRegistered, Stopped};

use crate::support::*;

/// What the services did, and the step that is to go wrong, such as `start C`.
#[derive(Clone, Default)]
struct Script {
    steps: Rc<RefCell<Vec<String>>>,
    failing: &'static str,
    by_panic: bool,
}

impl Script {
    fn step(&self, step: String) -> ServiceResult {
        self.steps.borrow_mut().push(step.clone());
        assert!(!(self.by_panic && step == self.failing), "scripted");
        if step == self.failing { Err("scripted".into()) } else { Ok(()) }
    }

    fn take(&self) -> String {
        self.steps.take().join(", ")
    }

    fn four(&self) -> playkernel::KernelBuilder {
        Kernel::builder()
            .service(A(self.clone()))
            .service(B(self.clone()))
            .service(C(self.clone()))
            .service(D(self.clone()))
    }
}

macro_rules! scripted {
    ($($name:ident needs [$($need:ident),*];)*) => {$(
        struct $name(Script);
        impl Service for $name {
            fn needs(_needs: &mut Needs) {
                $(_needs.service::<$need>();)*
            }
            fn init(cx: &mut Cx<Self>) -> ServiceResult {
                cx.0.step(format!("init {}", Self::name()))
            }
            fn start(cx: &mut Cx<Self>) -> ServiceResult {
                cx.0.step(format!("start {}", Self::name()))
            }
            fn stop(cx: &mut Cx<Self>) -> ServiceResult {
                cx.0.step(format!("stop {}", Self::name()))
            }
        }
    )*};
}

scripted! {
    A needs []; B needs []; C needs []; D needs [];
    Inventory needs [Store]; Store needs [];
    Outside needs [X]; X needs [Y]; Y needs [Z]; Z needs [A, X];
}

#[test]
fn services_boot_by_their_needs_then_by_registration_and_stop_in_reverse() -> ServiceResult {
    let script = Script::default();
    let builder =
        Kernel::builder().service(Inventory(script.clone())).service(A(script.clone())).service(Store(script.clone()));
    let kernel = builder.service(B(script.clone())).boot()?;
    let expected = "init A, init Store, init Inventory, init B, start A, start Store, start Inventory, start B";
    assert_eq!(script.take(), expected);
    drop(kernel);
    assert_eq!(script.take(), "stop B, stop Inventory, stop Store, stop A");
    Ok(())
}

#[test]
fn a_missing_need_a_duplicate_or_a_cycle_is_refused_before_anything_runs() {
    let script = Script::default();
    let it = || script.clone();
    for (builder, message) in [
        (script.four().service(Inventory(it())), "`Inventory` needs `Store`, which is not registered"),
        (script.four().service(B(it())), "`B` is registered twice"),
        (
            script.four().service(Outside(it())).service(X(it())).service(Y(it())).service(Z(it())),
            "loop: X → Y → Z → X;",
        ),
    ] {
        let error = builder.boot().unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
    assert_eq!(script.take(), "");
}

#[test]
fn a_failed_step_stops_each_initialised_service_once_in_reverse() {
    let after_start = "init A, init B, init C, init D, start A, start B, start C, stop D, stop C, stop B, stop A";
    for (failing, steps) in [("init C", "init A, init B, init C, stop B, stop A"), ("start C", after_start)] {
        for by_panic in [false, true] {
            let script = Script { failing, by_panic, ..Script::default() };
            let error = script.four().boot().unwrap_err();
            assert!(
                matches!(error, BootError::Failed { service: "C", step, .. } if failing.starts_with(step)),
                "{error}"
            );
            assert!(error.to_string().contains("scripted"));
            assert_eq!(script.take(), steps);
        }
    }
}

#[test]
fn a_failing_stop_skips_nobody_and_is_in_the_result() -> ServiceResult {
    for by_panic in [false, true] {
        let script = Script { failing: "stop C", by_panic, ..Script::default() };
        let mut kernel = script.four().boot()?;
        script.take();
        assert!(kernel.shutdown().unwrap_err().to_string().starts_with("`C` failed to stop"));
        kernel.shutdown()?;
        assert_eq!(script.take(), "stop D, stop C, stop B, stop A");
    }
    Ok(())
}

#[test]
fn a_service_can_write_to_what_it_needs_while_stopping_and_to_nothing_else() -> ServiceResult {
    struct Saver;
    impl Service for Saver {
        fn needs(needs: &mut Needs) {
            needs.service::<Log>();
        }
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            assert!(matches!(cx.with(|_: &mut Cx<A>| ()), Err(NeedError::Undeclared { service: "Saver", needs: "A" })));
            Ok(())
        }
        fn stop(cx: &mut Cx<Self>) -> ServiceResult {
            Ok(cx.with(|store: &mut Cx<Log>| store.note("saved"))?)
        }
    }
    let mut game = game_from(Kernel::builder().service(Saver).service(A(Script::default())), |_| Ok(()));
    game.shutdown()?;
    assert_eq!(heard(&mut game), "saved");
    Ok(())
}

#[test]
fn sessions_and_asks_are_refused_until_the_last_start_returns() -> ServiceResult {
    struct Eager;
    impl Service for Eager {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            assert_eq!(cx.start_session("a"), Err(JoinError::NotRunning));
            assert_eq!(cx.ask(MayBuy(1)).unwrap_err().kind(), Refusal::NotRunning);
            cx.post(Hit(1));
            cx.subscribe(|cx, registered: &ServiceRegistered| {
                cx.start_session(registered.service)?;
                Ok(())
            });
            Ok(())
        }
    }
    struct Late(u32);
    impl Service for Late {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.on(|late, _, hit: &Hit| late.0 += hit.0);
            Ok(())
        }
    }
    let mut kernel = Kernel::builder().service(Eager).service(Late(0)).boot()?;
    assert!(kernel.sessions().of_player("Eager").is_some() && kernel.sessions().of_player("Late").is_some());
    assert_eq!(kernel.service::<Late>().unwrap().0, 1, "a fact posted in `start` waits for every listener");
    Ok(())
}

#[test]
fn after_its_stop_a_service_hears_only_faults_and_stopped() -> ServiceResult {
    struct First;
    impl Service for First {
        fn start(_: &mut Cx<Self>) -> ServiceResult {
            Ok(())
        }
        fn stop(cx: &mut Cx<Self>) -> ServiceResult {
            cx.publish(&Hit(1));
            cx.sig().fire("Kernel.Stopped");
            Err("bad".into())
        }
    }
    let mut game = game_from(Kernel::builder().service(First), |cx| {
        cx.start_session("a")?;
        cx.subscribe(|cx, _: &Closing| {
            assert_eq!(cx.sessions().len(), 1);
            assert_eq!(cx.start_session("b"), Err(JoinError::NotRunning));
        });
        cx.subscribe(|cx, end: &SessionEnd| cx.note(format!("{:?}", end.reason)));
        cx.subscribe::<Hit, _>(says("hit"));
        cx.subscribe::<Stopped, _>(says("stopped"));
        cx.sig().on("Kernel.Stopped", |cx, _| cx.note("sig"), 0);
        cx.subscribe_named("*", names)?;
        Ok(())
    });
    game.shutdown().unwrap_err();
    let expected = "Kernel.SessionStart Kernel.Closing Shutdown Kernel.SessionEnd Kernel.Fault stopped Kernel.Stopped";
    assert_eq!(heard(&mut game), expected);
    game.expect_fault("`stop` failed: bad")?;
    game.finish()
}

#[test]
fn with_on_a_service_that_is_not_there_is_a_fault() -> ServiceResult {
    let mut game = game(|_| Ok(()));
    assert_eq!(game.with(|_: &mut Cx<A>| ()), None);
    game.expect_fault("not registered")?;
    game.finish()
}
