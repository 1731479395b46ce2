//! The one place that faults go: logged, counted and published.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::panic::Location;

use serde::{Serialize, Serializer};

use crate::turn::Frame;
use crate::{Caller, Hub, Sight, Topic, catch, log, name};

/// How many different messages one source line reports at once. Any more count as repeats.
const MESSAGES_PER_SITE: usize = 16;
const MAX_MESSAGE_BYTES: usize = 8192;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum FaultKind {
    /// A handler or a `Drop` panicked.
    Panic,
    /// A handler returned an error.
    Error,
    /// A publish was refused at the nesting cap.
    TooDeep,
    /// A queue was full.
    Overflow,
    /// A fact was published under a name that is not allowed.
    BadName,
    /// One name was used with two types.
    WrongType,
    /// The kernel was used in a way that it does not allow.
    Misuse,
}

/// Something went wrong, and play went on.
///
/// The first from each source line is reported at once. Repeats are summarised at the 10th, the 100th and so on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fault {
    /// What kind of thing went wrong.
    pub kind: FaultKind,
    /// The service at fault.
    pub service: Option<&'static str>,
    /// The topic or hook being handled, or empty.
    pub topic: String,
    /// Where the handler was registered.
    #[serde(serialize_with = "as_text")]
    pub location: Option<&'static Location<'static>>,
    /// The cause.
    pub message: String,
    /// How many faults this report stands for.
    pub count: u64,
    /// The player whom it is about: the nearest fact's `#[session]`, or else the sender of the intent.
    pub player: Option<String>,
    /// The fact being handled, as `Debug` prints it, with its secret fields masked, in 500 bytes at most.
    ///
    /// It is not serialized, so that forwarding a fault cannot leak a private fact.
    #[serde(skip)]
    pub payload: Option<String>,
    /// What led to it, from the intent, timer or other cause of the turn, through the facts that followed.
    pub chain: Vec<String>,
    /// The number of the tick in or after which it came.
    pub tick: u64,
    /// The date of that tick, in milliseconds since 1970.
    pub unix_millis: u64,
}

fn as_text<S: Serializer>(location: &Option<&Location<'_>>, serializer: S) -> Result<S::Ok, S::Error> {
    location.map(Location::to_string).serialize(serializer)
}

impl Topic for Fault {
    const NAME: &'static str = "Kernel.Fault";
}

impl Fault {
    /// One fault of `by`.
    pub fn new(kind: FaultKind, by: Option<&Caller>, topic: &str, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
        let service = by.and_then(Caller::service);
        let location = by.map(Caller::location);
        Self {
            kind,
            service,
            topic: name::shortened(topic).to_owned(),
            location,
            message,
            count: 1,
            player: None,
            payload: None,
            chain: Vec::new(),
            tick: 0,
            unix_millis: 0,
        }
    }
}

/// Says what went wrong, and where. With `{:#}` it also says for whom, when and after what, as the log does.
impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.service.unwrap_or("the kernel"))?;
        if !self.topic.is_empty() {
            write!(f, " on `{}`", self.topic.escape_debug())?;
        }
        if let Some(location) = self.location {
            write!(f, " at {location}")?;
        }
        write!(f, ": {}", self.message)?;
        if self.count > 1 {
            write!(f, " ({} times)", self.count)?;
        }
        if f.alternate() { self.write_context(f) } else { Ok(()) }
    }
}

impl Fault {
    fn write_context(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(player) = &self.player {
            write!(f, "; player {player:?}")?;
        }
        // A bus with no kernel has no time.
        if self.unix_millis > 0 {
            let seconds = self.unix_millis / 1000 % 86_400;
            write!(
                f,
                "; tick {}, at {:02}:{:02}:{:02} UTC",
                self.tick,
                seconds / 3600,
                seconds / 60 % 60,
                seconds % 60
            )?;
        }
        if self.chain.len() > 1 {
            write!(f, "; after {}", self.chain.join(" → "))?;
        }
        if let Some(payload) = &self.payload {
            write!(f, "; payload {payload}")?;
        }
        Ok(())
    }
}

/// Only things fixed at compile time, so the table of sites cannot grow with play.
type SiteKey = (FaultKind, Option<&'static str>, Option<&'static Location<'static>>);

#[derive(Default)]
struct Site {
    total: u64,
    reported: Vec<(String, String)>,
    /// The latest repeat, with the count of those not reported yet.
    held_back: Option<Fault>,
}

#[derive(Default)]
pub(crate) struct Faults {
    pub(crate) total: u64,
    pub(crate) unpublished: VecDeque<Fault>,
    /// Set while fault listeners run, since publishing their faults would never end.
    pub(crate) publishing: bool,
    pub(crate) quiet: bool,
    sites: BTreeMap<SiteKey, Site>,
}

impl Drop for Faults {
    fn drop(&mut self) {
        // The process may end next, with these faults still in the log's queue.
        if self.total > 0 && !self.quiet {
            log::flush();
        }
    }
}

fn log_fault(fault: Fault) {
    let line = log::one_line(format_args!("fault: {fault:#}"));
    log::write(line, move |_| {
        let Fault { kind, service, topic, location, message, count, player, payload, chain, tick, .. } = &fault;
        let chain = chain.join(" → ");
        let location = location.map(tracing::field::display);
        // As a string field the cause is escaped, so a player's text in it cannot forge a log line.
        tracing::error!(?kind, service, topic, location, count, cause = message, player, tick, chain, payload, "fault");
    });
}

impl<H: 'static> Hub<H> {
    /// Logs and counts a fault, and publishes it at the end of the turn.
    #[cold]
    pub fn raise(&mut self, fault: Fault) {
        self.raise_in(Frame::ROOT, fault);
    }

    /// Raises a fault of the handler that is running in `frame`.
    #[cold]
    pub(crate) fn raise_in(&mut self, frame: &Frame<'_>, mut fault: Fault) {
        self.add_context(&mut fault, frame);
        self.show_rare(|| Sight::Fault(&fault));
        self.faults.total += 1;
        let site = self.faults.sites.entry((fault.kind, fault.service, fault.location)).or_default();
        site.total += 1;
        let known = site.reported.iter().any(|(topic, message)| *topic == fault.topic && *message == fault.message);
        if !known && site.reported.len() < MESSAGES_PER_SITE {
            site.reported.push((fault.topic.clone(), fault.message.clone()));
            self.report(fault);
            return;
        }
        if let Some(earlier) = site.held_back.take() {
            fault.count += earlier.count;
        }
        let is_power_of_ten = site.total == 10_u64.pow(site.total.ilog10());
        if is_power_of_ten {
            self.report(fault);
        } else {
            site.held_back = Some(fault);
        }
    }

    /// Reports the repeats that were held back.
    pub fn summarise_faults(&mut self) {
        let mut repeats = Vec::new();
        for site in self.faults.sites.values_mut() {
            repeats.extend(site.held_back.take());
        }
        for fault in repeats {
            self.report(fault);
        }
    }

    /// How many faults there have been, repeats included.
    pub fn fault_count(&self) -> u64 {
        self.faults.total
    }

    /// Keeps faults out of the log, for a scratch bus whose faults are checked some other way.
    pub fn stop_logging_faults(&mut self) {
        self.faults.quiet = true;
    }

    /// Drops a value. A panic in its `Drop` is a fault.
    #[inline]
    pub fn discard<V>(&mut self, value: V, by: Option<&Caller>, topic: &str) {
        if let Err(panic) = catch(|| drop(value)) {
            self.raise(Fault::new(FaultKind::Panic, by, topic, format!("a `Drop` {panic}")));
        }
    }

    fn report(&mut self, fault: Fault) {
        if !self.faults.quiet {
            log_fault(fault.clone());
        }
        if !self.faults.publishing && !self.destroyed {
            self.faults.unpublished.push_back(fault);
            self.unsettled = true;
        }
    }
}
