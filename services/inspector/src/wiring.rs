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
use crate::site::Site;
use crate::watch::Kind;

/// How many rows of listeners are shown. Those from one line of code, for one name, are one row.
const MAX_ROWS: usize = 5000;

#[derive(Serialize)]
pub(crate) struct Part {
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
    /// In running order.
    pub(crate) listeners: Vec<Listener>,
}

pub(crate) struct Snapshot {
    services: Vec<Part>,
    used: Vec<Name>,
    /// Oldest first.
    listeners: Vec<Listener>,
    pub(crate) growing: Vec<(Site, Trend)>,
    is_partial: bool,
}

#[derive(Serialize)]
pub(crate) struct Wiring {
    pub(crate) services: Vec<Part>,
    /// A family has a row of its own only while it has heard nothing.
    pub(crate) names: Vec<Name>,
    /// Whether there were too many names or listeners to keep.
    pub(crate) is_partial: bool,
}

impl Snapshot {
    pub(crate) fn take(cx: &mut Cx<Inspector>) -> Self {
        let part =
            |it: playkernel::ServiceInfo| Part { site: Site::new(Some(it.name), Some(it.location)), needs: it.needs };
        let (services, watch) = (cx.services().into_iter().map(part).collect(), cx.watch().clone());
        let growing = cx.growth.growing();
        let (tally, mut rows, mut is_partial) = (&watch.borrow().tally, HashMap::default(), false);
        let is_shown = |wire: &Wire| {
            matches!(wire.role(), Role::Listener | Role::Family | Role::Guard | Role::Sig)
                && wire.caller().service() != Some(Inspector::name())
        };
        for wire in cx.wires().filter(|wire| is_shown(wire)) {
            let key = (Site::of(wire.caller()), wire.pattern(), wire.terms().priority.0);
            if rows.len() < MAX_ROWS || rows.contains_key(&key) {
                let (age, _, count) = rows.entry(key).or_insert((u64::MAX, wire.role(), 0));
                (*age, *count) = (wire.age().min(*age), *count + 1);
            } else {
                is_partial = true;
            }
        }
        let mut rows: Vec<_> = rows.into_iter().collect();
        rows.sort_by_key(|(_, (age, ..))| *age);
        let listeners = rows.into_iter().map(|((site, pattern, priority), (_, role, count))| Listener {
            site,
            pattern: pattern.to_owned(),
            priority,
            count,
            role,
            has_run: tally.has_run(site),
        });
        let used = [Kind::Fact, Kind::Hook, Kind::Sig].into_iter().flat_map(|kind| {
            tally.uses[kind as usize].iter().map(move |(name, it)| Name {
                count: it.count,
                by: it.by.clone(),
                is_remote: it.is_remote,
                ..Name::unused(kind, name)
            })
        });
        Self {
            services,
            used: used.collect(),
            listeners: listeners.collect(),
            growing,
            is_partial: is_partial || tally.is_partial,
        }
    }

    pub(crate) fn arrange(self) -> Wiring {
        let mut names: BTreeMap<_, _> = self.used.into_iter().map(|it| ((it.kind, it.name.clone()), it)).collect();
        let (families, exact): (Vec<_>, Vec<_>) = self.listeners.into_iter().partition(|it| it.role == Role::Family);
        let add = |names: &mut BTreeMap<_, Name>, kind, listener: Listener| {
            let name = &listener.pattern;
            names.entry((kind, name.clone())).or_insert_with(|| Name::unused(kind, name)).listeners.push(listener);
        };
        for listener in exact {
            let kind = match listener.role {
                Role::Guard => Kind::Hook,
                Role::Sig => Kind::Sig,
                _ => Kind::Fact,
            };
            add(&mut names, kind, listener);
        }
        let mut idle = Vec::new();
        for listener in families {
            let stem = name::stem(&listener.pattern).unwrap_or_default().to_owned();
            let from_stem = names.range_mut((Kind::Fact, stem.clone())..).map(|(_, name)| name);
            let members = from_stem.take_while(|it| it.kind == Kind::Fact && it.name.starts_with(&stem));
            if members.map(|member| member.listeners.push(listener.clone())).count() == 0 {
                idle.push(listener);
            }
        }
        idle.into_iter().for_each(|listener| add(&mut names, Kind::Fact, listener));
        let mut names: Vec<_> = names.into_values().collect();
        names
            .iter_mut()
            .for_each(|name| name.listeners.sort_by_key(|it| (it.role == Role::Family, Reverse(it.priority))));
        Wiring { services: self.services, names, is_partial: self.is_partial }
    }
}

impl Name {
    fn unused(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.to_owned(), count: 0, by: Vec::new(), is_remote: false, listeners: Vec::new() }
    }
}
