//! Real signals, sent to a real process: this program, started again as a server.

use std::io::{BufRead, BufReader, Lines};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use libtest_mimic::{Arguments, Failed, Trial};
use playkernel::prelude::*;
use rustix::process::{Pid, Signal, kill_process};

const ROLE: &str = "SIGNAL_TEST_SERVER";

struct Server {
    hangs: bool,
}

impl Service for Server {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.subscribe_named("Kernel.*", |_, event| println!("{}", event.topic()))?;
        cx.after(Duration::ZERO, |cx| Ok(_ = cx.start_session("player")?));
        // Work that never ends must not keep the process alive.
        cx.spawn_blocking(hang, |_, ()| {});
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        println!("stop");
        if cx.hangs {
            hang()
        }
        Ok(())
    }
}

fn hang() {
    loop {
        std::thread::park();
    }
}

fn serve(role: &str) -> ServiceResult {
    Kernel::builder().service(Server { hangs: role == "hangs" }).boot()?.run()?;
    if role == "restarts" {
        return serve("stops");
    }
    if role == "lingers" {
        println!("after");
        hang();
    }
    Ok(())
}

struct Process(Child, Lines<BufReader<ChildStdout>>);

impl Process {
    fn start(role: &str) -> Result<Self, Failed> {
        let mut child = Command::new(std::env::current_exe()?).env(ROLE, role).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().ok_or("no output")?).lines();
        let mut process = Self(child, lines);
        process.read_past("Kernel.SessionStart");
        Ok(process)
    }

    fn read_past(&mut self, last: &str) -> Vec<String> {
        self.1.by_ref().map_while(Result::ok).take_while(|line| line != last).collect()
    }

    fn send(&self, signal: Signal) -> Result<(), Failed> {
        Ok(kill_process(Pid::from_child(&self.0), signal)?)
    }

    fn ending(&mut self) -> Result<(Option<i32>, Option<i32>), Failed> {
        Ok(self.0.wait().map(|status| (status.code(), status.signal()))?)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
    }
}

fn shuts_down_in_order(signal: Signal) -> Result<(), Failed> {
    let mut server = Process::start("stops")?;
    server.send(signal)?;
    assert_eq!(server.read_past("the end"), ["Kernel.Closing", "Kernel.SessionEnd", "stop", "Kernel.Stopped"]);
    assert_eq!(server.ending()?, (Some(0), None));
    Ok(())
}

fn a_kernel_run_after_a_signal_gets_its_own_orderly_shutdown() -> Result<(), Failed> {
    let mut server = Process::start("restarts")?;
    server.send(Signal::TERM)?;
    server.read_past("Kernel.SessionStart");
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?, (Some(0), None));
    Ok(())
}

fn a_second_signal_exits(role: &str, stuck_after: &str) -> Result<(), Failed> {
    let mut server = Process::start(role)?;
    server.send(Signal::TERM)?;
    server.read_past(stuck_after);
    server.send(Signal::INT)?;
    assert_eq!(server.ending()?, (Some(130), None));
    Ok(())
}

fn main() -> ServiceResult {
    if let Ok(role) = std::env::var(ROLE) {
        return serve(&role);
    }
    let trials = vec![
        Trial::test("sigint_shuts_down_in_order", || shuts_down_in_order(Signal::INT)),
        Trial::test("sigterm_shuts_down_in_order", || shuts_down_in_order(Signal::TERM)),
        Trial::test(
            "a_later_kernel_shuts_down_in_order_too",
            a_kernel_run_after_a_signal_gets_its_own_orderly_shutdown,
        ),
        Trial::test("a_second_signal_ends_a_stuck_shutdown", || a_second_signal_exits("hangs", "stop")),
        Trial::test("a_signal_after_run_has_returned_ends_the_process", || a_second_signal_exits("lingers", "after")),
    ];
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
