//! What a supervisor and Prometheus are told, from the boot to the last save.

use std::io::{Read, Write};
use std::net::TcpStream;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel_inspector::Inspector;

/// The status and the body.
fn get(port: u16, path: &str) -> String {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(socket, "GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).unwrap();
    format!("{} {}", &response[9..12], response.split_once("\r\n\r\n").unwrap().1)
}

fn health(port: u16) -> String {
    format!("{}, {}", get(port, "/livez"), get(port, "/readyz"))
}

/// Asks for the health checks while the kernel waits for its `init` and its `stop`.
struct Store {
    port: u16,
    seen: Vec<String>,
}

fn check_while_waited_for(cx: &mut Cx<Store>) -> ServiceResult {
    let port = cx.port;
    cx.must_finish("slow work", playkernel::blocking(move || health(port)), |cx, health| cx.seen.push(health));
    Ok(())
}

impl Service for Store {
    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        cx.counter("saves_total", "Saves.");
        cx.limit("shelves", "add shelves");
        check_while_waited_for(cx)
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.guard(|_, _: &mut MayJoin| Ok(()));
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        check_while_waited_for(cx)
    }
}

/// The inspector is registered last.
fn boot() -> (Kernel, u16) {
    let port = playkernel_testkit::free_port();
    let builder = Kernel::builder().service(Store { port, seen: Vec::new() }).service(Inspector::on_port(port));
    (builder.boot().unwrap(), port)
}

#[test]
fn it_is_live_and_not_ready_through_another_services_boot_and_last_save() {
    let (mut kernel, _) = boot();
    kernel.shutdown().unwrap();
    assert_eq!(kernel.service::<Store>().unwrap().seen, ["200 live, 503 booting", "200 live, 503 closing"]);
}

#[test]
fn a_service_that_is_not_ready_is_named_with_its_reason() {
    let (mut kernel, port) = boot();
    kernel.with(|cx: &mut Cx<Store>| cx.not_ready("the database is down"));
    assert_eq!(health(port), "200 live, 503 Store: the database is down");
    kernel.with(|cx: &mut Cx<Store>| cx.ready());
    assert_eq!(health(port), "200 live, 200 ready");
}

#[test]
fn counters_are_exported_at_0_from_the_start_and_later_ones_as_they_are_made() {
    let (mut kernel, port) = boot();
    let exports = |series: &str| get(port, "/metrics").lines().any(|line| line == format!("playkernel_{series}"));
    for series in [
        "saves_total 0",
        "log_lines_dropped_total 0",
        "turned_away_total{limit=\"shelves\"} 0",
        "turned_away_total{limit=\"max_sessions\"} 0",
        "faults_total{kind=\"Panic\",service=\"Store\"} 0",
        "refusals_total{hook=\"Kernel.MayJoin\",service=\"Store\"} 0",
    ] {
        assert!(exports(series), "{series}");
    }

    kernel.with(|cx: &mut Cx<Store>| {
        cx.gauge("backlog", "Waiting saves.").set(2.5);
        cx.limit("shelves", "add shelves").hit();
        cx.gauge("sessions", "A name that the inspector has.").set(9.0);
    });
    assert!(exports("backlog 2.5"));
    assert!(exports("turned_away_total{limit=\"shelves\"} 1"));
    assert!(exports("sessions 0"));
    assert!(!exports("sessions 9"));
}
