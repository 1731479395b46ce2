//! Mistakes that compile. Each is honoured, stops the boot, or is a fault that names the mend.

use playkernel::ext::{Infrastructure, catch};
use playkernel::settings::SettingsError;
use playkernel::{BootError, SessionError, TimeOfDay};

use crate::support::*;

#[test]
fn a_scoped_fact_published_by_name_never_reaches_another_scope() {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Match.Card")]
    struct Card(
        #[scope]
        #[serde(skip)]
        ScopeId,
    );

    let mut game = game(|_| Ok(()));
    let ours = game.create_scope().unwrap();
    let theirs = game.create_scope().unwrap();
    act(&mut game, |cx| {
        for (scope, word) in [(ours, "ours"), (theirs, "theirs")] {
            cx.during(scope).subscribe_named("Match.*", move |cx, _| cx.note(word)).unwrap();
        }
        cx.attach_bridge(move |cx, event| cx.note(event.scope() == Some(ours)));
    });
    for name in ["Match.Card", "Match.Card", "Match.7.Card"] {
        game.publish_named(name, &());
        assert_eq!(heard(&mut game), "ours theirs", "a payload with no scope reaches all");
        game.publish_named(name, &Card(ours));
        assert_eq!(heard(&mut game), "ours");
        game.publish_remote_named(name, &Card(ours));
        assert_eq!(heard(&mut game), "ours true");
    }
}

#[test]
fn a_deny_in_a_listener_or_timer_is_seen_and_is_no_fault() {
    let mut game = game(|cx| {
        cx.subscribe(|_, _: &Hit| deny::<()>("out of range"));
        cx.after(ms(1), |_| deny::<()>("too late"));
        Ok(())
    });
    assert!(game.expect_denied("out of range").is_err());
    game.publish(&Hit(1));
    game.advance(ms(17));
    game.expect_denied("out of range").unwrap();
    game.expect_denied("too late").unwrap();
    assert_eq!(game.fault_count(), 0);
}

#[test]
fn once_ends_a_repeating_timer_with_its_first_run() {
    let mut game = game(|cx| {
        cx.once().every(ms(1), says("every"));
        cx.once().on_interval(ms(100), |log, _, _| log.note("interval"));
        cx.once().on_daily(TimeOfDay::MIDNIGHT, |log, _, _| log.note("daily"));
        Ok(())
    });
    game.advance(ms(1000));
    game.fast_forward(Duration::from_hours(72));
    assert_eq!(heard(&mut game), "every interval daily");
}

#[test]
fn during_ends_every_kind_of_waiting_work() {
    for session_ends in [false, true] {
        let mut game = game(|cx| Ok(cx.subscribe(says::<Hit>("fact"))));
        let session = game.start_session("red").unwrap();
        act(&mut game, |cx| {
            let mut bound = cx.during(session);
            bound.queue_turn(|cx| cx.note("turn"));
            bound.io().out.post_after(ms(1), Hit(1));
            bound.split().1.out.post_remote_after(ms(2), Hit(2));
            bound.on_timeout(ms(3), |log, _| log.note("timeout"));
            bound.on_daily(TimeOfDay::MIDNIGHT, |log, _, _| log.note("daily"));
            if session_ends {
                cx.end_session(session);
            }
        });
        act(&mut game, |cx| cx.during(session).defer(|cx| cx.note("deferred")));
        game.advance(ms(17));
        game.fast_forward(Duration::from_hours(24));
        let expected = if session_ends { "" } else { "turn deferred fact fact timeout daily" };
        assert_eq!(heard(&mut game), expected);
    }
}

#[test]
fn a_modifier_that_cannot_be_honoured_is_a_fault() {
    let mut game = game(|_| Ok(()));
    let red = game.start_session("red").unwrap();
    let blue = game.start_session("blue").unwrap();
    act(&mut game, |cx| {
        cx.at(5).after(ms(1), |_| {});
        cx.at(5).every(ms(1), |_, _| {});
        cx.at(5).on_daily(TimeOfDay::MIDNIGHT, |_, _, _| {});
        cx.at(5).job(Urgency::Normal, |_| {});
        cx.at(5).spawn(async {}, |_, ()| {});
        cx.at(5).defer(|_| {});
        cx.at(5).sig().on("kill", |_, _| {}, 6);
        cx.once().long_job(Urgency::Normal, |_| Ok(Progress::Done));
        cx.during(red).inlet("numbers", 1, |_, _: u32| {});
        cx.once().also_observe(|_| {});
        cx.during(red).during(blue).subscribe(says::<Hit>("hit"));
    });
    let expected = [
        "`at` has no meaning for a timer",
        "`at` has no meaning for a timer",
        "`at` has no meaning for a timer",
        "`at` has no meaning for a job",
        "`at` has no meaning for a task",
        "`at` has no meaning for deferred work",
        "`at` has no meaning for a verb that takes a priority",
        "`once` has no meaning for a long job",
        "`during` has no meaning for an inlet",
        "`once` has no meaning for the observer",
        "`during` takes one session and one scope",
    ];
    for text in expected {
        game.expect_fault(text).unwrap();
    }
}

#[derive(Default, serde::Deserialize, Section)]
#[section("shop")]
#[serde(default)]
struct ShopSettings {
    tax: u8,
    #[env]
    port: u16,
    #[env]
    region: Option<String>,
}

struct Shop;

impl Service for Shop {
    fn needs(needs: &mut Needs) {
        needs.settings::<ShopSettings>();
    }

    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

#[test]
fn a_section_that_no_service_declares_stops_the_boot() {
    let error = TestKernel::boot(Kernel::builder().section(ShopSettings::default())).err().unwrap();
    assert!(matches!(error, BootError::Settings(SettingsError::Unused { name: "shop", .. })), "{error}");
}

#[test]
fn a_derived_section_reads_only_its_marked_fields_from_the_environment() {
    let variables = [("PLAYKERNEL_SHOP_PORT", "81"), ("PLAYKERNEL_SHOP_REGION", "north")];
    let builder = Kernel::builder().section(ShopSettings { tax: 5, ..ShopSettings::default() }).service(Shop);
    let mut game = TestKernel::boot(builder.environment(variables)).unwrap();
    let settings = game.probe(|cx| cx.settings::<ShopSettings>()).unwrap();
    assert_eq!(settings.tax, 5);
    assert_eq!(settings.port, 81);
    assert_eq!(settings.region.as_deref(), Some("north"));

    let builder = Kernel::builder().service(Shop).environment([("PLAYKERNEL_SHOP_TAX", "9")]);
    let error = TestKernel::boot(builder).err().unwrap();
    assert!(error.to_string().contains("PLAYKERNEL_SHOP_TAX overrides nothing"), "{error}");
}

#[test]
fn every_scratch_route_to_a_reserved_type_is_refused_with_the_mend() {
    #[derive(Debug, Default)]
    struct Deck;

    let mut game = game(|_| Ok(()));
    let early = game.start_session("early").unwrap();
    game.sessions().get::<Deck>(early).unwrap();
    game.sessions().reserve::<Deck>("use `part_mut`");
    let late = game.start_session("late").unwrap();

    for session in [early, late] {
        let sessions = game.sessions();
        let errors = [
            sessions.get::<Deck>(session).err(),
            sessions.pair::<u32, Deck>(session, session).err(),
            sessions.pair::<Deck, u32>(early, late).err(),
        ];
        for error in errors {
            assert!(matches!(error, Some(SessionError::Reserved { mend: "use `part_mut`", .. })), "{error:?}");
        }
        let panics = [
            catch(|| sessions.each::<Deck>().count()).err(),
            catch(|| format!("{:?}", sessions.data_mut(session).unwrap().get::<Deck>())).err(),
            catch(|| sessions.data_mut(session).unwrap().insert(Deck)).err(),
            catch(|| sessions.data(session).unwrap().find::<Deck>().is_some()).err(),
            catch(|| game.session_data::<Deck>(session).is_some()).err(),
            catch(|| act(&mut game, |cx| cx.session_data::<Deck>(session).is_some())).err(),
        ];
        for panic in panics {
            assert!(panic.unwrap().contains("use `part_mut`"));
        }
        assert_eq!(game.sessions().get::<u32>(session), Ok(&mut 0));
    }
}

#[test]
fn a_fact_that_is_sent_through_during_goes_only_if_it_is_that_scopes_own() {
    #[derive(Debug, serde::Serialize, Topic)]
    #[topic("Room.Said")]
    struct Said(#[scope] Option<ScopeId>);

    let mut game = TestKernel::boot(Kernel::builder()).unwrap();
    let red = game.start_session("red").unwrap();
    let room = game.create_scope().unwrap();
    game.probe(|cx| {
        cx.during(room).post_remote(Said(Some(room)));
        cx.during(room).post_remote(Said(None));
        cx.during(red).publish_remote(&Said(None));
    });
    assert_eq!(game.count::<Said>(), 1);
    let faults = game.take_faults();
    assert_eq!(faults.len(), 2);
    assert!(faults.iter().all(|fault| fault.message.contains("`during` does not choose who gets a fact")));
}
