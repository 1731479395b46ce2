//! The server's loop.

use std::time::{Duration, Instant};

use crate::host::Phase;
use crate::{Kernel, ShutdownError};

impl Kernel {
    /// Ticks at the fixed rate until asked to stop, then shuts down. It sleeps while nothing is scheduled.
    ///
    /// SIGINT, SIGTERM, SIGHUP and SIGQUIT ask it to stop, and SIGUSR2 [drains](crate::Cx::drain) it. A second SIGINT,
    /// SIGTERM or SIGQUIT, more than a second after the first, ends the process at once.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// struct Game;
    /// impl Service for Game {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.after(Duration::from_millis(10), |cx| cx.request_shutdown());
    ///         Ok(())
    ///     }
    /// }
    ///
    /// Kernel::builder().service(Game).boot()?.run()?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    pub fn run(&mut self) -> Result<(), ShutdownError> {
        let started = Instant::now();
        let played = self.now();
        while !self.shutdown_requested() && self.bus.host().phase == Phase::Running {
            let next = self.catch_up(played + started.elapsed()).unwrap_or(Duration::MAX);
            if !self.shutdown_requested() {
                self.wait_for_work(next.saturating_sub(played + started.elapsed()));
            }
        }
        self.shutdown()
    }
}
