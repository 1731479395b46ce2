//! The broker's side, which runs on other threads. The kernel writes to its queues, and hears it only through an inlet.

// Each module uses only those in the groups above it.

mod connect;
mod lock;
mod metrics;
mod subjects;

mod echo;
mod inbox;
mod subscriptions;

mod deadlines;
mod outbox;
mod reader;

mod receipts;
mod status;

mod probes;

use std::sync::Arc;
use std::time::Duration;

use async_nats::{Client, ConnectOptions, Event, Message, StatusCode};
use playkernel::ext::Inlet;
use playkernel::{Limit, ServiceResult, log};
use tokio::sync::mpsc;

pub(crate) use deadlines::Deadline;
pub(crate) use inbox::{Delivery, INLET_CAPACITY};
pub(crate) use metrics::Metrics;
pub(crate) use outbox::FACT_FRAMING_BYTES;
pub(crate) use subjects::{Address, NAME_BYTES};

use self::deadlines::Deadlines;
use self::echo::Echo;
use self::inbox::{Inbox, Loss};
use self::outbox::Outbox;
use self::probes::{ProbeReply, Probes, Progress};
use self::reader::{Peers, Reader, sort_by_sender};
use self::receipts::Receipts;
use self::status::Status;
use self::subjects::{Reply, Subjects};
use self::subscriptions::{Messages, Subscriptions};
use crate::packet::{EMPTY_WEIGHT, Kind, Packet};
use crate::settings::ClusterSettings;

/// How long the boot and the shutdown wait for the broker.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);
/// How often receipts are sent, and probes are checked.
const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub(crate) struct Broker {
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) subscriptions: Subscriptions,
    pub(crate) deadlines: Deadlines,
    settings: ClusterSettings,
    subjects: Subjects,
    inbox: Arc<Inbox>,
    receipts: Arc<Receipts>,
    status: Arc<Status>,
    probes: Probes,
    subscription_full: Limit,
}

impl Broker {
    pub(crate) fn new(settings: &ClusterSettings, inlet: Inlet<Delivery>, metrics: &Metrics) -> ServiceResult<Self> {
        let max_bytes = settings.max_waiting_bytes;
        let inbox = Arc::new(Inbox::new(inlet, max_bytes, metrics.clone()));
        let outbox = Arc::new(Outbox::new(&settings.name, max_bytes, metrics.outbox_full.clone(), inbox.clone()));
        let receipts = Arc::new(Receipts::new(inbox.clone(), outbox.clone()));
        let status = Arc::new(Status::new(inbox.clone(), outbox.clone(), metrics.clone()));
        let subscriptions = Subscriptions::default();
        subscriptions.add(Address::Everyone);
        subscriptions.add(Address::Server(settings.name.clone()));
        subscriptions.add(Address::OwnReplies);
        Ok(Self {
            subjects: Subjects::new(settings, outbox.boot)?,
            probes: Probes::new(outbox.clone(), receipts.clone(), status.clone()),
            deadlines: Deadlines::default(),
            settings: settings.clone(),
            subscription_full: metrics.subscription_full.clone(),
            outbox,
            subscriptions,
            inbox,
            receipts,
            status,
        })
    }

    /// Makes a client, which from then on reconnects by itself.
    ///
    /// A wrong login or certificate is an error. A broker that is away is only an outage.
    pub(crate) async fn connect(self: Arc<Self>) -> ServiceResult<Client> {
        let urls = connect::urls(&self.settings)?;
        let options = connect::options(&self.settings, &urls)?;
        let error = match self.hearing_events(options).connect(&urls).await {
            Ok(client) => return Ok(client),
            Err(error) => error,
        };
        if !connect::is_outage(&error) {
            let mend = "check the login, `ca_file` and `allow_plaintext` in the `cluster` section";
            return Err(format!("{error}; {mend}").into());
        }
        self.go_down(connect::explain(&error.to_string()));
        let options = connect::options(&self.settings, &urls)?.retry_on_initial_connect();
        Ok(self.hearing_events(options).connect(&urls).await?)
    }

    /// Runs until it is cancelled.
    pub(crate) async fn run(self: Arc<Self>, client: Client) -> ServiceResult {
        // The first two must not wait for the broker, as the third may.
        tokio::try_join!(
            self.inbox.keep_delivering(),
            self.deadlines.keep_watching(&self.inbox),
            self.keep_talking(&client),
        )?;
        Ok(())
    }

    /// Waits a little for the broker to have all that was sent. Gives the largest body that it takes, if it is up.
    pub(crate) async fn flush(&self) -> Option<usize> {
        if !self.status.is_down() {
            // This may be the shutdown, and the last chance to send them.
            self.receipts.send_owed();
            _ = tokio::time::timeout(FLUSH_TIMEOUT, self.probes.round_trip()).await;
        }
        if self.status.is_up() { Some(self.outbox.max_body()) } else { None }
    }

    fn hearing_events(self: &Arc<Self>, options: ConnectOptions) -> ConnectOptions {
        let broker = Arc::downgrade(self);
        options.event_callback(move |event| {
            if let Some(broker) = broker.upgrade() {
                broker.take_event(event);
            }
            async {}
        })
    }

    fn take_event(&self, event: Event) {
        match event {
            Event::Connected => {
                self.probes.send();
            }
            Event::Disconnected => self.go_down("the connection to the broker was lost".into()),
            Event::ClientError(cause) => self.go_down(connect::explain(&cause.to_string())),
            Event::ServerError(cause) => self.inbox.report(format!("the broker says: {cause}")),
            Event::SlowConsumer(_) => self.subscription_full.hit(),
            Event::LameDuckMode => log::info("the cluster's broker is about to shut down"),
            _ => {}
        }
    }

    fn go_down(&self, cause: String) {
        self.probes.abandon();
        self.receipts.forget_awaited();
        self.status.go_down(cause);
    }

    async fn keep_talking(&self, client: &Client) -> ServiceResult {
        let (to_reader, added) = mpsc::unbounded_channel();
        // The probe that shows the broker to be up must follow these.
        self.subscriptions.make_new(client, &self.subjects, &to_reader).await?;
        tokio::try_join!(
            self.keep_sending(client),
            self.keep_subscribing(client, &to_reader),
            self.keep_reading(client, Reader::new(added)),
            self.keep_probing(),
        )?;
        Ok(())
    }

    async fn keep_sending(&self, client: &Client) -> ServiceResult {
        loop {
            let (to, packet) = self.outbox.next().await;
            let subject = self.subjects.of(&to);
            let bytes = packet.write().into();
            self.receipts.expect(&packet);
            let sent = match self.subjects.reply_for(&to, &packet) {
                Some(reply) => client.publish_with_reply(subject, reply, bytes).await,
                None => client.publish(subject, bytes).await,
            };
            if let Err(error) = sent {
                self.inbox.count(Loss::Unsent, packet.kind.facts());
                self.inbox.report(format!("a packet was not sent: {error}"));
            }
        }
    }

    async fn keep_subscribing(&self, client: &Client, to_reader: &mpsc::UnboundedSender<Messages>) -> ServiceResult {
        loop {
            self.subscriptions.changed().await;
            self.subscriptions.make_new(client, &self.subjects, to_reader).await?;
        }
    }

    async fn keep_reading(&self, client: &Client, mut reader: Reader<Messages>) -> ServiceResult {
        let mut peers = Peers::default();
        loop {
            let mut batch = Vec::new();
            let first = reader.next().await;
            let mut bytes = first.payload.len() + EMPTY_WEIGHT;
            self.take_message(client, &first, &mut batch);
            // Each subscription has its own channel. Once all are empty, whatever was sent before these is here too.
            // A batch is cut short only when it is more than the inbox can hold.
            while bytes < self.settings.max_waiting_bytes
                && let Some(message) = reader.next_waiting().await
            {
                bytes += message.payload.len() + EMPTY_WEIGHT;
                self.take_message(client, &message, &mut batch);
            }
            for packet in sort_by_sender(batch) {
                let position = peers.advance(&packet);
                self.inbox.count(Loss::Missed, position.missing);
                if position.is_late {
                    self.inbox.count(Loss::Missed, packet.kind.facts());
                } else {
                    self.inbox.push_packet(packet);
                }
            }
        }
    }

    /// Acts on a message, or adds its packet to `batch` if that is for the kernel.
    fn take_message(&self, client: &Client, message: &Message, batch: &mut Vec<Packet>) {
        if let Some(reply) = self.subjects.reply(&message.subject) {
            // A reply is what shows the broker to be up, and it may be another broker than before.
            self.outbox.set_max_payload(client.max_payload());
            self.take_reply(&reply, message.status == Some(StatusCode::NO_RESPONDERS));
            return;
        }
        match Packet::read(&message.payload) {
            Err(cause) => self.inbox.report(format!("a packet could not be read: {cause}")),
            Ok(packet) if packet.kind == Kind::Receipts => self.receipts.take(&packet.body),
            Ok(packet) => {
                if message.reply.as_deref().is_some_and(Reply::asks_for_receipt) {
                    self.receipts.owe(&packet);
                }
                batch.push(packet);
            }
        }
    }

    fn take_reply(&self, reply: &Reply, is_no_responders: bool) {
        match *reply {
            Reply::Probe(number) if is_no_responders => self.probes.take_reply(number, ProbeReply::NoResponders),
            Reply::Packet(number) if is_no_responders => self.receipts.take_no_responders(number),
            Reply::Echo(number) if !is_no_responders => self.probes.take_reply(number, ProbeReply::Echo),
            // A tap may answer, as a JetStream stream does.
            _ => {}
        }
    }

    /// Sends receipts, probes on behalf of packets that have none, and follows late probes with echo requests.
    async fn keep_probing(&self) -> ServiceResult {
        let mut echo = None;
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            // A long turn keeps no fact back for longer than this.
            self.outbox.release();
            self.receipts.send_owed();
            match self.probes.progress() {
                Progress::Waiting => {}
                Progress::Late { number } => {
                    if echo.is_none() {
                        echo = Some(Echo::open(&self.settings, self.subjects.of(&Address::Echo)));
                    }
                    // Each time, since the second connection may not have subscribed yet.
                    self.probes.request_echo(number);
                }
                Progress::Idle { is_tapped } => {
                    if !is_tapped {
                        echo = None;
                    }
                    if self.status.is_up() && self.receipts.has_overdue() {
                        self.probes.send();
                    }
                }
            }
        }
    }
}
