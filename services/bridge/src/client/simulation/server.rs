//! The real endpoint, router and kernel, on simulated sockets and time.

use std::net::Ipv4Addr;
use std::rc::Rc;
use std::time::Duration;

use playkernel::Config;
use playkernel::prelude::*;

use super::game::{Beat, Echo, Game, Loaded, Step};
use super::network::{Link, Packet, Socket};
use crate::encoding::Format;
use crate::endpoint::{ConnectionId, Disconnect, Endpoint, Listing, Rules, Transmit};
use crate::game::{Keep, Marks, Privacy, Route, Router};

struct Core {
    load_time: Duration,
}

impl Service for Core {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.sessions().require::<Loaded>();
        cx.subscribe(|cx, &SessionStart { session, .. }: &SessionStart| {
            let load_time = cx.load_time;
            cx.during(session).after(load_time, move |cx| _ = cx.reach(Loaded(session)));
        });
        Ok(())
    }
}

pub(super) struct Server {
    pub(super) kernel: Kernel,
    router: Rc<Router<Core>>,
    endpoint: Endpoint<ConnectionId>,
    booted_at: Duration,
}

impl Server {
    pub(super) fn boot(load_time: Duration, now: Duration) -> ServiceResult<Self> {
        let mut rules = Rules { takes_guests: true, ..Rules::default() };
        // Close above what pages send, so that what piles up in a stall would pass for a flood.
        rules.settings.frames_per_second = 8.try_into()?;
        rules.settings.max_backlog_bytes = 200_000.try_into()?;
        rules.whitelist.add(Listing::of::<Step>());
        let mut marks = Marks::default();
        marks.add_shared(Some(|_: &Beat| Keep::Latest(String::new())), Privacy::Public)?;
        marks.add_personal(|echo: &Echo, _| Some(echo.session))?;

        let config = Config { tick_rate: 5.try_into()?, seed: Some(0), ..Config::default() };
        let builder = Kernel::builder().without_signals().section(config);
        let mut kernel = builder.service(Core { load_time }).service(Game::default()).boot()?;
        let attach = |cx: &mut Cx<Core>| {
            let router = Router::attach(cx, &rules, vec![Route::of::<Step>(false)], marks);
            let releaser = router.clone();
            cx.at(i32::MIN).subscribe(move |cx, end: &SessionEnd| releaser.release(cx, end.session));
            router
        };
        let router = kernel.with(attach).ok_or("the core is missing")?;
        Ok(Self { kernel, router, endpoint: Endpoint::new(rules), booted_at: now })
    }

    pub(super) fn game(&self) -> &Game {
        self.kernel.service().expect("it was registered")
    }

    /// After a pause, a real server may come to its timers or to its sockets first.
    pub(super) fn step(&mut self, links: &mut [Link], timers_come_first: bool, now: Duration) {
        if timers_come_first {
            self.endpoint.handle_timeout(now);
        }
        for link in links.iter_mut() {
            for socket in &mut link.sockets {
                for packet in socket.up.deliver(&link.up, now) {
                    self.receive(socket, packet, now);
                }
            }
        }
        self.run_kernel(now);
        self.endpoint.handle_timeout(now);
        self.write(links, now);
    }

    /// Says goodbye to every client, as a server that is told to stop does.
    pub(super) fn stop(&mut self, links: &mut [Link], now: Duration) {
        for session in self.kernel.sessions().ids().collect::<Vec<_>>() {
            self.kernel.end_session_with(session, EndReason::Shutdown);
        }
        self.run_kernel(now);
        self.endpoint.handle_shutdown(now);
        self.write(links, now);
    }

    fn receive(&mut self, socket: &mut Socket, packet: Packet, now: Duration) {
        match (packet, socket.connection) {
            (Packet::Upgrade, _) => {
                socket.connection = Some(self.endpoint.connect(Format::Json, Ipv4Addr::LOCALHOST.into(), now, |id| id));
                socket.down.push(Packet::Upgrade, now);
            }
            (Packet::Frame(frame), Some(id)) => {
                self.endpoint.handle_frame(id, &frame, now);
            }
            (Packet::Close, Some(id)) => self.endpoint.handle_disconnect(id, Disconnect::Dropped, now),
            (Packet::Frame(_) | Packet::Close, None) => {}
        }
    }

    fn run_kernel(&mut self, now: Duration) {
        for arrival in std::mem::take(self.endpoint.arrivals()) {
            self.kernel.with(|cx| {
                if let Err(error) = self.router.receive(cx, arrival) {
                    cx.report("arrival", error);
                }
            });
        }
        self.kernel.catch_up(now - self.booted_at);
        let output = self.kernel.with(|cx| self.router.take_output(cx));
        self.endpoint.handle_output(output.unwrap_or_default(), now);
    }

    fn write(&mut self, links: &mut [Link], now: Duration) {
        self.endpoint.take_writable();
        for socket in links.iter_mut().flat_map(|link| &mut link.sockets) {
            let Some(id) = socket.connection else { continue };
            let mut last = Transmit::Frame;
            while last == Transmit::Frame && socket.down.has_room() {
                last = self.endpoint.transmit(id, || now, |frame| socket.down.push(Packet::Frame(frame.into()), now));
            }
            if self.endpoint.state(id).is_none() {
                socket.down.push(Packet::Close, now);
                socket.connection = None;
            }
        }
    }
}
