//! The service, and how a game sets it up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use playkernel::name;
use playkernel::prelude::*;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::asking::{Asking, ask_self_or};
use crate::link::{Interest, Link, News, To, connect};
use crate::metrics::Metrics;
use crate::packet::Kind;
use crate::sharing::{self, Mark, Marks};
use crate::{AskError, ClusterSettings, Down, Dropped, Question, Up, answering};

/// How long the boot and the shutdown wait for the broker.
const PATIENCE: Duration = Duration::from_secs(2);

/// Joins this server to the others of its namespace. The `cluster` section of the settings says where.
///
/// A mark works both ways: such facts are sent, and are let in.
#[derive(Default)]
pub struct Cluster {
    /// Mistakes in the set-up, for the boot to report.
    mistakes: Vec<String>,
    pub(crate) marks: Marks,
    pub(crate) questions: BTreeMap<&'static str, answering::Publish>,
    pub(crate) asking: Asking,
    pub(crate) link: Option<Arc<Link>>,
    pub(crate) is_draining: bool,
    reported: Dropped,
}

impl Cluster {
    /// Marks `T` for every other server. A fact that names a scope stays on its own server.
    #[must_use]
    pub fn share<T: Topic + DeserializeOwned>(self) -> Self {
        self.mark::<T>(None)
    }

    /// Marks `T` for whichever server has one player.
    #[must_use]
    pub fn share_to<T: Topic + DeserializeOwned>(self, recipient: fn(&T) -> &PlayerId) -> Self {
        self.mark(Some(recipient))
    }

    /// Marks a name or a family, such as `Chat.*`. A type's own mark comes first.
    ///
    /// A fact arrives as its type if that is [accepted](Cx::accept), and as [`Untyped`](crate::Untyped) if it has none.
    #[must_use]
    pub fn share_named(mut self, pattern: &str) -> Self {
        self.mistakes.extend(self.marks.patterns.insert(pattern).err().map(|error| error.to_string()));
        self
    }

    /// Takes `Q` from other servers, and publishes each as an [`Asked`](crate::Asked).
    #[must_use]
    pub fn answers<Q: Question>(mut self) -> Self {
        self.mistakes.extend(name::check(Q::NAME).err().map(|error| error.to_string()));
        if self.questions.insert(Q::NAME, answering::publish::<Q>).is_some() {
            self.mistakes.push(format!("the question `{}` is listed twice; remove or rename one", Q::NAME));
        }
        self
    }

    /// Whether the broker is reached.
    pub fn is_up(&self) -> bool {
        self.link.as_ref().is_some_and(|link| link.is_up())
    }

    /// All the known drops since the boot.
    pub fn dropped(&self) -> Dropped {
        self.link.as_ref().map(|link| link.metrics.dropped()).unwrap_or_default()
    }

    fn mark<T: Topic + DeserializeOwned>(mut self, recipient: Option<fn(&T) -> &PlayerId>) -> Self {
        self.mistakes.extend(sharing::check_name(T::NAME).err().map(|error| error.to_string()));
        if self.marks.topics.insert(T::NAME, Mark::of(recipient)).is_some() {
            self.mistakes.push(format!("`{}` is shared twice; keep the mark for its real audience", T::NAME));
        }
        self
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        self.link.as_ref().expect("`init` has run")
    }
}

pub(crate) fn hear_news(cx: &mut Cx<Cluster>) {
    for news in cx.link().take_news() {
        match news {
            News::Packet(packet) => match packet.kind {
                Kind::Shared { .. } | Kind::Personal { .. } => sharing::publish_facts(cx, &packet),
                Kind::Question { id, ref name, millis } => answering::take_question(cx, &packet, (id, name, millis)),
                Kind::Answer { id } => cx.asking.settle(id, Ok(packet.body)),
                Kind::Refusal { id, reason } => cx.asking.settle(id, Err(AskError::Refused(reason))),
                // The link keeps these to itself.
                Kind::Receipts => {}
            },
            News::Unheard(id) => ask_self_or(cx, id, AskError::Nobody),
            News::Up => cx.publish(&Up {}),
            News::Down(cause) => cx.publish(&Down { cause }),
            News::Trouble(cause) => cx.report("Cluster", cause),
        }
    }
}

fn each_second(cx: &mut Cx<Cluster>, _: &Beat) {
    cx.link().call_again();
    cx.asking.forget_abandoned();
    let now = cx.dropped();
    let Dropped { unsent, missed, absent } = std::mem::replace(&mut cx.reported, now);
    let new = Dropped { unsent: now.unsent - unsent, missed: now.missed - missed, absent: now.absent - absent };
    if new != Dropped::default() {
        cx.publish(&new);
    }
}

fn follow_players(cx: &mut Cx<Cluster>) {
    let interest = |player: &PlayerId| Interest::In(To::Player(player.clone()));
    cx.at(i32::MAX).on(move |cluster, _, start: &SessionStart| cluster.link().subscribe(interest(&start.player)));
    cx.on(move |cluster, io, end: &SessionEnd| {
        // After a second login the player is still here.
        if io.sessions.of_player(&end.player).is_none() {
            cluster.link().unsubscribe(&interest(&end.player));
        }
    });
}

/// Waits a little for the broker to have all that was sent, unless it is known to be down.
fn catch_up(cx: &mut Cx<Cluster>, what: &str) {
    let link = cx.link().clone();
    cx.must_finish(what, async move { _ = timeout(PATIENCE, link.round_trip()).await }, |_, ()| {});
}

impl Service for Cluster {
    fn needs(needs: &mut Needs) {
        needs.settings::<ClusterSettings>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        ensure!(cx.mistakes.is_empty(), "{}", cx.mistakes.join("; "));
        let settings = ClusterSettings::clone(&*cx.settings()?);
        let link = Link::new(&settings, cx.handle(), Metrics::new(cx))?;
        let groups = cx.questions.keys().map(|name| To::Group(name));
        groups.chain([To::Everyone, To::Server(settings.name.clone())]).for_each(|to| link.subscribe(Interest::In(to)));
        link.subscribe(Interest::Replies);
        cx.link = Some(link.clone());
        crate::drain::follow(cx, &settings)?;
        // Here and not in `start`, so that what any service's `start` shares is sent.
        cx.attach_bridge(sharing::share);
        cx.must_finish("reaching the broker", connect(link.clone(), settings.clone()), move |cx, client| {
            cx.spawn_endless(link.run(client?, settings));
            catch_up(cx, "subscribing");
            ServiceResult::Ok(())
        });
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.every(Duration::from_secs(1), each_second);
        if cx.marks.topics.values().any(|mark| mark.recipient.is_some()) {
            follow_players(cx);
        }
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        catch_up(cx, "sending the last facts");
        Ok(())
    }
}
