//! Who listens to what, and who has published it. It is copied on the kernel's thread, and arranged off it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel::{Role, Wire, name};
use serde::Serialize;

use crate::Inspector;
use crate::growth::Trend;
use crate::kind::Kind;
use crate::site::Site;
use crate::watch::{Missent, Stats};

/// How many rows of listeners are shown. Those from one line of code, for one name, are one row.
const MAX_ROWS: usize = 5000;

#[derive(Serialize)]
pub(crate) struct ServiceRow {
    #[serde(flatten)]
    pub(crate) site: Site,
    pub(crate) needs: Vec<&'static str>,
}

#[derive(Clone, Serialize)]
pub(crate) struct Listener {
    #[serde(flatten)]
    pub(crate) site: Site,
    pub(crate) pattern: String,
    priority: i32,
    count: usize,
    #[serde(skip)]
    pub(crate) role: Role,
    #[serde(skip)]
    pub(crate) has_run: bool,
}

#[derive(Serialize)]
pub(crate) struct Name {
    pub(crate) kind: Kind,
    pub(crate) name: String,
    /// How often it was published, asked or fired.
    pub(crate) count: u64,
    pub(crate) by: Vec<Site>,
    pub(crate) is_remote: bool,
    /// Whether a type has this name, so that the compiler checks its uses.
    #[serde(skip)]
    pub(crate) is_typed: bool,
    /// In running order.
    pub(crate) listeners: Vec<Listener>,
}

pub(crate) struct Snapshot {
    services: Vec<ServiceRow>,
    bridges: Vec<Site>,
    used: Vec<Name>,
    /// Oldest first.
    listeners: Vec<Listener>,
    pub(crate) growing: Vec<(Site, Trend)>,
    pub(crate) missent: Vec<Missent>,
    is_partial: bool,
}

#[derive(Serialize)]
pub(crate) struct Wiring {
    pub(crate) services: Vec<ServiceRow>,
    /// Each is handed the facts that are sent remotely.
    pub(crate) bridges: Vec<Site>,
    /// A family has a row of its own only while it has heard nothing.
    pub(crate) names: Vec<Name>,
    /// Whether there were too many names or listeners to keep.
    pub(crate) is_partial: bool,
}

/// The listeners from one line of code, for one name, at one priority.
struct Row {
    role: Role,
    oldest_age: u64,
    count: usize,
}

type Names = BTreeMap<(Kind, String), Name>;

impl Snapshot {
    pub(crate) fn take(cx: &mut Cx<Inspector>) -> Self {
        Inspector::look(cx);
        let watch = cx.watch().clone();
        let stats = &watch.borrow().stats;
        let mut snapshot = Self {
            services: Vec::new(),
            bridges: cx
                .wires()
                .filter(|wire| wire.role() == Role::Bridge)
                .map(|wire| Site::of(wire.caller()))
                .collect(),
            used: used_names(stats),
            listeners: Vec::new(),
            growing: cx.growth.growing(),
            missent: stats.missent.clone(),
            is_partial: stats.is_partial,
        };
        for service in cx.services() {
            let site = Site::new(Some(service.name), Some(service.location));
            snapshot.services.push(ServiceRow { site, needs: service.needs });
        }
        // One that was sent while nobody watched has no line of its own.
        for missent in snapshot.missent.iter_mut().filter(|missent| missent.by.location.is_none()) {
            let usage = stats.uses[Kind::Fact as usize].get(&missent.topic);
            missent.by = usage.and_then(|usage| usage.by.first().copied()).unwrap_or(missent.by);
        }
        snapshot.add_listeners(cx, stats);
        snapshot
    }

    fn add_listeners(&mut self, cx: &mut Cx<Inspector>, stats: &Stats) {
        let mut rows = HashMap::default();
        for wire in cx.wires().filter(|wire| is_shown(wire)) {
            let key = (Site::of(wire.caller()), wire.pattern(), wire.terms().priority.0);
            if rows.len() >= MAX_ROWS && !rows.contains_key(&key) {
                self.is_partial = true;
                continue;
            }
            let row = rows.entry(key).or_insert(Row { role: wire.role(), oldest_age: u64::MAX, count: 0 });
            row.oldest_age = row.oldest_age.min(wire.age());
            row.count += 1;
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|(_, row)| row.oldest_age);
        for ((site, pattern, priority), row) in rows {
            self.listeners.push(Listener {
                site,
                pattern: pattern.to_owned(),
                priority,
                count: row.count,
                role: row.role,
                has_run: stats.has_run(site),
            });
        }
    }

    /// Puts each listener under the names that it hears.
    pub(crate) fn arrange(self) -> Wiring {
        let mut names: Names = self.used.into_iter().map(|name| ((name.kind, name.name.clone()), name)).collect();
        let mut families = Vec::new();
        for listener in self.listeners {
            match listener.role {
                Role::Family => families.push(listener),
                Role::Guard => add_under_pattern(&mut names, Kind::Hook, listener),
                Role::Sig => add_under_pattern(&mut names, Kind::Sig, listener),
                _ => add_under_pattern(&mut names, Kind::Fact, listener),
            }
        }
        // A type that has never been used or heard is no member of a family.
        names.retain(|_, name| name.count > 0 || !name.listeners.is_empty());
        // These get their rows last, so that no family is taken for a member of another.
        let mut without_members = Vec::new();
        for listener in families {
            if !add_under_members(&mut names, &listener) {
                without_members.push(listener);
            }
        }
        for listener in without_members {
            add_under_pattern(&mut names, Kind::Fact, listener);
        }

        let mut names: Vec<_> = names.into_values().collect();
        for name in &mut names {
            name.listeners.sort_by_key(|listener| (listener.role == Role::Family, Reverse(listener.priority)));
        }
        Wiring { services: self.services, bridges: self.bridges, names, is_partial: self.is_partial }
    }
}

fn is_shown(wire: &Wire) -> bool {
    let hears_a_name = matches!(wire.role(), Role::Listener | Role::Family | Role::Guard | Role::Sig);
    hears_a_name && wire.caller().service() != Some(Inspector::name())
}

fn used_names(stats: &Stats) -> Vec<Name> {
    let mut names = Vec::new();
    for kind in [Kind::Fact, Kind::Hook, Kind::Sig] {
        for (name, usage) in &stats.uses[kind as usize] {
            names.push(Name {
                count: usage.count,
                by: usage.by.clone(),
                is_remote: usage.is_remote,
                is_typed: usage.is_typed,
                ..Name::unused(kind, name)
            });
        }
    }
    names
}

fn add_under_pattern(names: &mut Names, kind: Kind, listener: Listener) {
    let key = (kind, listener.pattern.clone());
    let name = names.entry(key).or_insert_with(|| Name::unused(kind, &listener.pattern));
    name.listeners.push(listener);
}

/// Adds a family's listener under each name in the family. Returns false if there is none.
fn add_under_members(names: &mut Names, listener: &Listener) -> bool {
    let stem = name::stem(&listener.pattern).unwrap_or_default();
    let mut has_members = false;
    for (_, name) in names.range_mut((Kind::Fact, stem.to_owned())..) {
        if name.kind != Kind::Fact || !name.name.starts_with(stem) {
            break;
        }
        name.listeners.push(listener.clone());
        has_members = true;
    }
    has_members
}

impl Name {
    fn unused(kind: Kind, name: &str) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            count: 0,
            by: Vec::new(),
            is_remote: false,
            is_typed: false,
            listeners: Vec::new(),
        }
    }
}
