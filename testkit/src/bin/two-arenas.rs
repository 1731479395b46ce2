//! Runs `arena` on two servers, and takes commands that break things. It expects `arena` in its own folder.

use std::io::stdin;
use std::sync::mpsc;

use playkernel_testkit::{Arena, Arenas, free_port};
use rustix::process::{Pid, Signal, kill_process};

const HELP: &str = "Type `kill 1`, `drain 1` or `start 1` (or 2), `restart broker`, `restart database` or `quit`.";

/// Typed lines. Ctrl-C counts as `quit`, so that the database is stopped.
fn commands() -> mpsc::Receiver<String> {
    let (typed, commands) = mpsc::channel();
    let interrupted = typed.clone();
    ctrlc::set_handler(move || _ = interrupted.send("quit".into())).expect("there is no other handler");
    std::thread::spawn(move || {
        for line in stdin().lines().map_while(Result::ok) {
            if typed.send(line).is_err() {
                return;
            }
        }
        _ = typed.send("quit".into());
    });
    commands
}

fn main() {
    let commands = commands();
    let ports = if std::env::args().any(|it| it == "--any-ports") { [free_port(), free_port()] } else { [7350, 7351] };
    let mut shared = Arenas::new(&std::env::current_exe().unwrap().with_file_name("arena"), ports);
    let mut servers = [0, 1].map(|server| Some(Arena::start(&mut shared.command(server))));
    println!("Play at http://127.0.0.1:{}/ and http://127.0.0.1:{}/\n{HELP}", ports[0], ports[1]);
    for line in commands {
        let server = usize::from(line.trim().ends_with('2'));
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["kill", "1" | "2"] => servers[server] = None,
            ["drain", "1" | "2"] => {
                if let Some(arena) = &servers[server] {
                    _ = kill_process(Pid::from_child(&arena.process), Signal::USR2);
                }
            }
            ["start", "1" | "2"] => {
                servers[server] = None;
                servers[server] = Some(Arena::start(&mut shared.command(server)));
            }
            ["restart", "broker"] => shared.broker.restart(),
            ["restart", "database"] => shared.database.crash_and_restart(),
            ["quit"] => break,
            _ => {
                println!("{HELP}");
                continue;
            }
        }
        println!("done");
    }
}
