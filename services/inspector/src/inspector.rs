//! The service.

use std::cell::RefCell;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::time::Duration;

use playkernel::ext::{Infrastructure, Inspection};
use playkernel::prelude::*;
use playkernel::{Role, ServiceRegistered, UtcTime};
use prometheus::Registry;

use crate::InspectorSettings;
use crate::growth::Growth;
use crate::http::{self, Target};
use crate::metrics::Metrics;
use crate::watch::{Filter, Watch};

pub(crate) const DEFAULT_PORT: u16 = 7360;
/// A count of the listeners visits each, so the more there are, the rarer it is.
const LISTENERS_PER_SECOND: usize = 5000;
/// How long after the page's last request each handler is still followed.
const WATCH_TIME: Duration = Duration::from_secs(60);

/// Serves the inspector's page at `/`, metrics at `/metrics`, and health checks at `/livez` and `/readyz`.
///
/// ```
/// use playkernel::prelude::*;
/// use playkernel_inspector::Inspector;
///
/// let kernel = Kernel::builder().service(Inspector::on_port(0)).boot()?;
/// if let Some(address) = kernel.service().and_then(Inspector::address) {
///     println!("Inspect at http://{address}/");
/// }
/// # Ok::<(), ServiceError>(())
/// ```
pub struct Inspector {
    /// `None` in a replay that a viewer shows.
    address: Option<SocketAddr>,
    /// There from `init` on.
    watch: Option<Rc<RefCell<Watch>>>,
    always_watches: bool,
    /// Set while each handler is followed.
    pub(crate) watching_since: Option<UtcTime>,
    /// In game time.
    last_look: Duration,
    pub(crate) growth: Growth,
    pub(crate) capture_ending: Option<Timer>,
}

impl Default for Inspector {
    /// An inspector on port 7360 of loopback.
    fn default() -> Self {
        Self::on_port(DEFAULT_PORT)
    }
}

impl Inspector {
    /// An inspector on this port of loopback, unless the `inspector` section of the settings has an address.
    ///
    /// Ask for port 0 to get a free one.
    pub fn on_port(port: u16) -> Self {
        Self { address: Some((Ipv4Addr::LOCALHOST, port).into()), ..Self::unserved(false) }
    }

    /// An inspector with no port, for a replay.
    pub(crate) fn unserved(always_watches: bool) -> Self {
        Self {
            address: None,
            watch: None,
            always_watches,
            watching_since: None,
            last_look: Duration::ZERO,
            growth: Growth::default(),
            capture_ending: None,
        }
    }

    /// Where the inspector listens, once it has booted.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address.filter(|_| self.watch.is_some())
    }

    pub(crate) fn watch(&self) -> &Rc<RefCell<Watch>> {
        self.watch.as_ref().expect("`init` has run")
    }

    /// Says that someone looks: each handler is followed from now on, and the counts are brought up to date.
    pub(crate) fn look(cx: &mut Cx<Self>) {
        cx.last_look = cx.now();
        if cx.watching_since.is_none() {
            cx.watching_since = Some(cx.utc_now());
            // What was running when the last watch ended never finished, as far as the watch knows.
            cx.watch().borrow_mut().settle();
            cx.inspect_closely(true);
        }
        let totals = cx.totals();
        cx.watch().borrow_mut().stats.take_totals(&totals);
    }

    pub(crate) fn begin_capture(cx: &mut Cx<Self>, filter: Filter) {
        let watch = cx.watch().clone();
        watch.borrow_mut().capture.begin(filter, cx.sessions());
    }
}

fn count_listeners(cx: &mut Cx<Inspector>) {
    let mut growth = std::mem::take(&mut cx.growth);
    let mut tasks = 0;
    let mut listeners = 0;
    for wire in cx.wires() {
        if wire.role() == Role::Task {
            tasks += 1;
        } else {
            listeners += 1;
        }
        growth.count(wire);
    }
    growth.compare(cx.sessions().len() + cx.scopes().len());
    cx.growth = growth;
    let seconds = 1 + (listeners + tasks) / LISTENERS_PER_SECOND;
    cx.after(Duration::from_secs(seconds as u64), count_listeners);
    let metrics = &cx.watch().borrow().stats.metrics;
    metrics.listeners.set(listeners as i64);
    metrics.tasks.set(tasks as i64);
}

fn each_second(cx: &mut Cx<Inspector>, _: &Beat) {
    let totals = cx.totals();
    let sessions = cx.sessions().len();
    let scopes = cx.scopes().len();
    let watch = cx.watch().clone();
    let Watch { stats, timeline, capture, .. } = &mut *watch.borrow_mut();
    stats.metrics.sessions.set(sessions as i64);
    stats.metrics.scopes.set(scopes as i64);
    stats.take_totals(&totals);
    timeline.close_second(stats, &totals, cx.watching_since.is_some());
    let is_wanted = cx.always_watches || capture.filter.is_some() || cx.now() < cx.last_look + WATCH_TIME;
    if !is_wanted && cx.watching_since.take().is_some() {
        cx.inspect_closely(false);
    }
}

impl Service for Inspector {
    fn needs(needs: &mut Needs) {
        // The health checks must answer through every other service's boot and last save.
        needs.settings::<InspectorSettings>().boot_first().onlooker();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let registry = Registry::new();
        let metrics = Metrics::new(&registry)?;
        metrics.expect_faults(&cx.services());
        if let Some(address) = cx.address {
            cx.address = Some(http::serve(cx, address, Target::Live, registry)?);
            cx.always_watches = cx.settings::<InspectorSettings>()?.always_watch;
        }
        let watch = Rc::new(RefCell::new(Watch::new(metrics)));
        cx.watch = Some(watch.clone());
        cx.inspect(move |sight| watch.borrow_mut().see(sight));
        if cx.always_watches {
            Self::look(cx);
        }
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.every(Duration::from_secs(1), each_second);
        cx.once().subscribe(|cx, _: &ServiceRegistered| {
            let totals = cx.totals();
            let wiring = cx.wiring();
            let watch = cx.watch().clone();
            let Watch { stats, timeline, .. } = &mut *watch.borrow_mut();
            stats.forget_times();
            stats.metrics.expect_refusals(&wiring);
            timeline.begin(&totals);
        });
        cx.once().subscribe(|cx, _: &ServiceRegistered| count_listeners(cx));
        Ok(())
    }
}
