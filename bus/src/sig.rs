//! Sig: a bus with one fixed payload, for names that come from content files.

use std::rc::Rc;

use crate::name_map::NameMap;
use crate::roster::Audience;
use crate::turn::Frame;
use crate::{Activity, Connection, Hub, Level, Outcome, Plan, Role, Roster, Sight, Subject, Terms, Turn};

/// How many fires may nest. Affixes that trigger each other are normal play, so the next is dropped with no fault.
pub(crate) const MAX_DEPTH: u16 = 8;

type SigCall<H> = Rc<dyn Fn(Turn<'_, H>, &SigContext<'_>)>;

/// What a Sig listener is given. Each field is 0 or "" unless set.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SigContext<'a> {
    /// The name that was fired.
    pub name: &'a str,
    /// An entity, usually the one acting.
    pub uid1: u64,
    /// A second entity.
    pub uid2: u64,
    /// An amount.
    pub num1: f64,
    /// A second amount.
    pub num2: f64,
    /// A tag.
    pub str1: &'a str,
}

impl<'a> SigContext<'a> {
    /// A context with only its name set.
    #[inline]
    pub fn new(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }
}

impl<'a> From<&'a str> for SigContext<'a> {
    #[inline]
    fn from(name: &'a str) -> Self {
        Self::new(name)
    }
}

/// The roster is boxed so that the table stays small, since a fire reads only the plan.
struct Heard<H> {
    plan: Option<Plan<SigCall<H>>>,
    roster: Box<Roster<SigCall<H>>>,
}

impl<H> Default for Heard<H> {
    fn default() -> Self {
        Self { plan: None, roster: Box::default() }
    }
}

impl<H> Heard<H> {
    fn roster_mut(&mut self) -> &mut Roster<SigCall<H>> {
        self.plan = None;
        &mut self.roster
    }
}

pub(crate) struct SigTable<H> {
    names: NameMap<Heard<H>>,
    dropped: u64,
}

impl<H> Default for SigTable<H> {
    fn default() -> Self {
        Self { names: NameMap::default(), dropped: 0 }
    }
}

impl<H> SigTable<H> {
    #[cold]
    fn make_plan(&mut self, name: &str) -> Plan<SigCall<H>> {
        let (_, heard) = self.names.get_or_default(name);
        let plan = heard.roster.plan();
        heard.plan = Some(plan.clone());
        plan
    }
}

impl<H: 'static> Hub<H> {
    #[cold]
    fn may_fire(&mut self, frame: &Frame<'_>, topic: &str) -> bool {
        if frame.depth.sig() >= MAX_DEPTH {
            self.sig.dropped += 1;
            return false;
        }
        self.sig_uses += 1;
        let activity = Activity::Fire;
        self.show(|| Sight::Began { activity, topic, payload: None, by: frame.caller, is_named: true, session: None });
        true
    }
}

/// The Sig of a bus, from [`Turn::sig`]. Its names are its own: any text will do, and Bus families do not hear them.
pub struct Sig<'a, H>(Turn<'a, H>);

impl<H: 'static> Turn<'_, H> {
    /// This bus's Sig.
    #[inline(always)]
    pub fn sig(&mut self) -> Sig<'_, H> {
        Sig(self.reborrow())
    }
}

impl<H: 'static> Sig<'_, H> {
    /// Listens to `name`.
    #[track_caller]
    pub fn on<R: Outcome>(
        &mut self,
        name: &str,
        listener: impl Fn(&mut Turn<'_, H>, &SigContext<'_>) -> R + 'static,
        terms: Terms,
    ) -> Connection {
        let call = Rc::new(move |turn: Turn<'_, H>, fired: &SigContext<'_>| turn.handle(|turn| listener(turn, fired)));
        self.0.hub().register(
            terms,
            Subject::new(Role::Sig, name.to_owned()),
            call.clone(),
            |hub, wire| hub.sig.names.get_or_default(name).1.roster_mut().add(wire, call),
            |hub, wire| {
                hub.sig.names.retain_one(wire.pattern(), |heard| {
                    heard.roster_mut().remove(wire);
                    !heard.roster.is_empty()
                });
            },
        )
    }

    /// Removes a listener. Returns false if it was already gone.
    pub fn off(&mut self, connection: Connection) -> bool {
        self.0.hub().disconnect(connection)
    }

    /// Runs the listeners of a name now. Eight fires may nest; the ninth is dropped and counted.
    #[inline(always)]
    pub fn fire<'c>(&mut self, context: impl Into<SigContext<'c>>) {
        let context = context.into();
        let hub = &mut self.0.bus.hub;
        let frame = self.0.frame;
        if frame.depth.sig() >= hub.slow_sig_depth && !hub.may_fire(frame, context.name) {
            return;
        }
        let Some(heard) = hub.sig.names.get(context.name) else { return };
        let plan = heard.plan.clone().unwrap_or_else(|| hub.sig.make_plan(context.name));
        self.0.call_each(Level::above(frame, frame.depth.deeper_sig(), &context), plan.iter(), &context);
    }

    /// Whether anybody listens to `name`.
    #[inline]
    pub fn has(&self, name: &str) -> bool {
        self.0.bus.hub.sig.names.get(name).is_some()
    }

    /// How many fires were dropped for depth since the last [`clear`](Self::clear).
    pub fn dropped(&self) -> u64 {
        self.0.bus.hub.sig.dropped
    }

    /// Removes every Sig listener and resets the count, for a new run.
    pub fn clear(&mut self) {
        let table = std::mem::take(&mut self.0.hub().sig);
        for listener in table.names.values().flat_map(|heard| heard.roster.members(Audience::All)) {
            self.off(listener.wire.connection);
        }
    }
}
