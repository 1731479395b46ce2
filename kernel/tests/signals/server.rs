//! The server that the trials signal. It says what it does on standard output.

use std::time::{Duration, Instant};

use playkernel::ext::Infrastructure;
use playkernel::log;
use playkernel::prelude::*;

pub const ROLE: &str = "SIGNAL_TEST_SERVER";

struct Server {
    role: String,
}

impl Service for Server {
    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        if cx.role == "boots slowly" {
            pause("init");
        }
        if cx.role == "fails" {
            for number in 0..500 {
                log::warn(format_args!("line {number}\nforged"));
            }
            return Err("it cannot boot".into());
        }
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe_named("Kernel.*", |_, event| println!("{}", event.topic()))?;
        cx.after(Duration::ZERO, |cx| {
            cx.start_session("player")?;
            Ok(())
        });
        // Work that never ends must not keep the process alive.
        cx.spawn_blocking(hang, |_, ()| {});
        cx.subscribe(|cx, _: &playkernel::Draining| {
            println!("{}", cx.start_session("late").unwrap_err());
            // The worker prints too, so it starts only once every listener has had its say.
            cx.after(Duration::ZERO, |cx| {
                cx.spawn_blocking(|| pause("playing"), end_every_session);
            });
        });
        if cx.role.starts_with("floods") {
            cx.each_tick(flood_the_log);
        }
        if cx.role == "overloads" {
            cx.each_tick(|_, _| std::thread::sleep(Duration::from_millis(12)));
        }
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        println!("stop");
        match cx.role.as_str() {
            "hangs" => hang(),
            "saves slowly" => pause("saving"),
            _ => {}
        }
        Ok(())
    }
}

fn end_every_session(cx: &mut Cx<Server>, (): ()) {
    let sessions: Vec<_> = cx.sessions().ids().collect();
    for session in sessions {
        cx.end_session(session);
    }
}

/// Warnings, faults and the panic hook all write.
fn flood_the_log(cx: &mut Cx<Server>, tick: &Tick) {
    for _ in 0..200 {
        log::warn("x".repeat(200));
    }
    if tick.number == 30 {
        let dropped = cx.monitor().metric("log_lines_dropped_total");
        println!("lines are dropped: {}", dropped > Some(0.0));
    }
    panic!("in tick {}", tick.number);
}

fn hang() {
    loop {
        std::thread::park();
    }
}

/// Says where it is, and waits for the trial to let it go on.
fn pause(place: &str) {
    println!("{place}");
    std::io::stdin().read_line(&mut String::new()).unwrap();
}

pub fn serve(role: &str) -> ServiceResult {
    if role == "floods a subscriber" {
        tracing::subscriber::set_global_default(tracing_subscriber::fmt().with_writer(std::io::stderr).finish())?;
    }
    let mut builder = Kernel::builder().service(Server { role: role.into() });
    if role == "has no signals" {
        builder = builder.without_signals();
    }
    let Ok(mut kernel) = builder.boot() else { std::process::exit(3) };
    match role {
        "loads" => pause("booted"),
        "never ticks" => {
            println!("booted");
            hang();
        }
        "loops" | "loops and asks" => return own_loop(kernel, role == "loops and asks"),
        "loops twice" => return two_loops(kernel),
        _ => {}
    }
    kernel.run()?;
    match role {
        "restarts" => serve("stops")?,
        "lingers" => pause("after"),
        _ => {}
    }
    Ok(())
}

fn own_loop(mut kernel: Kernel, asks: bool) -> ServiceResult {
    let began = Instant::now();
    while !(asks && kernel.shutdown_requested()) {
        kernel.tick(began.elapsed());
        kernel.wait_for_work(Duration::from_millis(16));
    }
    Ok(kernel.shutdown()?)
}

fn two_loops(mut first: Kernel) -> ServiceResult {
    let mut second = Kernel::builder().service(Server { role: "stops".into() }).boot()?;
    let began = Instant::now();
    loop {
        first.tick(began.elapsed());
        second.tick(began.elapsed());
        std::thread::sleep(Duration::from_millis(16));
    }
}
