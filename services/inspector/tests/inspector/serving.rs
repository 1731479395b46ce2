//! Who may look, the health checks and the metrics.

use std::time::Instant;

use crate::support::*;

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
        ("GET /main.js\nOrigin: http://proxy.example", 200),
        ("GET /api/sessions\nOrigin: http://game.example", 403),
        ("POST /api/capture\nOrigin: http://proxy.example\r\nX-Playkernel-Inspector: 1", 200),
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
    use std::io::Write;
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
