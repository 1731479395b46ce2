//! A fault says for whom, with what, when and after what. These kernels have no observer, as in production.

use playkernel::ext::Infrastructure;

use crate::support::*;

#[derive(Debug, Serialize, Topic)]
#[topic("Trade.Offer")]
struct Offer {
    #[session]
    seller: SessionId,
    password: &'static str,
    note: String,
}

#[derive(Debug, Hook)]
#[hook("Trade.MaySell", shown)]
struct MaySell(#[session] SessionId, &'static str);

#[derive(Default)]
struct Faults(Vec<Fault>);

impl Service for Faults {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|faults, _, fault: &Fault| faults.0.push(fault.clone()));
        Ok(())
    }
}

fn boot() -> (Kernel, SessionId) {
    let mut kernel = Kernel::builder().service(Log::default()).service(Faults::default()).boot().unwrap();
    let red = kernel.start_session("red").unwrap();
    (kernel, red)
}

fn only_fault(kernel: &mut Kernel) -> Fault {
    let mut faults = kernel.with(|cx: &mut Cx<Faults>| std::mem::take(&mut cx.0)).unwrap();
    assert_eq!(faults.len(), 1, "{faults:?}");
    faults.remove(0)
}

/// Without the lines of the source.
fn chain(fault: &Fault) -> String {
    let links: Vec<_> = fault.chain.iter().map(|link| link.split(" at ").next().unwrap()).collect();
    links.join(" > ")
}

#[test]
fn an_error_and_a_panic_both_have_the_player_the_time_and_a_bounded_masked_payload() {
    for panics in [false, true] {
        let (mut kernel, seller) = boot();
        act(&mut kernel, |cx| {
            cx.on(move |_, _, _: &Offer| -> ServiceResult {
                if panics { panic!("no") } else { Err("no".into()) }
            })
        });
        kernel.tick(ms(10));
        kernel.tick(ms(20));
        kernel.publish(&Offer { seller, password: "hunter2", note: "é".repeat(100_000) });

        let fault = only_fault(&mut kernel);
        assert_eq!((fault.player.as_deref(), fault.topic.as_str()), (Some("red"), "Trade.Offer"));
        assert_eq!((fault.tick, fault.unix_millis), (2, kernel.utc_now().unix_millis()));
        let payload = fault.payload.clone().unwrap();
        assert!(payload.contains("password: ***, note: \"éé") && payload.len() <= 500, "{payload}");
        let line = format!("{fault:#}");
        assert!(line.contains("; player \"red\"; tick 2, at ") && line.ends_with(&payload), "{line}");
        assert!(!serde_json::to_string(&fault).unwrap().contains("note"));
    }
}

#[test]
fn the_chain_goes_back_through_posts_and_publishes_to_the_timer() {
    let (mut kernel, _) = boot();
    let line = line!() + 6;
    act(&mut kernel, |cx| {
        cx.on(|_, io, hit: &Hit| io.out.post(Sale(hit.0)));
        cx.subscribe(|cx, sale: &Sale| cx.publish_named("Shop.Receipt", &sale.0));
        cx.on_named("Shop.Receipt", |_, _, _| -> ServiceResult { Err("no paper".into()) }).unwrap();
        // The goal is delivered in between, and is no part of the chain.
        cx.after(ms(1), |cx| {
            cx.post(Hit(7));
            cx.post(Goal(None));
        });
    });
    kernel.tick(ms(1));
    let fault = only_fault(&mut kernel);
    let timer = format!("timer (Log at {}:{line})", file!());
    assert_eq!(fault.chain, [&timer, "Combat.Hit", "Shop.Sale", "Shop.Receipt"]);
    assert_eq!((fault.payload.as_deref(), fault.player), (Some("7"), None));
}

#[test]
fn a_fault_that_follows_from_an_intent_names_its_sender_and_the_next_turns_does_not() {
    let (mut kernel, red) = boot();
    let inlet = act(&mut kernel, |cx| {
        cx.on(|_, io, hit: &Hit| io.out.post(Sale(hit.0)));
        cx.on(|_, _, sale: &Sale| -> ServiceResult { Err(format!("sale {}", sale.0).into()) });
        cx.inlet("intents", 8, move |cx, number| _ = cx.publish_from(red, &Hit(number)))
    });
    inlet.send(1).unwrap();
    kernel.tick(ms(1));
    let fault = only_fault(&mut kernel);
    assert_eq!((chain(&fault), fault.player), ("intents (Log > Combat.Hit > Shop.Sale".into(), Some("red".into())));

    kernel.publish(&Hit(2));
    let fault = only_fault(&mut kernel);
    assert_eq!((chain(&fault), fault.player), ("Combat.Hit > Shop.Sale".into(), None));
}

#[test]
fn a_guards_error_shows_the_request_that_has_chosen_to_be_shown() {
    let (mut kernel, red) = boot();
    act(&mut kernel, |cx| cx.on_ask(|_, _, sale: &mut MaySell| Err(format!("no price for a {}", sale.1).into())));
    assert!(kernel.ask(MaySell(red, "sword")).is_err());
    let fault = only_fault(&mut kernel);
    assert_eq!(fault.player.as_deref(), Some("red"));
    assert!(fault.payload.unwrap().ends_with("\"sword\")"));
}

#[test]
fn a_long_chain_is_cut_in_the_middle() {
    let (mut kernel, _) = boot();
    act(&mut kernel, |cx| {
        cx.on(|_, io, hit: &Hit| {
            ensure!(hit.0 < 1000, "the end");
            io.out.post(Hit(hit.0 + 1));
            Ok(())
        });
        cx.on(|_, io, _: &Sale| io.out.post(Hit(0)));
    });
    kernel.publish(&Sale(0));
    assert_eq!(chain(&only_fault(&mut kernel)), format!("Shop.Sale > …{}", " > Combat.Hit".repeat(8)));
}
