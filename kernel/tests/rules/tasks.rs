use std::future::pending;
use std::sync::mpsc;

use playkernel::{BootError, blocking};

use crate::support::*;

const PATIENCE: Duration = Duration::from_secs(30);

/// A future that never ends, and a way to wait until it has been dropped.
fn endless() -> (impl Future<Output = ()> + Send, impl FnOnce()) {
    let (alive, watch) = mpsc::channel::<()>();
    let future = async move {
        let _alive = alive;
        pending::<()>().await;
    };
    (future, move || assert_eq!(watch.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected)))
}

#[test]
fn results_come_back_on_the_kernels_thread_and_in_a_test_in_the_order_spawned() -> ServiceResult {
    let home = std::thread::current().id();
    let (go, wait) = mpsc::channel();
    let mut game = game(|cx| {
        cx.spawn_blocking(
            move || -> ServiceResult<_> {
                wait.recv()?;
                Ok(std::thread::current().id())
            },
            move |cx, ran_on| {
                assert!(ran_on? != home && std::thread::current().id() == home);
                cx.note("slow");
                cx.spawn(async { "chained" }, |cx, text| cx.note(text));
                Ok(())
            },
        );
        cx.spawn(async move { go.send(()) }, |cx, _| cx.note("quick"));
        Ok(())
    });
    game.advance(ms(100));
    assert_eq!(heard(&mut game), "");
    game.finish_tasks()?;
    assert_eq!(heard(&mut game).as_str(), "slow quick chained");
    assert_eq!(game.wiring().len(), 0);
    game.finish()
}

#[test]
fn a_panic_in_a_task_or_an_error_after_it_is_a_fault() -> ServiceResult {
    let mut game = game(|cx| {
        cx.spawn(async { panic!("in the future") }, |cx, ()| cx.note("no"));
        cx.spawn_blocking(|| panic!("in the thread"), |cx, ()| cx.note("no"));
        cx.spawn(async {}, |_, ()| Err("afterwards".into()));
        Ok(())
    });
    game.finish_tasks()?;
    for cause in ["in the future", "in the thread", "afterwards"] {
        assert_eq!(game.expect_fault(cause)?.location.map(|at| at.file()), Some(file!()));
    }
    assert_eq!(heard(&mut game), "");
    game.finish()
}

#[test]
fn a_task_is_cancelled_by_hand_or_with_its_session_scope_or_service() -> ServiceResult {
    let ends: [fn(&mut Kernel, Connection, SessionId, ScopeId); 4] = [
        |game, task, _, _| assert!(act(game, |cx| cx.disconnect(task))),
        |game, _, session, _| assert!(game.end_session(session)),
        |game, _, _, scope| assert!(game.end_scope(scope)),
        |game, _, _, _| game.shutdown().unwrap(),
    ];
    for (index, end) in ends.into_iter().enumerate() {
        let mut game = game(|_| Ok(()));
        let (future, dropped) = endless();
        let session = game.start_session("a")?;
        let scope = game.create_scope()?;
        let task = act(&mut game, |cx| match index {
            1 | 2 => cx.during(session).during(scope).spawn(future, |_, ()| {}),
            _ => cx.spawn(future, |_, ()| {}),
        });
        end(&mut game, task, session, scope);
        dropped();
    }
    Ok(())
}

#[test]
fn running_blocking_work_has_its_result_discarded_and_does_not_hold_up_the_exit() -> ServiceResult {
    let (began, has_begun) = mpsc::channel();
    let (release, stuck) = mpsc::channel::<()>();
    let work = move || {
        began.send(()).unwrap();
        stuck.recv()
    };
    let mut game = game(|cx| Ok(cx.spawn_blocking(work, |_, _| panic!("delivered"))));
    has_begun.recv_timeout(PATIENCE)?;
    game.shutdown()?;
    game.finish()?;
    Ok(release.send(())?)
}

#[test]
fn tasks_may_fill_their_limit_but_not_pass_it() -> ServiceResult {
    let mut game = game_from(configured("max_tasks: 2"), |cx| {
        for n in 0..3 {
            cx.spawn(async {}, move |cx, ()| cx.note(n));
        }
        Ok(())
    });
    game.expect_fault("max_tasks")?;
    game.finish_tasks()?;
    assert_eq!(heard(&mut game), "0 1");
    Ok(())
}

#[test]
fn tasks_can_run_on_a_runtime_that_the_host_lends() -> ServiceResult {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("lent").build()?;
    let mut game = game_from(Kernel::builder().runtime(runtime.handle().clone()), |cx| {
        cx.spawn(async { std::thread::current().name().map(String::from) }, |cx, name| cx.0.extend(name));
        Ok(())
    });
    game.finish_tasks()?;
    assert_eq!(heard(&mut game), "lent");
    Ok(())
}

/// Connects in `start`, and saves 100 players in `stop`. Whatever `stuck` names never ends.
struct Store {
    stuck: &'static [&'static str],
    refuses: bool,
    connected: bool,
}

impl Store {
    fn work(cx: &mut Cx<Self>, what: String, delay: Duration) {
        let stuck = cx.stuck.contains(&&*what);
        let future =
            async move { if stuck { pending().await } else { blocking(move || std::thread::sleep(delay)).await } };
        cx.must_finish(what.clone(), future, move |cx, ()| {
            if cx.refuses {
                return deny("access denied");
            }
            cx.connected = true;
            Ok(cx.with(|log: &mut Cx<Log>| log.note(what))?)
        });
    }
}

impl Service for Store {
    fn needs(needs: &mut Needs) {
        needs.service::<Log>();
    }
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        Self::work(cx, "connecting".into(), ms(5));
        Ok(())
    }
    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        for player in 0..100 {
            Self::work(cx, format!("p{player}"), ms(player % 7));
        }
        Ok(())
    }
}

struct User;
impl Service for User {
    fn needs(needs: &mut Needs) {
        needs.service::<Store>();
    }
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        assert!(cx.with(|store: &mut Cx<Store>| store.connected)?);
        Ok(())
    }
}

fn boot(keys: &str, stuck: &'static [&'static str], refuses: bool) -> Result<Kernel, BootError> {
    configured(keys).service(User).service(Store { stuck, refuses, connected: false }).service(Log::default()).boot()
}

#[test]
fn the_boot_waits_for_a_service_to_be_ready_and_the_shutdown_for_every_save() -> ServiceResult {
    let mut kernel = boot("", &[], false)?;
    assert_eq!(heard(&mut kernel), "connecting");
    kernel.shutdown()?;
    assert_eq!(kernel.service::<Log>().unwrap().0.len(), 100);
    Ok(())
}

#[test]
fn a_boot_that_misses_its_deadline_or_fails_to_connect_names_the_service() {
    for (result, cause) in [
        (boot("boot_deadline: 0.02", &["connecting"], false), "unfinished: connecting"),
        (boot("shutdown_deadline: 0", &[], true), "connecting: refused: access denied"),
    ] {
        let Err(BootError::Failed { service: "Store", step: "start", cause: found, .. }) = result else {
            panic!("{result:?}")
        };
        assert!(found.to_string().contains(cause), "{found}");
    }
}

#[test]
fn a_shutdown_that_misses_its_deadline_lists_what_is_unsaved() -> ServiceResult {
    let mut kernel = boot("shutdown_deadline: 2", &["p3", "p77"], false)?;
    let error = kernel.shutdown().unwrap_err().to_string();
    assert!(error.starts_with("`Store` failed to stop") && error.ends_with("unfinished: p3, p77"), "{error}");
    assert_eq!(kernel.service::<Log>().unwrap().0.len(), 1 + 98);
    Ok(())
}
