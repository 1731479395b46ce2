//! The service.

use std::cell::RefCell;
use std::net::{Ipv4Addr, SocketAddr};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel::{Role, ServiceRegistered};
use prometheus::Registry;

use crate::InspectorSettings;
use crate::exposition::Exposition;
use crate::growth::Growth;
use crate::health::Health;
use crate::http::{Access, Limits, Server};
use crate::metrics::Metrics;
use crate::watch::Watch;

const DEFAULT_PORT: u16 = 7360;
/// A count of the listeners visits each, so the more there are, the rarer it is.
const LISTENERS_PER_SECOND: usize = 5000;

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
    address: SocketAddr,
    /// Both are there from `init` on.
    watch: Option<Rc<RefCell<Watch>>>,
    health: Option<Arc<Health>>,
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
        let address = (Ipv4Addr::LOCALHOST, port).into();
        Self { address, watch: None, health: None, growth: Growth::default(), capture_ending: None }
    }

    /// Where the inspector listens, once it has booted.
    pub fn address(&self) -> Option<SocketAddr> {
        if self.watch.is_some() { Some(self.address) } else { None }
    }

    pub(crate) fn watch(&self) -> &Rc<RefCell<Watch>> {
        self.watch.as_ref().expect("`init` has run")
    }

    fn health(&self) -> &Health {
        self.health.as_ref().expect("`init` has run")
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
    let sessions = cx.sessions().len();
    let scopes = cx.scopes().len();
    let Watch { stats, timeline, .. } = &mut *cx.watch().borrow_mut();
    stats.metrics.sessions.set(sessions as i64);
    stats.metrics.scopes.set(scopes as i64);
    timeline.close_second(stats);
}

impl Service for Inspector {
    fn needs(needs: &mut Needs) {
        // The health checks must answer through every other service's boot and last save.
        needs.settings::<InspectorSettings>().boot_first();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let settings = cx.settings::<InspectorSettings>()?;
        let address = settings.address.unwrap_or(cx.address);
        let access = Access::new(address, &settings.token)?;
        ensure!(settings.stuck_after >= Duration::from_millis(100), "`stuck_after` must be 0.1 or more");
        let listener =
            std::net::TcpListener::bind(address).map_err(|error| format!("it cannot listen on {address}: {error}"))?;
        listener.set_nonblocking(true)?;
        let registry = Registry::new();
        let health = Arc::new(Health::new(cx.monitor(), settings.stuck_after));
        let metrics = Metrics::new(&registry)?;
        metrics.expect_faults(&cx.services());
        let watch = Rc::new(RefCell::new(Watch::new(metrics)));
        cx.address = listener.local_addr()?;
        cx.watch = Some(watch.clone());
        cx.health = Some(health.clone());
        cx.also_observe(move |sight| watch.borrow_mut().see(sight));
        cx.every(settings.stuck_after.min(Duration::from_secs(4)) / 4, |cx, _| cx.health().beat());
        let metrics = Exposition::new(registry, cx.monitor());
        let server = Server { kernel: cx.handle(), access, metrics, health, limits: Limits::new(cx) };
        cx.spawn_endless(server.listen(listener));
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.every(Duration::from_secs(1), each_second);
        cx.once().subscribe(|cx, _: &ServiceRegistered| {
            cx.health().beat();
            cx.watch().borrow_mut().stats.forget_times();
            let wiring = cx.wiring();
            cx.watch().borrow().stats.metrics.expect_refusals(&wiring);
            count_listeners(cx);
        });
        Ok(())
    }
}
