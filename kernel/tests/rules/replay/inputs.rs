//! What is recorded of inlets, tasks and calls, and how the rest is named.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde::Deserialize;

use super::*;

/// Asks a backend for a number at the boot, for each line, and at the shutdown.
struct Fetcher {
    trips: Arc<AtomicU32>,
    is_declared: bool,
}

impl Fetcher {
    fn trip(&self) -> impl Future<Output = u32> + use<> {
        let trips = self.trips.clone();
        async move { trips.fetch_add(1, Ordering::Relaxed) + 7 }
    }
}

impl Service for Fetcher {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        if cx.is_declared {
            cx.recordable::<u32>();
        }
        cx.must_finish("opening", cx.trip(), |cx, number| cx.publish(&Sale(number)));
        cx.subscribe(|cx, _: &Said| {
            cx.spawn(cx.trip(), |cx, number| cx.publish(&Hit(number)));
        });
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        cx.must_finish("closing", cx.trip(), |cx, number| cx.publish(&Sale(number)));
        Ok(())
    }
}

/// Serves input between ticks until a `Hit` has been published.
fn wait_for_hit(live: &mut Kernel) {
    while live.service::<Hits>().unwrap().0 == 0 {
        live.wait_for_work(ms(100));
        live.catch_up(live.now());
    }
}

struct Hits(u32);

impl Service for Hits {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|hits, _, hit: &Hit| hits.0 += hit.0);
        Ok(())
    }
}

#[test]
fn a_replay_runs_no_task_and_gives_each_its_recorded_output() {
    let trips = Arc::new(AtomicU32::new(0));
    let game = || console(echo).service(Hits(0)).service(Fetcher { trips: trips.clone(), is_declared: true });
    let recording = Recording::of(game(), |live| {
        tick(live, &["fetch"]);
        wait_for_hit(live);
    });
    assert_eq!(trips.load(Ordering::Relaxed), 3);

    _ = recording.replay_exactly(game());
    let mut replay = game().replay(&recording.path).unwrap();
    _ = replay.finish().unwrap();
    assert_eq!(replay.service::<Hits>().unwrap().0, 8);
    assert_eq!(trips.load(Ordering::Relaxed), 3, "neither replay made a trip");
}

#[test]
fn a_service_that_could_not_be_replayed_stops_the_boot_and_leaves_nothing_to_replay() {
    struct Radio;
    impl Service for Radio {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            assert!(!cx.is_replaying(), "it would open its socket now");
            cx.inlet("air", 1, |_, _: u8| {});
            Ok(())
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("unfit");
    let game = || console(echo).service(Radio).service(Fetcher { trips: Arc::default(), is_declared: false });
    let error = game().record(&path).boot().unwrap_err().to_string();
    assert!(error.contains("the items of the inlet `air` of Radio; declare their type"), "{error}");
    assert!(error.contains("the `u32` that a task of Fetcher gave; declare that type"), "{error}");
    assert!(game().replay(&path).unwrap_err().to_string().contains("nothing to replay"));
}

#[test]
fn each_input_that_cannot_be_recorded_is_named() {
    let spawn: OnLine = |cx, _| {
        cx.spawn(async { 1_u8 }, |cx, number| cx.publish(&Hit(number.into())));
        Ok(())
    };
    let game = || console(spawn).service(Hits(0));
    let recording = Recording::of(game(), |live| {
        tick(live, &[""]);
        wait_for_hit(live);
        live.handle().publish(Sale(1)).unwrap();
        live.handle().publish(Sale(2)).unwrap();
        tick(live, &[]);
        live.start_session("red").unwrap();
    });
    let summary = recording.replay(game());
    let gaps: Vec<_> = summary.gaps.iter().map(|gap| (gap.what.split(';').next().unwrap(), gap.count)).collect();
    let expected = [
        ("the `u8` that a task of Console gave", 1),
        ("a `Shop.Sale` that was published through a `Handle`", 2),
        ("a call that the program made on its `Kernel`", 1),
    ];
    assert_eq!(gaps, expected);
    assert!(summary.check().unwrap_err().to_string().contains("The replay did not get the `u8`"));
}

#[derive(Debug, Serialize, Deserialize, Topic)]
#[topic("Account.Login")]
struct Login {
    name: String,
    password: String,
}

#[derive(Default)]
struct Accounts {
    inlet: Option<Inlet<Login>>,
    passwords: Vec<String>,
}

impl Service for Accounts {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.recordable::<Login>();
        cx.inlet = Some(cx.inlet("logins", 8, |cx, login: Login| {
            cx.publish(&login);
            cx.passwords.push(login.password);
        }));
        Ok(())
    }
}

#[test]
fn a_password_is_masked_and_named_and_its_fact_still_matches() {
    let game = || console(echo).service(Accounts::default());
    let recording = Recording::of(game(), |live| {
        let login = Login { name: "red".into(), password: "hunter2".into() };
        live.service::<Accounts>().unwrap().inlet.as_ref().unwrap().send(login).unwrap();
        tick(live, &[]);
    });
    let mut replay = game().replay(&recording.path).unwrap();
    let summary = replay.finish().unwrap();
    summary.check().unwrap();
    assert_eq!(replay.service::<Accounts>().unwrap().passwords, ["*******"]);
    assert_eq!(summary.gaps[0].what, "the secret `password` in an item of the inlet `logins` of Accounts");
}

#[derive(Default)]
struct Waves(Option<Inlet<SessionId>>, Vec<String>);

impl Service for Waves {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let write = |&session: &SessionId, writer: &mut playkernel::replay::Writer| {
            writer.put_session(session);
            Ok(())
        };
        cx.recordable_with(write, |reader| reader.take_session());
        cx.0 = Some(cx.inlet("waves", 8, |cx, session| {
            let player = cx.sessions().player(session).map_or("nobody".into(), ToString::to_string);
            cx.1.push(player);
        }));
        cx.on(|waves, _, start: &SessionStart| Ok(waves.0.as_ref().unwrap().send(start.session)?));
        Ok(())
    }
}

#[test]
fn an_input_reaches_the_same_player_although_changed_code_gives_out_other_ids() {
    let admit: OnLine = |cx, player| {
        cx.start_session(player)?;
        Ok(())
    };
    let changed: OnLine = |cx, player| {
        if player != "red" {
            cx.start_session(player)?;
            cx.create_scope()?;
        }
        Ok(())
    };
    let recording = Recording::of_lines(console(admit).service(Waves::default()), &["red", "blue", "green"]);
    let mut replay = console(changed).service(Waves::default()).replay(&recording.path).unwrap();
    _ = replay.finish().unwrap();
    assert_eq!(replay.service::<Waves>().unwrap().1, ["nobody", "blue", "green"]);
}

#[test]
fn a_number_that_no_session_had_is_read_as_a_key_that_is_safe_to_keep() {
    struct Slots(Vec<usize>);
    impl Service for Slots {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.recordable_with(|_: &SessionId, writer| writer.put(&4_000_000_000_u32), |reader| reader.take_session());
            let inlet = cx.inlet("slots", 8, |cx, session: SessionId| cx.0.push(session.owner().slot()));
            cx.on(move |_, _, start: &SessionStart| Ok(inlet.send(start.session)?));
            Ok(())
        }
    }
    let admit: OnLine = |cx, player| {
        cx.start_session(player)?;
        Ok(())
    };
    let recording = Recording::of(console(admit).service(Slots(Vec::new())), |live| {
        tick(live, &["red"]);
        tick(live, &[]);
    });
    let mut replay = console(admit).service(Slots(Vec::new())).replay(&recording.path).unwrap();
    _ = replay.finish().unwrap();
    let slots = &replay.service::<Slots>().unwrap().0;
    assert!(matches!(slots[..], [slot] if slot < 1000), "{slots:?}");
}
