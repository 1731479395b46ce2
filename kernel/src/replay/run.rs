//! A kernel that a recording drives.

use std::cell::RefMut;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};

use super::error::ReplayError;
use super::format::{SPARE_SERVICES, StepKind};
use super::player::Player;
use super::summary::Summary;
use crate::time::{drop_time, run_tick, serve_input};
use crate::{Kernel, KernelBuilder};

/// A game that is being replayed, from [`KernelBuilder::replay`]. It derefs to its [`Kernel`], so that its services can
/// be read at any tick.
#[derive(Debug)]
pub struct Replay {
    kernel: Kernel,
}

impl KernelBuilder {
    /// Records the whole run to this file, from the boot on. It is the same as `record` in the `kernel` section.
    ///
    /// The file holds players' data, so only its owner may read it. An earlier recording is kept, as `FILE.1`.
    pub fn record(mut self, path: impl Into<PathBuf>) -> Self {
        self.record = Some(path.into());
        self
    }

    /// Boots these services as the recorded server did. No task runs, and nothing comes from a real inlet.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # fn game() -> playkernel::KernelBuilder { Kernel::builder() }
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("monday.recording");
    /// game().record(&path).boot()?.shutdown()?;
    ///
    /// let summary = game().replay(&path)?.finish()?;
    /// summary.check()?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The file is not a whole recording of a boot, a recorded service is missing, or the boot failed.
    pub fn replay(mut self, path: impl AsRef<Path>) -> Result<Replay, ReplayError> {
        let player = Player::open(path.as_ref())?;
        let header = &player.header;
        let is_missing = |name: &&String| self.services.iter().all(|service| service.identity.name != *name);
        let missing: Vec<_> = header.services.iter().filter(is_missing).cloned().collect();
        if !missing.is_empty() {
            return Err(ReplayError::MissingServices { program: header.build.program.clone(), missing });
        }
        if self.services.len() >= header.owners {
            return Err(ReplayError::TooManyServices(SPARE_SERVICES));
        }
        self.player = Some(player);
        Ok(Replay { kernel: self.boot()? })
    }
}

impl Replay {
    /// Replays up to the end of the tick with this number. Returns false if the recording ends before that.
    ///
    /// # Errors
    ///
    /// The file is damaged, or could not be read.
    pub fn run_to(&mut self, tick: u64) -> Result<bool, ReplayError> {
        while self.ticks() < tick {
            if !self.step()? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Replays all that is left. It goes on past a difference, so that changed code meets every input.
    ///
    /// # Errors
    ///
    /// The file is damaged, or could not be read.
    pub fn finish(&mut self) -> Result<Summary, ReplayError> {
        self.run_to(u64::MAX)?;
        Ok(self.summary())
    }

    /// How many ticks have been replayed.
    pub fn ticks(&self) -> u64 {
        self.player().summary.ticks
    }

    /// What the replay has found so far.
    pub fn summary(&self) -> Summary {
        self.player().summary.clone()
    }

    /// Returns false if there was no step left.
    fn step(&mut self) -> Result<bool, ReplayError> {
        let mut player = self.player();
        if player.is_over || !self.kernel.is_running() {
            return player.failure.take().map_or(Ok(false), Err);
        }
        let begin = player.step.begin;
        drop(player);
        let bus = &mut self.kernel.bus;
        match begin.kind {
            StepKind::Tick { delta } => run_tick(bus, begin.now, delta),
            StepKind::Input | StepKind::Boot => serve_input(bus, begin.now),
            StepKind::Dropped { ticks, time } => drop_time(bus, ticks, time),
            // Each failure in it is also a fault.
            StepKind::Shutdown => _ = self.kernel.shutdown(),
        }
        Ok(true)
    }

    fn player(&self) -> RefMut<'_, Player> {
        self.kernel.bus.host().tape.player().expect("a replay keeps its player")
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        // The shutdown that follows was not recorded, so what it waits for never comes. That is nobody's fault.
        self.player().is_over = true;
        self.kernel.bus.hub().stop_logging_faults();
    }
}

impl Deref for Replay {
    type Target = Kernel;

    fn deref(&self) -> &Kernel {
        &self.kernel
    }
}

impl DerefMut for Replay {
    fn deref_mut(&mut self) -> &mut Kernel {
        &mut self.kernel
    }
}
