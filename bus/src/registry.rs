//! Every listener of a bus, whatever it listens to, and who owns it.

use std::any::Any;
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::hash::{BuildHasher, RandomState};
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

use slotmap::{DefaultKey, SlotMap};

use crate::wire::{GONE, METERED, MUTED, ONCE, RETIRED, WATCHED};
use crate::{Caller, Connection, Hub, Owner, Role, ScopeId, Terms, Wire};

type Detach<H> = Box<dyn FnOnce(&mut Hub<H>, &Wire)>;

/// What a listener listens to.
pub struct Subject {
    role: Role,
    pattern: Cow<'static, str>,
}

impl Subject {
    /// A topic, family, hook or other thing of the kind `role`, by the name that `wiring()` shows.
    pub fn new(role: Role, pattern: impl Into<Cow<'static, str>>) -> Self {
        Self { role, pattern: pattern.into() }
    }
}

struct Record<H> {
    wire: Rc<Wire>,
    /// Keeps the closure alive past its removal, so that it is dropped in one guarded place.
    body: Rc<dyn Any>,
    detach: Detach<H>,
}

pub(crate) struct Ownership {
    name: Option<&'static str>,
    retired: bool,
    /// Whose it is, if it is a session.
    pub(crate) player: Option<Arc<str>>,
}

pub(crate) struct Registry<H> {
    tag: u64,
    records: SlotMap<DefaultKey, Record<H>>,
    owners: SlotMap<DefaultKey, Ownership>,
    /// Pairs of an owner and one of its records. `None` is only the lower bound of a search.
    owned: BTreeSet<(DefaultKey, Option<DefaultKey>)>,
    /// Closures to drop once no dispatch holds them.
    pub(crate) removed: VecDeque<(Rc<Wire>, Rc<dyn Any>)>,
    /// Listeners of Signals that were dropped.
    pub(crate) orphans: Rc<RefCell<Vec<Connection>>>,
    /// The topics that retired listeners still hear.
    pub(crate) lasting: &'static [&'static str],
    pub(crate) last_age: u64,
}

impl<H> Default for Registry<H> {
    fn default() -> Self {
        Self {
            tag: RandomState::new().hash_one(0),
            records: SlotMap::new(),
            owners: SlotMap::new(),
            owned: BTreeSet::new(),
            removed: VecDeque::new(),
            orphans: Rc::default(),
            lasting: &[],
            last_age: 0,
        }
    }
}

impl<H> Registry<H> {
    pub(crate) fn wires(&self) -> impl Iterator<Item = &Rc<Wire>> {
        self.records.values().map(|record| &record.wire)
    }

    pub(crate) fn ownership_mut(&mut self, owner: Owner) -> Option<&mut Ownership> {
        self.owners.get_mut(owner.key).filter(|_| owner.tag == self.tag)
    }

    pub(crate) fn ownership(&self, owner: Owner) -> Option<&Ownership> {
        self.owners.get(owner.key).filter(|_| owner.tag == self.tag)
    }

    fn owned_by(&self, owner: Owner) -> impl Iterator<Item = &Rc<Wire>> {
        let pairs = self.owned.range((owner.key, None)..).take_while(move |(key, _)| *key == owner.key);
        pairs.filter_map(|&(_, record)| Some(&self.records[record?].wire))
    }
}

impl<H: 'static> Hub<H> {
    /// Makes a key for listeners to belong to. Faults of a service's listeners carry its `name`.
    pub fn new_owner(&mut self, name: Option<&'static str>) -> Owner {
        Owner {
            key: self.registry.owners.insert(Ownership { name, retired: false, player: None }),
            tag: self.registry.tag,
        }
    }

    /// Makes this bus give out the same keys as the one that `key` is from. Call it before it has given any.
    pub fn give_keys_like(&mut self, key: Owner) {
        self.registry.tag = key.tag;
    }

    /// Whether `owner` is this bus's and has not ended.
    #[inline]
    pub fn is_live(&self, owner: Owner) -> bool {
        self.registry.ownership(owner).is_some()
    }

    /// Disconnects everything bound to `owner`, and makes the key stale.
    pub fn end_owner(&mut self, owner: Owner) {
        if self.is_live(owner) {
            let connections: Vec<_> = self.registry.owned_by(owner).map(|wire| wire.connection).collect();
            for connection in connections {
                self.disconnect(connection);
            }
            self.routes.forget_scope(ScopeId::new(owner));
            self.registry.owners.remove(owner.key);
        }
    }

    /// Stops calling the listeners of `owner`, except for the topics in `lasting`.
    ///
    /// They stay wired, so that a hook whose guard is retired refuses rather than forgets the guard.
    pub fn retire_owner(&mut self, owner: Owner, lasting: &'static [&'static str]) {
        if self.is_live(owner) {
            self.registry.lasting = lasting;
            self.registry.owners[owner.key].retired = true;
            for wire in self.registry.owned_by(owner) {
                wire.caller.mark(RETIRED, true);
            }
        }
    }

    /// Records a new listener, for a layer that keeps its own [`Roster`](crate::Roster).
    ///
    /// `attach` adds it there and `detach` removes it. If an owner has already ended, neither runs.
    #[track_caller]
    pub fn register(
        &mut self,
        terms: Terms,
        subject: Subject,
        body: Rc<dyn Any>,
        attach: impl FnOnce(&mut Self, Rc<Wire>),
        detach: impl FnOnce(&mut Self, &Wire) + 'static,
    ) -> Connection {
        let wire = self.record(terms, subject, body, Box::new(detach), Location::caller());
        let connection = wire.connection;
        if !wire.caller.has(GONE) {
            attach(self, wire);
        }
        connection
    }

    fn record(
        &mut self,
        terms: Terms,
        subject: Subject,
        body: Rc<dyn Any>,
        detach: Detach<H>,
        location: &'static Location<'static>,
    ) -> Rc<Wire> {
        self.sweep_orphans();
        self.unsettled = true;
        let too_late = self.destroyed || !terms.owners().all(|owner| self.is_live(owner));
        let registry = &mut self.registry;
        registry.last_age += 1;
        let service = terms.service.and_then(|owner| registry.ownership(owner));
        let name = service.and_then(|service| service.name);
        let caller = Caller { service: name, location, age: registry.last_age, flags: Cell::new(0) };
        caller.mark(GONE, too_late);
        caller.mark(ONCE, terms.once);
        caller.mark(MUTED, self.backlog.runaway.copies_itself_at(location));
        caller.mark(RETIRED, service.is_some_and(|service| service.retired));
        caller.mark(WATCHED, self.is_watched);
        caller.mark(METERED, self.meter.is_some());

        let Subject { role, pattern } = subject;
        let mut wire = Wire { caller, role, pattern, terms, connection: Connection::default() };
        if too_late {
            let wire = Rc::new(wire);
            registry.removed.push_back((wire.clone(), body));
            return wire;
        }
        let key = registry.records.insert_with_key(|key| {
            wire.connection = Connection { key, tag: registry.tag };
            Record { wire: Rc::new(wire), body, detach }
        });
        registry.owned.extend(terms.owners().map(|owner| (owner.key, Some(key))));
        registry.records[key].wire.clone()
    }

    /// Removes a listener or guard, from this moment. Returns false if it was already gone.
    pub fn disconnect(&mut self, connection: Connection) -> bool {
        if connection.tag != self.registry.tag {
            return false;
        }
        let Some(Record { wire, body, detach }) = self.registry.records.remove(connection.key) else { return false };
        wire.caller.mark(GONE, true);
        for owner in wire.terms.owners() {
            self.registry.owned.remove(&(owner.key, Some(connection.key)));
        }
        detach(self, &wire);
        self.registry.removed.push_back((wire, body));
        self.unsettled = true;
        true
    }

    /// The listener or guard behind `connection`, if it is still connected.
    pub fn wire(&self, connection: Connection) -> Option<Rc<Wire>> {
        let record = self.registry.records.get(connection.key).filter(|_| connection.tag == self.registry.tag)?;
        Some(record.wire.clone())
    }

    /// Every listener and guard: by what it listens to, then in running order.
    pub fn wiring(&mut self) -> Vec<Rc<Wire>> {
        self.sweep_orphans();
        let mut wires: Vec<_> = self.registry.wires().cloned().collect();
        wires.sort_by(|a, b| (a.role, &a.pattern, a.rank()).cmp(&(b.role, &b.pattern, b.rank())));
        wires
    }

    /// Every listener and guard, in no order. This is quicker than [`wiring`](Self::wiring).
    pub fn wires(&self) -> impl Iterator<Item = &Rc<Wire>> {
        self.registry.wires()
    }

    /// Disconnects the listeners of Signals that have been dropped.
    pub fn sweep_orphans(&mut self) {
        for orphan in self.registry.orphans.take() {
            self.disconnect(orphan);
        }
    }
}
