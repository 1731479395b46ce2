//! The console events of Windows, numbered as the Unix signals that they resemble.

use std::io;

use tokio::signal::windows::{self, CtrlBreak, CtrlC, CtrlClose, CtrlShutdown};

use super::{Request, Signal};

pub(super) struct Signals {
    interrupt: CtrlC,
    quit: CtrlBreak,
    close: CtrlClose,
    shutdown: CtrlShutdown,
}

impl Signals {
    pub(super) fn install() -> io::Result<Self> {
        Ok(Self {
            interrupt: windows::ctrl_c()?,
            quit: windows::ctrl_break()?,
            close: windows::ctrl_close()?,
            shutdown: windows::ctrl_shutdown()?,
        })
    }

    /// Windows ends the process once the handler of a close or a shutdown returns, so tokio's never does.
    pub(super) async fn next(&mut self) -> Signal {
        tokio::select! {
            _ = self.interrupt.recv() => Signal { name: "Ctrl+C", number: 2, request: Request::StopOrExit },
            _ = self.quit.recv() => Signal { name: "Ctrl+Break", number: 3, request: Request::StopOrExit },
            _ = self.close.recv() => Signal { name: "the console closes", number: 1, request: Request::Stop },
            _ = self.shutdown.recv() => Signal { name: "Windows shuts down", number: 15, request: Request::Stop },
        }
    }
}
