//! What an operator can see of a kernel: whether it takes players, its metrics, and the limits that it has hit.

mod limit;
mod metrics;
mod readiness;

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use limit::Limit;
pub use metrics::{Counter, Gauge, MetricKind, Sample};
pub use readiness::NotReady;

use crate::Kernel;

/// Reads a kernel's readiness and metrics from any thread, even while a tick is stuck.
///
/// ```
/// use playkernel::ext::Infrastructure;
/// use playkernel::prelude::*;
///
/// struct Shop;
/// impl Service for Shop {
///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
///         cx.counter("sales_total", "Items sold.").add(2);
///         cx.not_ready("the prices have not loaded");
///         Ok(())
///     }
/// }
///
/// let kernel = Kernel::builder().service(Shop).boot()?;
/// let monitor = kernel.monitor();
/// assert_eq!(monitor.metric("sales_total"), Some(2.0));
/// assert_eq!(monitor.readiness().unwrap_err().to_string(), "Shop: the prices have not loaded");
/// # Ok::<(), ServiceError>(())
/// ```
#[derive(Clone)]
pub struct Monitor(Arc<Shared>);

#[derive(Default)]
struct Shared {
    readiness: Mutex<readiness::Readiness>,
    metrics: Mutex<metrics::Registry>,
}

impl Monitor {
    pub(crate) fn new() -> Self {
        Self(Arc::default())
    }
}

/// No user code runs under these locks, so a poisoned one is still sound.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").field("readiness", &self.readiness()).finish_non_exhaustive()
    }
}

impl Kernel {
    /// A view of this kernel's readiness and metrics, for any thread.
    pub fn monitor(&self) -> Monitor {
        self.bus.host().monitor.clone()
    }
}
