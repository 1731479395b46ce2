//! The page for a recording. It replays the game once for the timeline, and again to each tick that is asked for.

mod survey;
mod viewer;

use std::num::NonZeroU16;
use std::path::Path;

use playkernel::prelude::*;
use playkernel::{Config, KernelBuilder};

pub(crate) use self::viewer::{Span, Viewer};

const TICK_RATE: NonZeroU16 = NonZeroU16::new(10).unwrap();

/// Serves the inspector's page for a recording, prints its address, and runs until it is told to stop.
///
/// `game` is called for each replay. It gives the same services as the recorded server had, with no
/// [`Inspector`](crate::Inspector) among them.
///
/// ```no_run
/// # use playkernel::prelude::*;
/// # fn game() -> playkernel::KernelBuilder { Kernel::builder() }
/// playkernel_inspector::open("monday.recording", 7360, || Ok(game()))?;
/// # Ok::<(), ServiceError>(())
/// ```
///
/// # Errors
///
/// The recording cannot be replayed, or the port is taken.
pub fn open(
    recording: impl AsRef<Path>,
    port: u16,
    game: impl Fn() -> ServiceResult<KernelBuilder> + 'static,
) -> ServiceResult {
    let viewer = Viewer::new(recording.as_ref(), port, Box::new(game))?;
    // Replaying is all that this kernel does, and a slow game's tick must not count as an overload.
    let config = Config { budget_percent: 90, tick_rate: TICK_RATE, ..Config::default() };
    let mut kernel = Kernel::builder().section(config).service(viewer).boot()?;
    if let Some(viewer) = kernel.service::<Viewer>() {
        println!("Inspect at http://{}/", viewer.address);
    }
    Ok(kernel.run()?)
}
