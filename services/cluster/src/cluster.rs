//! The service: how a game sets it up, and what it does with each input.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use async_nats::Client;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel::{Config, name};
use serde::de::DeserializeOwned;

use crate::answering::{self, Held, ReplyTo};
use crate::asking::{Pending, Reply, Request, reply_of};
use crate::broker::{Address, Broker, Delivery, INLET_CAPACITY, Metrics};
use crate::bursts::Bursts;
use crate::facts::{Down, Draining, Dropped, Up};
use crate::input::{IncomingQuestion, Input, QuestionOutcome};
use crate::question::{AskError, Question, Whom};
use crate::sender::Sender;
use crate::settings::ClusterSettings;
use crate::sharing::Marks;

/// Joins this server to the others of its namespace. The `cluster` section of the settings says where.
///
/// A mark works both ways: such facts are sent, and are let in.
///
/// ```
/// use playkernel::prelude::*;
/// use playkernel_cluster::Cluster;
///
/// #[derive(Debug, serde::Serialize, serde::Deserialize, Topic)]
/// #[topic("Chat.Line")]
/// struct Line(String);
///
/// let builder = Kernel::builder().service(Cluster::default().share::<Line>());
/// ```
#[derive(Default)]
pub struct Cluster {
    /// Mistakes in the set-up, for the boot to report.
    mistakes: Vec<String>,
    marks: Marks<Self>,
    answers: BTreeMap<&'static str, answering::Publish<Self>>,
    /// Both are there from `init` on.
    sender: Option<Rc<Sender>>,
    pending: Option<Pending>,
    held: Held,
    is_up: bool,
    is_draining: bool,
    dropped: Dropped,
    /// How much of `dropped` has been published.
    reported: Dropped,
}

impl Cluster {
    /// Lets `T` go to every other server, when it is sent with `post_remote` or `publish_remote`. This is called
    /// marking it. A fact that names a scope stays on its own server.
    #[must_use]
    pub fn share<T: Topic + DeserializeOwned>(mut self) -> Self {
        let added = self.marks.add::<T>(None);
        self.noting(added)
    }

    /// Lets `T` go to whichever server has the player that `recipient` names.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_cluster::prelude::*;
    /// #[derive(Debug, serde::Serialize, serde::Deserialize, Topic)]
    /// #[topic("Chat.Whisper")]
    /// struct Whisper {
    ///     to: PlayerId,
    ///     text: String,
    /// }
    ///
    /// let cluster = Cluster::default().share_to(|whisper: &Whisper| &whisper.to);
    /// ```
    #[must_use]
    pub fn share_to<T: Topic + DeserializeOwned>(mut self, recipient: fn(&T) -> &PlayerId) -> Self {
        let added = self.marks.add(Some(recipient));
        self.noting(added)
    }

    /// Lets a name or a family, such as `Chat.*`, go to every other server. A type's own mark comes first.
    ///
    /// A fact arrives as its type if that is [accepted](Cx::accept), and as [`Untyped`](crate::Untyped) if it has none.
    #[must_use]
    pub fn share_named(mut self, pattern: &str) -> Self {
        let added = self.marks.add_pattern(pattern);
        self.noting(added)
    }

    /// Takes `Q` from other servers, and publishes each as an [`Asked`](crate::Asked).
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # use playkernel_cluster::prelude::*;
    /// #[derive(Debug, serde::Serialize, serde::Deserialize)]
    /// struct CountPlayers;
    /// impl Question for CountPlayers {
    ///     const NAME: &'static str = "Server.CountPlayers";
    ///     type Answer = usize;
    /// }
    ///
    /// struct Census;
    /// impl Service for Census {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.on(|_, io, asked: &Asked<CountPlayers>| Ok(asked.responder.answer(&io.sessions.len())?));
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let builder = Kernel::builder().service(Cluster::default().answers::<CountPlayers>()).service(Census);
    /// ```
    #[must_use]
    pub fn answers<Q: Question>(mut self) -> Self {
        let added = self.add_question::<Q>();
        self.noting(added)
    }

    /// Whether the broker is reached, as of the boot or the latest [`Up`] or [`Down`].
    pub fn is_up(&self) -> bool {
        self.is_up
    }

    /// All the known drops since the boot. A drop is counted here in a later turn than the one that caused it.
    pub fn dropped(&self) -> Dropped {
        self.dropped
    }

    pub(crate) fn sender(&self) -> &Rc<Sender> {
        self.sender.as_ref().expect("`init` has run")
    }

    pub(crate) fn send_question<Q: Question>(
        &mut self,
        whom: Whom<'_>,
        question: &Q,
        deadline: Duration,
    ) -> Result<Signal<Reply>, AskError> {
        let request = Request { whom, question, deadline, is_answered_here: self.answers.contains_key(Q::NAME) };
        let sender = self.sender().clone();
        self.pending().ask(&sender, &request)
    }

    fn pending(&mut self) -> &mut Pending {
        self.pending.as_mut().expect("`init` has run")
    }

    fn add_question<Q: Question>(&mut self) -> ServiceResult {
        name::check(Q::NAME)?;
        let earlier = self.answers.insert(Q::NAME, answering::publish::<Self, Q>);
        ensure!(earlier.is_none(), "the question `{}` is listed twice; remove or rename one", Q::NAME);
        Ok(())
    }

    fn noting(mut self, result: ServiceResult) -> Self {
        if let Err(mistake) = result {
            self.mistakes.push(mistake.to_string());
        }
        self
    }

    /// Subscribes to a player's subject while they are here. After a second login they still are.
    fn follow_player(&self, io: &Io<'_>, player: &PlayerId) {
        let address = Address::Player(player.clone());
        if io.sessions.of_player(player).is_some() {
            self.sender().subscribe(address);
        } else {
            self.sender().unsubscribe(&address);
        }
    }

    fn leave_groups(&mut self, io: &mut Io<'_>, draining: &playkernel::Draining) {
        self.is_draining = true;
        for name in self.answers.keys() {
            self.sender().unsubscribe(&Address::Group(name));
        }
        io.out.post(Draining { limit: draining.limit });
    }
}

impl Service for Cluster {
    fn needs(needs: &mut Needs) {
        needs.settings::<ClusterSettings>();
    }

    // Sending and receiving are wired here and not in `start`, so that they serve any other service's `start`.
    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        ensure!(cx.mistakes.is_empty(), "{}", cx.mistakes.join("; "));
        let settings = recorded_settings(cx)?;
        let config = cx.settings::<Config>()?;
        if let Some(limit) = settings.own_drain_limit(&config)? {
            cx.set_drain_limit(limit);
        }

        cx.recordable::<Delivery>();
        let inlet = cx.inlet("cluster", INLET_CAPACITY, |cx, delivery: Delivery| take_input(cx, delivery.input));
        let broker = Arc::new(Broker::new(&settings, inlet, &Metrics::new(cx))?);
        let too_large = cx.limit("broker_max_payload", "send less at once, or raise `max_payload` on the broker");
        let sender = Rc::new(Sender::new(broker.clone(), too_large, Bursts::new(cx.turn_counter())));
        let too_many = cx.limit("max_tasks", "start fewer tasks, or raise `max_tasks` in the `kernel` section");
        cx.pending = Some(Pending::new(config.max_tasks, too_many));
        cx.sender = Some(sender.clone());

        for name in cx.answers.keys() {
            sender.subscribe(Address::Group(name));
        }
        if cx.marks.has_recipients() {
            cx.on(|cluster, io, start: &SessionStart| cluster.follow_player(io, &start.player));
            cx.on(|cluster, io, end: &SessionEnd| cluster.follow_player(io, &end.player));
        }
        cx.on(Self::leave_groups);
        cx.attach_bridge(move |cx, event| {
            let (cluster, io) = cx.split();
            cluster.marks.share(&sender, &io, event)?;
            if let Some(release) = sender.hold_for_burst() {
                cx.defer(move |_| release());
            }
            ServiceResult::Ok(())
        });
        connect(cx, broker);
        Ok(())
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        let marked = cx.marks.names().to_vec();
        cx.mark_remote(marked)?;
        cx.every(Duration::from_secs(1), each_second);
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        let flush = cx.sender().flush();
        cx.must_finish("sending the last facts", flush, |_, _| {});
        Ok(())
    }
}

/// The settings, with those that the game can notice as the live server had them.
fn recorded_settings(cx: &mut Cx<Cluster>) -> ServiceResult<ClusterSettings> {
    let mut settings = ClusterSettings::clone(&*cx.settings()?);
    settings.name = cx.recorded("name", || settings.name.clone())?;
    settings.namespace = cx.recorded("namespace", || settings.namespace.clone())?;
    settings.drain_limit = cx.recorded("drain_limit", || settings.drain_limit)?;
    Ok(settings)
}

/// The boot waits for this, so that what a service shares in its `start` is sent.
fn connect(cx: &mut Cx<Cluster>, broker: Arc<Broker>) {
    // A boot that failed here is never replayed, and a replay has no client.
    cx.recordable_with(|_: &ServiceResult<Option<Client>>, _| Ok(()), |_| Ok(Ok(None)));
    cx.recordable::<Option<usize>>();
    let connecting = broker.clone().connect();
    cx.must_finish("reaching the broker", async { connecting.await.map(Some) }, move |cx, client| {
        if let Some(client) = client? {
            cx.spawn_endless(broker.run(client));
        }
        let flush = cx.sender().flush();
        // No inlet is served until the boot is over, so this cannot wait for `Input::Up`.
        cx.must_finish("subscribing", flush, |cx, max_body| {
            if let Some(max_body) = max_body {
                go_up(cx, max_body);
            }
        });
        ServiceResult::Ok(())
    });
}

fn go_up(cluster: &mut Cluster, max_body: usize) {
    cluster.is_up = true;
    cluster.sender().set_max_body(max_body);
}

#[inline]
fn take_input(cx: &mut Cx<Cluster>, input: Input) {
    match input {
        Input::Fact(fact) => {
            let route = cx.marks.route(&fact);
            route.publish(cx, &fact);
        }
        Input::Question(question) => take_question(cx, &question),
        Input::Outcome { id, outcome } => take_outcome(cx, id, *outcome),
        Input::Expired { id } => cx.held.expire(id),
        Input::Up { max_body } => {
            go_up(cx, max_body);
            cx.publish(&Up {});
        }
        Input::Down { cause } => {
            cx.is_up = false;
            cx.publish(&Down { cause });
        }
        Input::Dropped(totals) => cx.dropped = totals,
        Input::Fault { cause } => cx.report("Cluster", cause),
    }
}

fn take_question(cx: &mut Cx<Cluster>, question: &IncomingQuestion) {
    let reply_to = ReplyTo::new(cx.sender().clone(), question);
    let Some(&publish) = cx.answers.get(question.name.as_str()) else {
        reply_to.refuse("that server does not list this question in `answers`");
        return;
    };
    publish(cx, question, &reply_to);
    cx.held.follow(&reply_to, Duration::from_millis(question.millis));
}

fn take_outcome(cx: &mut Cx<Cluster>, id: u64, outcome: QuestionOutcome) {
    let sender = cx.sender().clone();
    let reached_nobody = matches!(outcome, QuestionOutcome::Unsent | QuestionOutcome::NoResponders);
    if reached_nobody && !cx.is_draining && cx.pending().ask_self(&sender, id) {
        return;
    }
    if let Some(replied) = cx.pending().finish(&sender, id) {
        cx.emit(&replied, &reply_of(outcome));
    }
}

fn each_second(cx: &mut Cx<Cluster>, _: &Beat) {
    let sender = cx.sender().clone();
    cx.pending().forget_cancelled(&sender);
    cx.held.forget_answered(&sender);
    if cx.dropped != cx.reported {
        let new = cx.dropped.since(cx.reported);
        cx.reported = cx.dropped;
        cx.publish(&new);
    }
}
