//! The same game gives the same facts, and another is told apart.

use std::collections::HashMap;
use std::process::Command;
use std::time::{Instant, SystemTime};

use playkernel::{Overload, TimeDropped};

use super::*;

const REPLAY_THIS: &str = "REPLAY_THIS";

/// Says which thing has ended, with a roll of the dice, so that any change of order shows.
struct Farewell(String);

fn crowd(cx: &mut Cx<Console>, line: String) -> ServiceResult {
    if line == "leave" {
        for session in cx.sessions().ids().collect::<Vec<_>>() {
            cx.end_session(session);
        }
        for scope in cx.scopes().ids().collect::<Vec<_>>() {
            cx.end_scope(scope);
        }
        return Ok(());
    }
    for number in 0..100 {
        let session = cx.start_session(format!("{line} {number}"))?;
        let scope = cx.create_scope()?;
        cx.scopes().join(scope, session)?;
        let on_end = cx.scopes().on_end(scope)?;
        cx.connect(&on_end, |cx, scope| Farewell(scope.to_string()).say(cx));
        cx.during(session).subscribe(move |cx, end: &SessionEnd| {
            if end.session == session {
                Farewell(end.player.to_string()).say(cx);
            }
        });
        let delay = ms(cx.dice().range(1..40));
        cx.during(scope).after(delay, move |cx| Farewell(format!("timer of {session}")).say(cx));
    }
    Ok(())
}

impl Farewell {
    fn say(self, cx: &mut Cx<Console>) {
        let roll = cx.dice().range(0..1000);
        let date = cx.utc_now();
        cx.post(Said(format!("{} {roll} {date} {:?}", self.0, cx.real_time())));
    }
}

#[test]
fn a_tick_that_ends_many_sessions_timers_and_scopes_is_the_same_in_twenty_fresh_processes() {
    if let Some(path) = std::env::var_os(REPLAY_THIS) {
        println!("{}", console(crowd).replay(path).unwrap().finish().unwrap());
        return;
    }
    let recording = Recording::of_lines(console(crowd), &["red", "blue", "leave", "green"]);
    let summary = recording.replay_exactly(console(crowd));
    assert!(summary.ticks == 4 && summary.facts >= 1200, "{summary}");

    let this_test = std::thread::current().name().unwrap().to_owned();
    for _ in 0..20 {
        let mut fresh = Command::new(std::env::current_exe().unwrap());
        let output = fresh.args(["--exact", &this_test, "--nocapture"]).env(REPLAY_THIS, &recording.path).output();
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(printed.contains(&summary.to_string()), "{printed}");
    }
}

#[test]
fn walking_a_hash_map_is_named_by_its_tick_and_fact_with_the_usual_causes() {
    let walk: OnLine = |cx, line| {
        if line == "walk" {
            for (key, ()) in (0..100).map(|key| (key, ())).collect::<HashMap<_, _>>() {
                cx.publish(&Hit(key));
            }
        }
        echo(cx, line)
    };
    let recording = Recording::of_lines(console(walk), &["one", "two", "walk", "walk"]);
    let summary = recording.replay(console(walk));
    let astray = summary.check().unwrap_err();
    assert_eq!((astray.tick, astray.replayed.as_deref()), (3, Some("Combat.Hit")));
    assert!(astray.to_string().contains("in tick 3: it published `Combat.Hit`, as Hit("), "{astray}");
    assert!(astray.to_string().contains("`HashMap`"), "{astray}");
    assert_eq!(summary.ticks, 4, "it goes on to the end");
}

#[test]
fn reading_the_systems_clock_is_named_unless_it_goes_through_recorded() {
    let careless: OnLine = |cx, _| {
        // Several, since each fact's own check is short, and may pass by chance.
        for _ in 0..4 {
            echo(cx, format!("{:?}", SystemTime::now()))?;
        }
        Ok(())
    };
    let astray = Recording::of_lines(console(careless), &[""]).replay(console(careless)).astray.unwrap();
    assert_eq!((astray.tick, astray.recorded.as_deref()), (1, Some("Test.Said")));
    assert!(astray.to_string().contains("the system's clock"), "{astray}");

    let careful: OnLine = |cx, _| {
        let now = cx.recorded("clock", SystemTime::now)?;
        echo(cx, format!("{now:?}"))
    };
    _ = Recording::of_lines(console(careful), &["", ""]).replay_exactly(console(careful));
}

#[test]
fn a_fact_may_hold_a_hash_map() {
    let publish: OnLine = |cx, _| {
        cx.publish_named("Test.Scores", &(0..100).map(|key| (key, key * 2)).collect::<HashMap<_, _>>());
        Ok(())
    };
    _ = Recording::of_lines(console(publish), &[""]).replay_exactly(console(publish));
}

#[test]
fn a_missing_fact_an_extra_fact_and_an_extra_roll_are_each_told_apart() {
    let recording = Recording::of_lines(console(echo), &["one"]);
    let difference = |changed: OnLine| recording.replay(console(changed)).astray.unwrap().difference;
    assert_eq!(difference(|_, _| Ok(())), "it did not publish `Test.Said`, which the live server did");
    let extra = difference(|cx, line| {
        cx.post(Sale(3));
        echo(cx, line)
    });
    assert_eq!(extra, "it published `Shop.Sale`, as Sale(3), which the live server did not");
    let rolled = difference(|cx, line| {
        cx.dice().chance(0.5);
        echo(cx, line)
    });
    assert!(rolled.contains("rolled the dice"), "{rolled}");
}

#[test]
fn a_difference_comes_with_the_facts_that_led_up_to_it() {
    fn selling_at<const PRICE: u32>() -> OnLine {
        |cx, _| {
            cx.publish_named("Shop.Entered", &());
            cx.publish_named("Shop.Haggled", &());
            cx.publish(&Sale(PRICE));
            Ok(())
        }
    }
    let recording = Recording::of_lines(console(selling_at::<3>()), &[""]);
    let astray = recording.replay(console(selling_at::<4>())).astray.unwrap().to_string();
    assert!(astray.contains("`Shop.Entered`, `Shop.Haggled` as the live server did"), "{astray}");
}

#[test]
fn changed_code_meets_the_same_inputs_and_shows_that_a_fix_works() {
    let buggy: OnLine = |cx, line| {
        cx.publish(&Sale(line.parse()?));
        Ok(())
    };
    let fixed: OnLine = |cx, line| {
        cx.publish(&Sale(line.trim().parse()?));
        Ok(())
    };
    let recording = Recording::of_lines(console(buggy), &["1", " 2", "3"]);
    assert_eq!(recording.replay_exactly(console(buggy)).faults, 1);
    let summary = recording.replay(console(fixed));
    assert_eq!((summary.ticks, summary.faults, summary.recorded_faults), (3, 0, 1));
    assert_eq!(summary.astray.unwrap().tick, 2);
}

#[test]
fn what_the_stopwatch_decided_is_replayed_on_a_machine_of_any_speed() {
    let count: OnLine = |cx, _| {
        for _ in 0..20 {
            cx.job(Urgency::Normal, |cx| {
                let mut rounds = 0;
                while cx.has_time() {
                    rounds += 1;
                }
                let reading = cx.stopwatch();
                cx.publish(&Said(format!("{rounds} {reading:?}")));
            });
        }
        Ok(())
    };
    let summary = Recording::of_lines(console(count), &["", "", ""]).replay_exactly(console(count));
    assert!(summary.facts >= 3);
}

#[test]
fn an_overload_and_dropped_time_are_replayed_although_the_replay_keeps_up() {
    let slow: OnLine = |cx, _| {
        let began = Instant::now();
        while !cx.is_replaying() && began.elapsed() < ms(12) {}
        Ok(())
    };
    let game = || console(slow).service(Log::default()).service(Witness);
    let recording = Recording::of(game(), |live| {
        for second in 1..=4 {
            live.service::<Console>().unwrap().inlet.as_ref().unwrap().send(String::new()).unwrap();
            live.tick(Duration::from_secs(second));
        }
        live.service::<Console>().unwrap().inlet.as_ref().unwrap().send(String::new()).unwrap();
        live.catch_up(Duration::from_secs(5));
    });
    let mut replay = game().replay(&recording.path).unwrap();
    replay.finish().unwrap().check().unwrap();
    assert_eq!(replay.service::<Log>().unwrap().0, ["overload", "dropped"]);
}

struct Witness;

impl Service for Witness {
    fn needs(needs: &mut Needs) {
        needs.service::<Log>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, _: &Overload| Ok(cx.with(|log: &mut Cx<Log>| log.note("overload"))?));
        cx.subscribe(|cx, _: &TimeDropped| Ok(cx.with(|log: &mut Cx<Log>| log.note("dropped"))?));
        Ok(())
    }
}

#[test]
fn a_replay_can_stop_at_any_tick_and_may_add_a_service() {
    let recording = Recording::of_lines(console(crowd), &["red", "blue", "leave"]);
    let mut replay = console(crowd).service(Log::default()).replay(&recording.path).unwrap();
    assert!(replay.run_to(2).unwrap());
    assert_eq!((replay.ticks(), replay.sessions().len()), (2, 200));
    assert!(!replay.run_to(4).unwrap());
    replay.summary().check().unwrap();
}
