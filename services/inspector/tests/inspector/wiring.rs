//! The wiring, and the likely mistakes in it.

use playkernel::ext::Infrastructure;
use playkernel_inspector::mermaid;

use crate::support::*;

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
fn two_types_with_like_names_are_no_typing_slip_and_the_bridges_are_in_the_graph() {
    #[derive(Debug, Serialize, Topic)]
    #[topic("Quest.Gone")]
    struct Gone;

    let mut kernel = boot();
    act(&mut kernel, |cx| {
        cx.attach_bridge(|_, _| {});
        cx.publish_remote(&Gone);
    });
    assert_eq!(
        mistakes(&mut kernel),
        ["never_published Combat.Kill", "never_published Quest.Done", "never_published Quest.MayFinish"]
    );
    assert_eq!(api(&mut kernel, "wiring")["bridges"][0]["service"], "Game");
}
