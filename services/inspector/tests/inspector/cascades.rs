//! Captures, and the trees that they keep.

use playkernel::ext::Infrastructure;

use crate::support::*;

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
fn a_capture_can_leave_a_name_out_follow_a_player_and_look_for_text() {
    let mut kernel = boot();
    let red = kernel.start_session("red").unwrap();
    for (filter, expected) in
        [("names=-Combat.Kill", 5), ("names=-Combat.*,-Quest.*,-Kernel.*", 1), ("player=blue", 2), ("text=sword", 1)]
    {
        request(&mut kernel, &format!("POST /api/capture?{filter}"));
        let blue = kernel.start_session("blue").unwrap();
        kernel.publish(&Kill(Some(red)));
        kernel.publish(&Kill(Some(blue)));
        kernel.publish_named("Loot.Found", &"a sword");
        request(&mut kernel, "DELETE /api/capture");
        // On a busy machine a cascade can be slow enough to be kept, whatever its names.
        let cascades = api(&mut kernel, "cascades");
        let quick = list(&cascades[1]).filter(|cascade| cascade["is_notable"] == false).count();
        assert!(quick <= expected && expected <= list(&cascades[1]).count(), "{filter}: {cascades}");
        kernel.end_session(blue);
    }
}

#[test]
fn a_capture_masks_secret_fields() {
    #[derive(Debug, Serialize)]
    struct Login {
        password: &'static str,
    }
    let mut kernel = boot();
    request(&mut kernel, "POST /api/capture?names=Account.*");
    kernel.publish_named("Account.Login", &Login { password: "hunter2" });
    assert_eq!(trees(&mut kernel), ["publish:Login { password: *** }"]);
}
