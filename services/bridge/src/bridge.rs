//! The service, and how a game sets it up.

use std::collections::{BTreeMap, VecDeque};
use std::net::SocketAddr;
use std::sync::Arc;

use futures_util::FutureExt;
use playkernel::prelude::*;
use playkernel::{Closing, Sessions};

use crate::arrivals::{self, Admit, Arrival};
use crate::forward::Forwarder;
use crate::intent::Listed;
use crate::marks::Audience;
use crate::net::{Limits, Net, Offer};
use crate::peer::Peer;
use crate::protocol::Refusal;
use crate::{BridgeSettings, Command, Jwt, Keep};

/// Serves WebSocket clients at `/ws`. The `bridge` section of the settings says where.
///
/// Intents are run at the start of each tick, and each client's messages go out at its end, as one write.
#[derive(Default)]
pub struct Bridge {
    offer: Offer,
    /// Mistakes in the set-up, for the boot to report.
    mistakes: Vec<String>,
    net: Option<Arc<Net>>,
    address: Option<SocketAddr>,
    listening: Connection,
    arrivals: VecDeque<Arrival>,
    pub(crate) forwarder: Forwarder,
    /// Sessions whose clients have not been welcomed yet.
    pub(crate) joining: BTreeMap<SessionId, Admit>,
}

impl Bridge {
    /// Marks `T`. It goes to the members of its scope, or to everyone if it names none.
    #[must_use]
    pub fn forward<T: Topic>(self) -> Self {
        self.mark(|fact: &T, _| Audience::Shared(fact.scope(), None))
    }

    /// Marks `T` for one session only.
    #[must_use]
    pub fn forward_to<T: Topic>(self, recipient: fn(&T) -> SessionId) -> Self {
        self.mark(move |fact, _| Audience::Personal(Some(recipient(fact))))
    }

    /// Marks `T` for one player only, if they are on this server.
    #[must_use]
    pub fn forward_to_player<T: Topic>(self, recipient: fn(&T) -> &PlayerId) -> Self {
        self.mark(move |fact, sessions| Audience::Personal(sessions.of_player(recipient(fact))))
    }

    /// Like [`forward`](Self::forward), and a late joiner first gets the latest `T` for each key.
    #[must_use]
    pub fn retain<T: Topic>(self, keep: fn(&T) -> Keep) -> Self {
        self.mark(move |fact: &T, _| Audience::Shared(fact.scope(), Some(keep(fact))))
    }

    /// Marks a name or a family, such as `Chat.*`, whatever its types. A type's own mark comes first.
    #[must_use]
    pub fn forward_named(mut self, pattern: &str) -> Self {
        self.mistakes.extend(self.forwarder.marks.patterns.insert(pattern).err().map(|error| error.to_string()));
        self
    }

    /// Puts `T` on the whitelist.
    #[must_use]
    pub fn intent<T: Command>(mut self) -> Self {
        if self.offer.whitelist.iter().any(|listed| listed.name == T::NAME) {
            self.mistakes.push(format!("the intent `{}` is listed twice; remove or rename one", T::NAME));
        }
        self.offer.whitelist.push(Listed::of::<T>());
        self
    }

    /// Lets in the bearers of signed tokens.
    #[must_use]
    pub fn tokens(self, jwt: Jwt) -> Self {
        self.check(move |token| std::future::ready(jwt.player(&token)))
    }

    /// Lets in those whose token passes the game's own check. The client is told the reason for a no.
    #[must_use]
    pub fn check<F>(mut self, check: impl Fn(String) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<PlayerId, String>> + Send + 'static,
    {
        if self.offer.admission.check.replace(Arc::new(move |token| check(token).boxed())).is_some() {
            self.mistakes.push("tokens are checked in two ways; call `tokens` or `check` once".into());
        }
        self
    }

    /// Lets anyone in. A guest who brings the same secret again is the same player.
    #[must_use]
    pub fn guests(mut self) -> Self {
        self.offer.admission.guests = true;
        self
    }

    /// Serves a file, such as the game's page at `/`. Once there is one, the browser client is at `/playkernel.js`.
    #[must_use]
    pub fn page(mut self, path: &str, body: impl Into<Vec<u8>>) -> Self {
        if self.offer.pages.is_empty() {
            self.offer.pages.insert("/playkernel.js".into(), include_str!("../web/playkernel.js").into());
        }
        if !path.starts_with('/') {
            self.mistakes.push(format!("no browser could ask for the page {path:?}; begin it with `/`"));
        }
        self.offer.pages.insert(path.to_owned(), body.into());
        self
    }

    /// Where it listens, once it has booted. Ask for port 0 to get a free one.
    pub fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    fn mark<T: Topic>(mut self, audience: impl Fn(&T, &Sessions) -> Audience + 'static) -> Self {
        if !self.forwarder.marks.add(audience) {
            self.mistakes.push(format!("`{}` is marked twice; keep the mark for its real audience", T::NAME));
        }
        self
    }

    pub(crate) fn net(&self) -> &Arc<Net> {
        self.net.as_ref().expect("`init` has run")
    }

    fn flush(&mut self, io: &mut Io, _: &Tick) {
        self.forwarder.follow_scopes(io);
        let sealed = self.forwarder.peers.iter().filter_map(|&session| Peer::of(io.sessions, session)?.seal());
        self.net().wake(sealed.collect());
        self.forwarder.broadcasts.borrow_mut().clear();
    }
}

/// Runs one arrival, and leaves the next until all that it posted has been heard.
fn receive_next(cx: &mut Cx<Bridge>) {
    if let Some(arrival) = cx.arrivals.pop_front() {
        arrivals::receive(cx, arrival);
        receive_later(cx);
    }
}

fn receive_later(cx: &mut Cx<Bridge>) {
    if !cx.arrivals.is_empty() {
        cx.defer(receive_next);
    }
}

impl Service for Bridge {
    fn needs(needs: &mut Needs) {
        needs.settings::<BridgeSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        if cx.offer.admission.check.is_none() && !cx.offer.admission.guests {
            cx.mistakes.push("nobody could join; call `tokens`, `check` or `guests` on the bridge".into());
        }
        if !cx.mistakes.is_empty() {
            return Err(cx.mistakes.join("; ").into());
        }
        let settings = BridgeSettings::clone(&*cx.settings()?);
        let listener = std::net::TcpListener::bind(settings.address);
        let listener = listener.map_err(|error| format!("it cannot listen on {}: {error}", settings.address))?;
        listener.set_nonblocking(true)?;
        cx.address = Some(listener.local_addr()?);
        cx.forwarder.limit = settings.max_backlog_bytes.get();
        let net = Net::new(settings, std::mem::take(&mut cx.offer), Limits::new(cx))?;
        cx.net = Some(net.clone());
        // Here and not in `start`, so that what any service's `start` retains is kept.
        cx.attach_bridge(|cx, event| {
            let (bridge, mut io) = cx.split();
            bridge.forwarder.forward(&mut io, event)
        });
        cx.spawn_endless(net.clone().wake_links());
        cx.listening = cx.spawn_endless(net.listen(listener));
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.at(i32::MAX).each_tick(|cx, _| {
            // Some are left only if the last tick ran out of posts.
            if cx.arrivals.is_empty() {
                cx.net().clone().swap_arrivals(&mut cx.arrivals);
            }
            receive_later(cx);
        });
        cx.at(i32::MIN).each_tick(|cx, _| arrivals::welcome_ready(cx));
        cx.at(i32::MIN).on_tick(Self::flush);
        cx.subscribe(|cx, _: &Closing| _ = cx.disconnect(cx.listening));
        // The goodbye waits for `release`, so that it follows whatever other listeners send.
        cx.on(|_, io, end: &SessionEnd| {
            if let Some(peer) = Peer::of(io.sessions, end.session) {
                peer.end_reason = end.reason.clone();
            }
        });
        Ok(())
    }

    fn release(cx: &mut Cx<Self>, session: SessionId) -> ServiceResult {
        let Some(mut peer) = cx.sessions().data_mut(session)?.remove::<Peer>() else { return Ok(()) };
        let bye = match &peer.end_reason {
            EndReason::Replaced => Refusal::new("replaced", "this player has logged in again"),
            EndReason::Shutdown => Refusal::new("shutdown", "the server is shutting down"),
            EndReason::Kicked(reason) => Refusal::new("kicked", reason.clone()),
            _ => Refusal::new("left", "the session has ended"),
        };
        peer.seal();
        cx.forwarder.remove_peer(session, peer.format);
        cx.net().end_link(&peer.link, bye.clone());
        cx.joining.remove(&session).map(|admit| admit.send(Err(bye)));
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        if let Some(net) = cx.net.clone() {
            cx.must_finish("saying goodbye to the clients", net.close(), |_, ()| {});
        }
        Ok(())
    }
}
