//! The service, and how a game sets it up.

mod facts_out;

use std::cell::RefCell;
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use playkernel::ext::{Infrastructure, Inlet};
use playkernel::prelude::*;
use playkernel::testing::EnforcedMarks;
use playkernel::{Closing, ServiceRegistered};

use crate::command::{Command, Query};
use crate::endpoint::{Arrival, Limits, Listing, Rules, Whitelist};
use crate::entrance::Entrance;
use crate::feed::Feed;
use crate::game::{Marks, Route, Router, check_handlers_against};
use crate::http::RouteTable;
use crate::login::{TokenCheck, TokenError};
use crate::memory::MemoryTransport;
use crate::recording;
use crate::settings::{BridgeSettings, is_origin};
use crate::types::{Describe, Role, Untyped};
use crate::websocket::{Setup, WebSocketTransport};

/// How many arrivals may wait for a tick, from all clients together. Past it, sockets are not read.
const MAX_ARRIVALS: usize = 200_000;

/// The in-memory transport, as the bridge and a test both hold it.
pub(crate) type SharedMemory = Rc<RefCell<MemoryTransport>>;

/// Serves WebSocket clients at `/ws`. The `bridge` section of the settings says where.
///
/// Intents are run at the start of each tick, and each client's messages go out at its end, as one write. `Types` is
/// what it records of the types that it lists: nothing, unless it began with `Bridge::typed`.
pub struct Bridge<Types = Untyped> {
    config: Config,
    pub(crate) entrance: Entrance,
    pub(crate) types: Types,
    /// There from `init` on.
    running: Option<Running>,
}

type AddRelay = Box<dyn FnOnce(&Rc<Router<Bridge>>, &mut Cx<Bridge>)>;

/// What the game has asked for.
#[derive(Default)]
struct Config {
    marks: Marks,
    relays: Vec<AddRelay>,
    whitelist: Whitelist,
    /// In the whitelist's order.
    routes: Vec<Route<Bridge>>,
    is_in_memory: bool,
    /// For the boot to report.
    mistakes: Vec<String>,
}

struct Running {
    router: Rc<Router<Bridge>>,
    rules: Rules,
    marked_names: Vec<String>,
    http_routes: Arc<RouteTable>,
    token_check: Option<TokenCheck>,
    sockets: Option<WebSocketTransport>,
    address: Option<SocketAddr>,
    /// Once this is there, it gets the output in place of the sockets.
    memory: Option<SharedMemory>,
}

impl Default for Bridge {
    fn default() -> Self {
        Self { config: Config::default(), entrance: Entrance::default(), types: Untyped, running: None }
    }
}

/// Intents in.
impl<Types> Bridge<Types> {
    /// Lets clients send the command `T`, by putting it on the whitelist. Handle it with
    /// [`on_intent`](crate::Intents::on_intent).
    #[must_use]
    pub fn intent<T: Command>(self) -> Self
    where
        Types: Describe<T>,
    {
        self.list::<T>(T::IS_QUERY)
    }

    /// Lets clients send the query `T`, by putting it on the whitelist. The bridge sees to it that each one gets an
    /// answer or a refusal. Handle it with [`on_query`](crate::Intents::on_query).
    #[must_use]
    pub fn query<T: Query>(mut self) -> Self
    where
        Types: Describe<T> + Describe<T::Reply>,
    {
        Describe::<T::Reply>::describe(&mut self.types, Role::Reply, T::NAME);
        self.list::<T>(true)
    }

    fn list<T: Command>(mut self, is_query: bool) -> Self
    where
        Types: Describe<T>,
    {
        if self.config.whitelist.index_of(T::NAME.as_bytes()).is_some() {
            self.config.mistakes.push(format!("the intent `{}` is listed twice; remove or rename one", T::NAME));
        }
        self.config.whitelist.add(Listing::of::<T>());
        self.config.routes.push(Route::of::<T>(is_query));
        self.types.describe(Role::Intent, T::NAME);
        self
    }
}

impl<Types> Bridge<Types> {
    /// Opens no port, for a test. Players come through [`AsClient::join`](crate::testing::AsClient::join).
    ///
    /// The test then fails if a marked fact is sent locally, or one with no mark remotely.
    #[must_use]
    pub fn in_memory(mut self) -> Self {
        self.config.is_in_memory = true;
        self
    }

    #[cfg(feature = "typescript")]
    pub(crate) fn with_types<Other>(self, types: Other) -> Bridge<Other> {
        Bridge { config: self.config, entrance: self.entrance, types, running: self.running }
    }
}

impl Bridge {
    /// Where the bridge listens, once it has booted. Ask for port 0 to get a free one.
    ///
    /// A replay gives the address that the live server had, and does not listen there.
    pub fn address(&self) -> Option<SocketAddr> {
        self.running.as_ref()?.address
    }

    /// The game's HTTP routes, from `init` on.
    pub(crate) fn route_table(&self) -> Option<Arc<RouteTable>> {
        Some(self.running.as_ref()?.http_routes.clone())
    }

    /// How tokens are checked, if they are, and how long a check may take.
    pub(crate) fn token_check(&mut self) -> (Option<TokenCheck>, Duration) {
        let running = self.running();
        (running.token_check.clone(), running.rules.settings.handshake_time)
    }

    /// Returns false if it has one.
    pub(crate) fn attach_feed(&mut self, feed: Feed) -> bool {
        self.running().router.attach_feed(feed)
    }

    fn running(&mut self) -> &mut Running {
        self.running.as_mut().expect("`init` has run")
    }

    /// The router and the in-memory transport, which is made on first use. `None` if sockets have brought clients.
    pub(crate) fn open_memory(cx: &mut Cx<Self>) -> Option<(Rc<Router<Self>>, SharedMemory)> {
        let router = cx.running().router.clone();
        if cx.running().memory.is_none() && !router.has_clients() {
            let rules = cx.running().rules.clone();
            cx.running().memory = Some(open_memory(cx, &router, rules));
        }
        Some((router, cx.running().memory.clone()?))
    }
}

fn open_inlet(cx: &mut Cx<Bridge>, router: Rc<Router<Bridge>>) -> Inlet<Arrival> {
    cx.tick_inlet("bridge_arrivals", MAX_ARRIVALS, move |cx, arrival| router.receive(cx, arrival))
}

/// Makes an in-memory transport, whose arrivals need not wait for a tick.
pub(crate) fn open_memory<S: 'static>(cx: &mut Cx<S>, router: &Rc<Router<S>>, rules: Rules) -> SharedMemory {
    let router = router.clone();
    let inlet = cx.inlet("bridge_arrivals", MAX_ARRIVALS, move |cx, arrival| router.receive(cx, arrival));
    Rc::new(RefCell::new(MemoryTransport::new(rules, inlet)))
}

/// Sockets are taken only once every service has started, or a webhook could find its route missing.
fn finish_boot(cx: &mut Cx<Bridge>) {
    let Some(accepting) = cx.running().sockets.as_mut().and_then(WebSocketTransport::accept) else { return };
    let accepting = cx.spawn_endless(accepting);
    if let Some(sockets) = &mut cx.running().sockets {
        sockets.accepting = accepting;
    }
}

fn send_output(cx: &mut Cx<Bridge>) {
    let router = cx.running().router.clone();
    let output = router.take_output(cx);
    let now = cx.now();
    let running = cx.running();
    if let Some(memory) = &running.memory {
        memory.borrow_mut().handle_output(output, now);
    } else if let Some(sockets) = &running.sockets
        && !output.is_empty()
    {
        sockets.send(output);
    }
}

impl Config {
    fn check_against(&mut self, settings: &BridgeSettings, entrance: &mut Entrance) -> ServiceResult {
        self.mistakes.append(&mut entrance.mistakes);
        if entrance.checker.is_none() && !entrance.takes_guests && !self.is_in_memory {
            self.mistakes.push("nobody could join; call `tokens`, `check` or `guests` on the bridge".into());
        }
        if settings.heartbeat.is_zero() || settings.pulse.is_zero() {
            self.mistakes.push("`heartbeat` and `pulse` must be more than 0".into());
        }
        if settings.max_connections == 0 || settings.max_handshakes == 0 || settings.request_time.is_zero() {
            self.mistakes.push("`max_connections`, `max_handshakes` and `request_time` must be more than 0".into());
        }
        for origin in settings.origins.iter().filter(|origin| !is_origin(origin)) {
            self.mistakes.push(format!(
                "no page has the origin {origin:?}; in `origins`, give each site as in `https://game.example`"
            ));
        }
        for listing in self.whitelist.listings() {
            if listing.max_bytes > settings.max_frame_bytes {
                self.mistakes.push(format!(
                    "`{}` may take {} bytes, but a client that sends over {} is closed; lower its `MAX_BYTES`, or \
                     raise `max_frame_bytes`",
                    listing.name, listing.max_bytes, settings.max_frame_bytes
                ));
            }
        }
        if !self.mistakes.is_empty() {
            return Err(self.mistakes.join("; ").into());
        }
        Ok(())
    }
}

impl Service for Bridge {
    fn name() -> &'static str {
        "Bridge"
    }

    fn needs(needs: &mut Needs) {
        needs.settings::<BridgeSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let mut settings = BridgeSettings::clone(&*cx.settings()?);
        // The only settings that the kernel's thread goes by.
        settings.max_connections = cx.recorded("max_connections", || settings.max_connections)?;
        settings.max_backlog_bytes = cx.recorded("max_backlog_bytes", || settings.max_backlog_bytes)?;
        let mut config = std::mem::take(&mut cx.config);
        let mut entrance = std::mem::take(&mut cx.entrance);
        // A replay needs no way to join, nor the folders and keys that the live server had.
        if !cx.is_replaying() {
            config.check_against(&settings, &mut entrance)?;
        }
        recording::declare(cx, &config.whitelist)?;
        cx.recordable::<Result<PlayerId, TokenError>>();
        let token_check = entrance.checker.as_ref().map(|checker| checker.check.clone());
        let http_routes = Arc::new(RouteTable::new(cx, &settings, entrance.files.page_paths()));
        let rules = Rules {
            settings,
            whitelist: config.whitelist,
            limits: Limits::new(cx),
            takes_guests: entrance.takes_guests,
            takes_tokens: entrance.checker.is_some(),
        };
        let marked_names = config.marks.names().to_vec();
        check_handlers_against(cx, config.routes.iter().map(|route| (route.name, route.is_query)));
        // Here and not in `start`, so that what any service's `start` retains is kept.
        let router = Router::attach(cx, &rules, config.routes, config.marks);
        for add_relay in config.relays {
            add_relay(&router, cx);
        }
        let mut sockets = None;
        if cx.is_replaying() {
            open_inlet(cx, router.clone());
        } else if config.is_in_memory {
            cx.scopes().server_data().insert(EnforcedMarks);
        } else {
            let inlet = open_inlet(cx, router.clone());
            let Entrance { files, checker, .. } = entrance;
            let setup = Setup { rules: rules.clone(), files, routes: http_routes.clone(), checker, inlet };
            let transport = WebSocketTransport::start(cx, setup)?;
            playkernel::log::info(format_args!("the bridge listens on {}", transport.address));
            sockets = Some(transport);
        }
        let address = cx.recorded("address", || sockets.as_ref().map(|sockets| sockets.address))?;
        cx.running =
            Some(Running { router, rules, marked_names, http_routes, token_check, sockets, address, memory: None });
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let marked_names = std::mem::take(&mut cx.running().marked_names);
        cx.mark_remote(marked_names)?;
        cx.once().subscribe(|cx, _: &ServiceRegistered| finish_boot(cx));
        cx.on_output(|cx, _| send_output(cx));
        cx.on(|bridge, io, _: &Closing| {
            if let Some(sockets) = &bridge.running().sockets {
                io.disconnect(sockets.accepting);
            }
        });
        Ok(())
    }

    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        let router = cx.running().router.clone();
        router.release(cx, session);
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        send_output(cx);
        cx.running().address = None;
        if let Some(sockets) = cx.running().sockets.take() {
            cx.must_finish("saying goodbye to the clients", sockets.close(), |_, ()| {});
        }
        Ok(())
    }
}
