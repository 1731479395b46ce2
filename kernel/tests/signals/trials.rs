//! Each way of stopping a server, and a log that nobody reads.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use playkernel::ServiceResult;
use rustix::process::Signal;
use tokio::signal::unix::{SignalKind, signal};

use crate::process::Process;

const SHUTDOWN: [&str; 4] = ["Kernel.Closing", "Kernel.SessionEnd", "stop", "Kernel.Stopped"];
/// No server prints this, so reading past it reads everything.
const THE_END: &str = "the end";

fn shuts_down_in_order(role: &str, signal: Signal, status: i32) -> Result<(), Failed> {
    let mut server = Process::playing(role)?;
    server.send(signal)?;
    assert_eq!(server.ending()?.code(), Some(status));
    assert_eq!(server.read_past(THE_END), SHUTDOWN);
    Ok(())
}

fn sigusr2_drains() -> Result<(), Failed> {
    let mut server = Process::playing("stops")?;
    server.send(Signal::USR2)?;
    let refusal = "`Kernel.MayJoin` was refused: this server is closing; join another";
    assert_eq!(server.read_past("playing"), [refusal, "Kernel.Draining"]);
    server.send(Signal::USR2)?;
    server.resume()?;
    assert_eq!(server.ending()?.code(), Some(0));
    assert_eq!(server.read_past(THE_END), ["Kernel.SessionEnd", "Kernel.Closing", "stop", "Kernel.Stopped"]);
    Ok(())
}

fn sigterm_cuts_a_drain_short_and_still_shuts_down_in_order() -> Result<(), Failed> {
    let mut server = Process::playing("stops")?;
    server.send(Signal::USR2)?;
    server.read_past("playing");
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?.code(), Some(0));
    assert_eq!(server.read_past(THE_END), SHUTDOWN);
    Ok(())
}

fn under_nohup_sighup_is_still_ignored() -> Result<(), Failed> {
    let mut nohup = Command::new("nohup");
    nohup.arg(std::env::current_exe()?);
    let mut server = Process::of(nohup, "stops")?;
    server.read_past("Kernel.SessionStart");
    server.send(Signal::HUP)?;
    server.send(Signal::USR2)?;
    server.read_past("playing");
    server.resume()?;
    assert_eq!(server.ending()?.code(), Some(0));
    let log: Vec<_> = server.log().collect();
    assert!(log.concat().contains("the drain is over") && !log.concat().contains("SIGHUP"), "{log:?}");
    Ok(())
}

fn a_signal_before_run_is_kept(role: &str, place: &str) -> Result<(), Failed> {
    let mut server = Process::start(role)?;
    server.read_past(place);
    server.send(Signal::TERM)?;
    assert_eq!(server.log().next().as_deref(), Some("playkernel: SIGTERM: shutting down"));
    server.resume()?;
    assert_eq!(server.ending()?.code(), Some(0));
    assert!(server.read_past(THE_END).ends_with(&["stop".into(), "Kernel.Stopped".into()]));
    Ok(())
}

fn a_repeat_within_a_second_is_the_same_signal() -> Result<(), Failed> {
    let mut server = Process::playing("saves slowly")?;
    server.send(Signal::TERM)?;
    server.read_past("saving");
    let mut log = server.log();
    for signal in [Signal::TERM, Signal::INT, Signal::HUP] {
        server.send(signal)?;
        assert!(log.any(|line| line.ends_with("already shutting down")));
    }
    server.resume()?;
    assert_eq!(server.ending()?.code(), Some(0));
    assert_eq!(server.read_past(THE_END), ["Kernel.Stopped"]);
    Ok(())
}

fn a_later_kernel_shuts_down_in_order_too() -> Result<(), Failed> {
    let mut server = Process::playing("restarts")?;
    server.send(Signal::TERM)?;
    server.read_past("Kernel.SessionStart");
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?.code(), Some(0));
    assert_eq!(server.read_past(THE_END), SHUTDOWN);
    Ok(())
}

fn a_later_signal_exits(role: &str, stuck_after: &str) -> Result<(), Failed> {
    let mut server = Process::playing(role)?;
    server.send(Signal::TERM)?;
    server.read_past(stuck_after);
    assert_eq!(server.ending_under(Some(Signal::INT))?.code(), Some(130));
    Ok(())
}

fn a_signal_ends_a_program_that_never_ticks() -> Result<(), Failed> {
    let mut server = Process::start("never ticks")?;
    server.read_past("booted");
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?.code(), Some(143));
    Ok(())
}

fn the_process_ends_only_once_every_kernel_has_shut_down() -> Result<(), Failed> {
    let mut server = Process::playing("loops twice")?;
    server.read_past("Kernel.SessionStart");
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?.code(), Some(143));
    assert_eq!(server.read_past(THE_END), SHUTDOWN.repeat(2));
    Ok(())
}

fn without_signals_they_are_left_alone() -> Result<(), Failed> {
    let mut server = Process::playing("has no signals")?;
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?.signal(), Some(Signal::TERM.as_raw()));
    Ok(())
}

fn a_full_pipe_stops_neither_play_nor_sigterm(role: &str) -> Result<(), Failed> {
    let mut server = Process::playing(role)?;
    server.read_past("lines are dropped: true");
    server.send(Signal::TERM)?;
    assert_eq!(server.ending()?.code(), Some(0));
    assert!(server.read_past(THE_END).contains(&"Kernel.Stopped".into()));
    Ok(())
}

fn a_log_that_is_read_again_says_what_it_dropped_and_shows_panics() -> Result<(), Failed> {
    let mut server = Process::playing("floods")?;
    server.read_past("lines are dropped: true");
    let mut log = server.log();
    assert!(log.any(|line| line.starts_with("thread 'main' panicked at")));
    assert!(log.any(|line| line.contains("lines of the log were dropped")));
    Ok(())
}

fn a_failed_boot_writes_its_log_before_it_returns() -> Result<(), Failed> {
    let mut server = Process::start("fails")?;
    let expected: Vec<_> = (0..500).map(|number| format!("playkernel: line {number}\\nforged")).collect();
    assert_eq!(server.log().collect::<Vec<_>>(), expected);
    assert_eq!(server.ending()?.code(), Some(3));
    Ok(())
}

fn an_overload_is_logged_with_no_subscriber() -> Result<(), Failed> {
    let mut server = Process::playing("overloads")?;
    server.read_past("Kernel.Overload");
    server.send(Signal::TERM)?;
    assert!(server.log().any(|line| line.contains("overloaded") && line.contains("Server")));
    Ok(())
}

macro_rules! trials {
    ($($name:ident $(= $body:expr)?,)*) => {
        vec![$(Trial::test(stringify!($name), trials!(@run $name $($body)?))),*]
    };
    (@run $name:ident) => { $name };
    (@run $name:ident $body:expr) => { || $body };
}

pub fn all() -> ServiceResult<Vec<Trial>> {
    // Under `nohup`, the servers would inherit an ignored SIGHUP. A handler is not inherited.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    drop(runtime.block_on(async { signal(SignalKind::hangup()) })?);
    Ok(trials![
        sigint_shuts_down_in_order = shuts_down_in_order("stops", Signal::INT, 0),
        sigterm_shuts_down_in_order = shuts_down_in_order("stops", Signal::TERM, 0),
        sighup_shuts_down_in_order = shuts_down_in_order("stops", Signal::HUP, 0),
        sigquit_shuts_down_in_order = shuts_down_in_order("stops", Signal::QUIT, 0),
        a_hosts_own_loop_is_told = shuts_down_in_order("loops and asks", Signal::TERM, 0),
        a_loop_that_never_asks_is_shut_down_for = shuts_down_in_order("loops", Signal::TERM, 143),
        sigusr2_drains,
        sigterm_cuts_a_drain_short_and_still_shuts_down_in_order,
        under_nohup_sighup_is_still_ignored,
        a_signal_during_the_boot_is_kept = a_signal_before_run_is_kept("boots slowly", "init"),
        a_signal_between_boot_and_run_is_kept = a_signal_before_run_is_kept("loads", "booted"),
        a_repeat_within_a_second_is_the_same_signal,
        a_later_kernel_shuts_down_in_order_too,
        a_second_signal_ends_a_stuck_shutdown = a_later_signal_exits("hangs", "stop"),
        a_signal_after_run_has_returned_ends_the_process = a_later_signal_exits("lingers", "after"),
        a_signal_ends_a_program_that_never_ticks,
        the_process_ends_only_once_every_kernel_has_shut_down,
        without_signals_they_are_left_alone,
        a_full_pipe_stops_nothing = a_full_pipe_stops_neither_play_nor_sigterm("floods"),
        a_blocked_subscriber_stops_nothing = a_full_pipe_stops_neither_play_nor_sigterm("floods a subscriber"),
        a_log_that_is_read_again_says_what_it_dropped_and_shows_panics,
        a_failed_boot_writes_its_log_before_it_returns,
        an_overload_is_logged_with_no_subscriber,
    ])
}
