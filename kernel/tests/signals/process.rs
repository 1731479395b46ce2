//! A server's process, as a trial sees it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use libtest_mimic::Failed;
use rustix::process::{Pid, Signal, kill_process};

use crate::server::ROLE;

const PATIENCE: Duration = Duration::from_secs(60);

pub struct Process {
    child: Child,
    output: Lines<BufReader<ChildStdout>>,
}

impl Process {
    /// Starts a server, and waits until it has a player.
    pub fn playing(role: &str) -> Result<Self, Failed> {
        let mut process = Self::start(role)?;
        process.read_past("Kernel.SessionStart");
        Ok(process)
    }

    pub fn start(role: &str) -> Result<Self, Failed> {
        Self::of(Command::new(std::env::current_exe()?), role)
    }

    /// Standard error is a pipe that is read only by `log`.
    pub fn of(mut command: Command, role: &str) -> Result<Self, Failed> {
        command.env(ROLE, role).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or("no output")?).lines();
        Ok(Self { child, output })
    }

    /// The lines before `last`, or before the end of the output.
    pub fn read_past(&mut self, last: &str) -> Vec<String> {
        self.output.by_ref().map_while(Result::ok).take_while(|line| line != last).collect()
    }

    pub fn log(&mut self) -> impl Iterator<Item = String> + use<> {
        BufReader::new(self.child.stderr.take().unwrap()).lines().map_while(Result::ok)
    }

    /// Ends the server's `pause`.
    pub fn resume(&mut self) -> Result<(), Failed> {
        Ok(self.child.stdin.as_mut().ok_or("no input")?.write_all(b"\n")?)
    }

    pub fn send(&self, signal: Signal) -> Result<(), Failed> {
        Ok(kill_process(Pid::from_child(&self.child), signal)?)
    }

    pub fn ending(&mut self) -> Result<ExitStatus, Failed> {
        self.ending_under(None)
    }

    /// Waits for the end, sending `signal` again and again meanwhile.
    pub fn ending_under(&mut self, signal: Option<Signal>) -> Result<ExitStatus, Failed> {
        let began = Instant::now();
        while began.elapsed() < PATIENCE {
            if let Some(status) = self.child.try_wait()? {
                return Ok(status);
            }
            if let Some(signal) = signal {
                self.send(signal)?;
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        Err("the server never ended".into())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
