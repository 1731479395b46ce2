//! A kernel on the test's own thread, asked over a real socket.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use playkernel::KernelBuilder;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel_inspector::{Inspector, InspectorSettings, mermaid};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Debug, Serialize, Topic)]
#[topic("Combat.Kill")]
struct Kill(#[session] Option<SessionId>);

#[derive(Debug, Serialize, Topic)]
#[topic("Quest.Done")]
struct Done(String);

#[derive(Debug, Hook)]
#[hook("Quest.MayFinish", shown)]
struct MayFinish(u32);

#[derive(Hook)]
#[hook("Quest.MayPeek")]
struct MayPeek;

struct Store;
impl Service for Store {
    fn start(_: &mut Cx<Self>) -> ServiceResult {
        Ok(())
    }
}

struct Game;
impl Service for Game {
    fn needs(needs: &mut Needs) {
        needs.service::<Store>();
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe(|cx, _: &Kill| {
            let MayFinish(quest) = cx.ask(MayFinish(1))?;
            cx.post(Done(quest.to_string()));
            Ok(())
        });
        cx.guard(|_, _: &mut MayFinish| Ok(()));
        cx.on(|_, _, _: &Done| {});
        Ok(())
    }
}

fn builder() -> KernelBuilder {
    Kernel::builder().service(Game).service(Store).service(Inspector::on_port(0))
}

fn act<R>(kernel: &mut Kernel, work: impl FnOnce(&mut Cx<Game>) -> R) -> R {
    kernel.with(work).unwrap()
}

/// Sends a request's first lines on another thread, and gives its status and body.
fn send(kernel: &Kernel, head: &str) -> std::thread::JoinHandle<(u16, String)> {
    let port = kernel.service().and_then(Inspector::address).unwrap().port();
    let host = if head.contains("Host:") { "" } else { "\r\nHost: localhost" };
    let request = match head.split_once('\n') {
        Some((line, header)) => format!("{line} HTTP/1.1\r\n{header}{host}\r\n\r\n"),
        None => format!("{head} HTTP/1.1{host}\r\n\r\n"),
    };
    std::thread::spawn(move || {
        let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        socket.read_to_string(&mut response).unwrap();
        let status = response[9..12].parse().unwrap();
        let (_, body) = response.split_once("\r\n\r\n").unwrap();
        (status, body.to_owned())
    })
}

fn request(kernel: &mut Kernel, head: &str) -> (u16, String) {
    let asking = send(kernel, head);
    while !asking.is_finished() {
        kernel.wait_for_work(Duration::from_millis(1));
        kernel.catch_up(kernel.now());
    }
    asking.join().unwrap()
}

/// Time stands still in these tests, so the kernel must not count as stuck.
fn boot() -> Kernel {
    builder().section(InspectorSettings { stuck_after: Duration::from_secs(600), ..Default::default() }).boot().unwrap()
}

fn api(kernel: &mut Kernel, path: &str) -> Value {
    serde_json::from_str(&request(kernel, &format!("GET /api/{path}")).1).unwrap()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

fn mistakes(kernel: &mut Kernel) -> Vec<String> {
    let found = api(kernel, "mistakes");
    list(&found).map(|it| ["flaw", "name", "nearest"].map(|key| text(&it[key])).join(" ").trim().to_owned()).collect()
}

/// Each cascade, as `kind:name(children)`.
fn trees(kernel: &mut Kernel) -> Vec<String> {
    fn under(steps: &Value, parent: &Value) -> String {
        let children = list(steps).enumerate().filter(|(_, step)| step["parent"] == *parent);
        let show = |(at, step): (usize, &Value)| {
            format!("{}:{}({})", text(&step["kind"]), text(&step["detail"]), under(steps, &json!(at)))
        };
        children.map(show).collect::<Vec<_>>().join(" ").replace(":(", "(").replace("()", "")
    }
    list(&api(kernel, "cascades")[1]).map(|cascade| under(&cascade["steps"], &Value::Null)).collect()
}

#[test]
fn the_wiring_has_needs_publishers_and_listeners_in_running_order() {
    let mut kernel = boot();
    let line = line!() + 2;
    act(&mut kernel, |cx| {
        cx.at(9).on_named("Quest.*", |_, _, _| {}).unwrap();
        for _ in 0..3 {
            cx.at(5).on(|_, _, _: &Done| {});
        }
    });
    kernel.publish(&Kill(None));
    let wiring = api(&mut kernel, "wiring");
    assert_eq!(wiring["services"][2]["service"], "Game");
    assert_eq!(wiring["services"][2]["needs"], json!(["Store"]));
    let done = list(&wiring["names"]).find(|it| it["name"] == "Quest.Done").unwrap();
    let publishers: Vec<_> = list(&done["by"]).map(|site| text(&site["service"])).collect();
    assert_eq!(publishers, ["Game"]);
    assert_eq!(done["count"], 1);
    let order: Vec<_> = list(&done["listeners"])
        .map(|it| format!("{} {} {}", text(&it["pattern"]), it["priority"], it["count"]))
        .collect();
    assert_eq!(order, ["Quest.Done 5 3", "Quest.Done 0 1", "Quest.* 9 1"]);
    assert_eq!(done["listeners"][2]["location"], format!("{}:{line}", file!()));
}

#[test]
fn mermaid_has_each_edge_and_no_name_becomes_syntax_and_a_test_kernel_still_records() -> ServiceResult {
    let mut game = TestKernel::boot(builder())?;
    game.publish(&Kill(None));
    act(&mut game, |cx| cx.publish_named("Odd.\"]);click", &0));
    let chart = mermaid(&mut game).unwrap().replace("\n    ", "\n");
    let id =
        |name: &str| chart.lines().find(|line| line.contains(name)).unwrap().split(['(', '[', '{']).next().unwrap();
    for edge in [
        ["Game", " -. needs .-> ", "Store"],
        ["Combat.Kill", " --> ", "Game"],
        ["Game", " --> ", "{{\"Quest.MayFinish\"}}"],
    ] {
        assert!(chart.contains(&[id(edge[0]), edge[1], id(edge[2])].concat()), "{edge:?} is not in {chart}");
    }
    assert!(chart.contains("([\"Odd.#34;#93;#41;#59;click\"])"), "{chart}");
    game.expect(&Done("1".into()))?;
    game.finish()
}

#[test]
fn mistyped_names_are_listed_with_the_nearest_and_sound_wiring_is_not() {
    let mut kernel = boot();
    kernel.publish(&Kill(None));
    kernel.start_session("red").unwrap();
    assert_eq!(mistakes(&mut kernel), [""; 0]);
    act(&mut kernel, |cx| {
        for name in ["Combat.Kil", "Qeust.*", "Shop.Sale", "Room.1", "*"] {
            cx.on_named(name, |_, _, _| {}).unwrap();
        }
        for name in ["shop.sale", "Room.2"] {
            cx.publish_named(name, &0);
        }
        cx.sig().on("on_crit", |_, _| {}, 0);
        cx.sig().fire("on_crt");
    });
    let expected = [
        "never_published Combat.Kil Combat.Kill",
        "never_published Qeust.* Quest.*",
        "never_published Shop.Sale shop.sale",
        "never_published on_crit on_crt",
        "never_published Room.1",
        "never_heard shop.sale Shop.Sale",
        "never_heard on_crt on_crit",
        "never_heard Room.2",
    ];
    assert_eq!(mistakes(&mut kernel), expected);
}

#[test]
fn listeners_that_only_grow_are_listed_but_not_those_that_come_with_players() {
    let mut kernel = boot();
    kernel.publish(&Kill(None));
    let mut leaked = Vec::new();
    for second in 1..=5 {
        let session = kernel.start_session(second.to_string()).unwrap();
        act(&mut kernel, |cx| cx.during(session).on(|_, _, _: &Kill| {}));
        leaked.push(act(&mut kernel, |cx| cx.on(|_, _, _: &Done| {})));
        kernel.tick(Duration::from_secs(second));
    }
    assert_eq!(mistakes(&mut kernel), ["only_grows Quest.Done"]);
    act(&mut kernel, |cx| cx.disconnect(leaked[0]));
    kernel.tick(Duration::from_secs(6));
    assert_eq!(mistakes(&mut kernel), [""; 0]);
}

#[test]
fn a_cascade_is_a_tree_with_a_posted_fact_under_its_poster() {
    let mut kernel = boot();
    kernel.publish(&Kill(None));
    assert_eq!(trees(&mut kernel), [""; 0], "nothing is captured unasked");
    request(&mut kernel, "POST /api/capture");
    kernel.publish(&Kill(None));
    act(&mut kernel, |cx| {
        cx.guard(|_, _: &mut MayPeek| deny("no"));
        cx.defer(|cx| _ = cx.ask(MayPeek));
        cx.defer(|_| -> () { panic!("oops") });
    });
    request(&mut kernel, "DELETE /api/capture");
    kernel.publish(&Kill(None));
    let trees = trees(&mut kernel);
    let expected = [
        "publish:Kill(None)(handler(ask:MayFinish(1)(guard allowed) post:Done(\"1\")(handler)))",
        "handler(ask(guard refused:no))",
        "handler(fault:panicked: oops)",
    ];
    // On a busy machine an empty step can be slow enough to be kept.
    assert_eq!(trees.iter().filter(|tree| *tree != "handler").take(3).collect::<Vec<_>>(), expected);
}

#[test]
fn each_item_of_an_inlet_is_a_cascade_that_begins_with_the_inlets_name() {
    let mut kernel = boot();
    let inlet = act(&mut kernel, |cx| cx.inlet("letters", 8, |cx, text: String| cx.post(Done(text))));
    request(&mut kernel, "POST /api/capture?names=letters");
    inlet.send("a".into()).unwrap();
    inlet.send("b".into()).unwrap();
    kernel.tick(Duration::ZERO);
    kernel.publish(&Kill(None));
    assert_eq!(
        trees(&mut kernel),
        ["inlet(handler(post:Done(\"a\")(handler)))", "inlet(handler(post:Done(\"b\")(handler)))"]
    );
    assert_eq!(api(&mut kernel, "cascades")[1][0]["steps"][0]["name"], "letters");
}

#[test]
fn a_deny_in_a_listener_or_a_timer_is_shown_and_one_that_is_passed_on_is_shown_once() {
    let mut kernel = boot();
    act(&mut kernel, |cx| {
        cx.on(|_, _, _: &Done| -> ServiceResult { deny("not yet") });
        cx.after(Duration::from_millis(1), |_| -> ServiceResult { deny("too late") });
        cx.guard(|_, _: &mut MayFinish| deny("no"));
    });
    request(&mut kernel, "POST /api/capture?names=Quest.*,timer");
    kernel.publish(&Done("1".into()));
    kernel.publish(&Kill(None));
    kernel.tick(Duration::from_millis(1));
    let expected = [
        "publish:Done(\"1\")(handler handler(denied:not yet))",
        "publish:Kill(None)(handler(ask:MayFinish(1)(guard guard refused:no)))",
        "handler(denied:too late)",
    ];
    assert_eq!(trees(&mut kernel), expected);

    let overview = api(&mut kernel, "overview");
    let show = |row: &Value| ["topic", "service", "latest"].map(|key| text(&row[key])).join(" ");
    let mut refusals: Vec<_> = list(&overview["refusals"]).map(show).collect();
    refusals.sort();
    assert_eq!(refusals, ["Quest.Done Game not yet", "Quest.MayFinish Game no", "timer Game too late"]);
    assert_eq!(overview["faults"], json!([]));
}

#[test]
fn a_fact_that_is_sent_against_the_marks_is_listed_with_its_posters_line_and_the_mend() {
    let mut kernel = boot();
    act(&mut kernel, |cx| {
        cx.attach_bridge(|_, _| {});
        cx.mark_remote([Done::NAME]).unwrap();
    });
    act(&mut kernel, |cx| cx.post(Done("1".into())));
    let line = line!() + 1;
    act(&mut kernel, |cx| cx.after(Duration::ZERO, |cx| cx.post_remote(Kill(None))));
    kernel.tick(Duration::from_millis(1));
    assert_eq!(mistakes(&mut kernel), ["not_remote Quest.Done", "not_marked Combat.Kill"]);
    let found = api(&mut kernel, "mistakes");
    assert_eq!(found[0]["sites"][0]["service"], "Game");
    assert_eq!(found[1]["sites"][0]["service"], "Game");
    assert_eq!(found[1]["sites"][0]["location"], format!("{}:{line}", file!()));
    assert!(text(&found[0]["advice"]).contains("`post_remote`"));
    assert!(text(&found[1]["advice"]).contains("mark it"));
}

#[test]
fn a_capture_keeps_only_its_family_and_session() {
    let mut kernel = boot();
    let red = kernel.start_session("red").unwrap();
    let blue = kernel.start_session("blue").unwrap();
    for (filter, expected) in [("names=Quest.*".into(), 3), (format!("session={red}"), 1), ("names=Shop.*".into(), 0)] {
        request(&mut kernel, &format!("POST /api/capture?{filter}"));
        for session in [Some(red), Some(blue), None] {
            kernel.publish(&Kill(session));
        }
        kernel.publish_named("Other", &0);
        assert_eq!(trees(&mut kernel).len(), expected, "{filter}");
    }
    assert_eq!(request(&mut kernel, "POST /api/capture?session=red").0, 400);
}

#[test]
fn floods_of_names_steps_and_text_stay_within_the_limits() {
    let mut kernel = boot();
    request(&mut kernel, "POST /api/capture?names=Quest.*");
    act(&mut kernel, |cx| cx.on_named("Late.Name", |_, _, _| {})).unwrap();
    for number in 0..50_000 {
        kernel.publish_named(&format!("Player.{number}.Moved"), &number);
    }
    kernel.publish_named("Late.Name", &0);
    kernel.publish(&Kill(None));
    act(&mut kernel, |cx| {
        for _ in 0..1000 {
            cx.post(Done("é".repeat(10_000)));
        }
    });

    let wiring = api(&mut kernel, "wiring");
    let cascades = api(&mut kernel, "cascades");
    assert!(list(&wiring["names"]).count() < 2020);
    assert_eq!(wiring["is_partial"], true);
    assert!(mistakes(&mut kernel).iter().all(|it| it.starts_with("never_heard Player.")));
    let flood = &cascades[1][1];
    assert_eq!(list(&flood["steps"]).count(), 200);
    assert_eq!(flood["left_out"], 1801);
    assert_eq!(text(&flood["steps"][1]["detail"]).len(), 500 + '…'.len_utf8());
    let metrics = request(&mut kernel, "GET /metrics").1;
    assert!(metrics.contains("playkernel_facts_total{topic=\"(by name)\"} 50001"));
    assert!(!metrics.contains("Player"));
    assert!(metrics.contains("playkernel_facts_total{topic=\"Quest.Done\"} 1001"));
}

#[test]
fn it_keeps_2000_names_5000_rows_and_200_cascades_and_serves_256_connections() {
    let mut kernel = boot();
    let is_partial = |kernel: &mut Kernel| api(kernel, "wiring")["is_partial"] == true;
    request(&mut kernel, "POST /api/capture?names=Name.*");
    for number in 0..2000 {
        kernel.publish_named(&format!("Name.{number}"), &number);
    }
    assert!(!is_partial(&mut kernel));
    kernel.publish_named("Other", &0);
    assert!(is_partial(&mut kernel));
    assert_eq!(list(&api(&mut kernel, "cascades")[1]).count(), 200);

    let mut kernel = boot();
    let listen = |kernel: &mut Kernel, priority: i32| act(kernel, |cx| cx.at(priority).on(|_, _, _: &Kill| {}));
    // The game has three of its own.
    for priority in 3..5000 {
        listen(&mut kernel, priority);
    }
    assert!(!is_partial(&mut kernel));
    listen(&mut kernel, 5000);
    assert!(is_partial(&mut kernel));

    let kernel = boot();
    let connect = || TcpStream::connect(kernel.service().and_then(Inspector::address).unwrap()).unwrap();
    let mut sockets: Vec<_> = (0..257).map(|_| connect()).collect();
    assert_eq!(sockets[256].read(&mut [0]).unwrap(), 0);
    sockets[255].write_all(b"GET /livez HTTP/1.1\r\n\r\n").unwrap();
    assert_eq!(sockets[255].read(&mut [0]).unwrap(), 1);
    assert_eq!(kernel.monitor().turned_away("inspector_connections"), Some(1));
}

#[test]
fn it_needs_a_token_off_loopback_and_answers_no_other_site() {
    let everywhere = InspectorSettings { address: Some(([0, 0, 0, 0], 0).into()), ..Default::default() };
    for settings in [everywhere, InspectorSettings { token: "15 characters..".into(), ..Default::default() }] {
        assert!(builder().section(settings).boot().unwrap_err().to_string().contains("needs a token"));
    }
    let mut open = boot();
    for (head, status) in [
        ("GET /", 200),
        ("GET /\nHost: game.example", 403),
        ("POST /api/capture\nOrigin: http://game.example", 403),
        ("PUT /", 404),
    ] {
        assert_eq!(request(&mut open, head).0, status, "{head}");
    }
    let mut locked = builder().environment([("PLAYKERNEL_INSPECTOR_TOKEN", "0123456789abcdef")]).boot().unwrap();
    for (login, status) in [
        ("", 401),
        ("Bearer 0123456789abcdeX", 401),
        ("Bearer 0123456789abcdef", 200),
        ("Basic YTowMTIzNDU2Nzg5YWJjZGVm", 200),
    ] {
        for path in ["/", "/metrics"] {
            assert_eq!(request(&mut locked, &format!("GET {path}\nAuthorization: {login}")).0, status, "{login}");
        }
    }
    assert_eq!(request(&mut locked, "GET /api/sessions").0, 401);
}

#[test]
fn a_stuck_tick_turns_the_health_checks_red_and_a_drain_only_readiness() {
    let settings = InspectorSettings { stuck_after: Duration::from_millis(400), ..Default::default() };
    let mut kernel = builder().section(settings).boot().unwrap();
    let began = Instant::now();
    let check = |kernel: &Kernel, head: &str| {
        let (status, body) = send(kernel, head).join().unwrap();
        format!("{status} {body}")
    };
    let mut becomes = |expected: [&str; 2], work: &dyn Fn(&mut Kernel)| {
        while [check(&kernel, "GET /livez"), check(&kernel, "GET /readyz")] != expected {
            assert!(began.elapsed() < Duration::from_secs(60), "it never became {expected:?}");
            work(&mut kernel);
        }
        assert_eq!(send(&kernel, "GET /metrics").join().unwrap().0, 200);
    };
    let tick = |kernel: &mut Kernel| {
        kernel.catch_up(began.elapsed());
    };
    becomes(["200 live", "200 ready"], &tick);
    becomes(["503 stuck", "503 stuck"], &|_| std::thread::yield_now());
    becomes(["200 live", "200 ready"], &tick);
    becomes(["200 live", "503 draining"], &|kernel| {
        act(kernel, |cx| cx.drain()).unwrap();
        tick(kernel);
    });
}

#[cfg(feature = "test-promtool")]
#[test]
fn promtool_accepts_the_metrics() {
    use std::process::Stdio;

    #[derive(Debug, Serialize, Topic)]
    #[topic("Odd.\"\\{}")]
    struct Odd;

    let mut kernel = boot();
    kernel.publish(&Kill(None));
    kernel.publish(&Odd);
    act(&mut kernel, |cx| {
        cx.guard(|_, _: &mut MayPeek| Err("broken".into()));
        cx.ask(MayPeek).is_err()
    });
    kernel.catch_up(Duration::from_secs(2));
    let metrics = request(&mut kernel, "GET /metrics").1;
    assert_eq!(metrics.matches("# TYPE").count(), 13, "every metric has a sample: {metrics}");
    let accepts = |metrics: &str| {
        let checking = playkernel_testkit::tool("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn();
        let mut checking = checking.expect("promtool is missing; scripts/test installs it");
        checking.stdin.take().unwrap().write_all(metrics.as_bytes()).unwrap();
        checking.wait().unwrap().success()
    };
    assert!(accepts(&metrics));
    assert!(!accepts(&metrics.replace("\\\"", "\"")));
}
