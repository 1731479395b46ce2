//! What is kept, however much the game does.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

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
    assert_eq!(text(&flood["steps"][1]["detail"]).len(), 499);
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
