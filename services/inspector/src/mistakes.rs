//! What in the wiring is likely not meant.

use playkernel::name;
use serde::Serialize;

use crate::growth::Trend;
use crate::site::Site;
use crate::watch::Kind;
use crate::wiring::{Name, Snapshot, Wiring};

/// A game need not hear these, nor make them happen.
const FRAMEWORK: [&str; 4] = ["Kernel.", "Net.", "Data.", "Cluster."];
/// Of each kind.
const MAX_LISTED: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Flaw {
    NeverHeard,
    NeverPublished,
    OnlyGrows,
}

#[derive(Serialize)]
pub(crate) struct Mistake {
    flaw: Flaw,
    kind: Kind,
    name: String,
    /// A name so like it that one of the two may be mistyped.
    nearest: Option<String>,
    sites: Vec<Site>,
    count: u64,
}

/// A listener to everything, such as a log, is no sign that a name is right.
fn is_heard(name: &Name) -> bool {
    name.listeners.iter().any(|listener| listener.pattern != "*")
}

fn nearest<'a>(name: &Name, others: impl Iterator<Item = &'a Name>) -> Option<String> {
    let (lower, is_family) = (name.name.to_lowercase(), name.name.ends_with('*'));
    let most = (lower.len() / 5).clamp(1, 2);
    let others = others.filter(|other| other.kind == name.kind && other.name != name.name);
    let candidates = others.flat_map(|other| match is_family {
        true => name::families(&other.name).skip(1).map(|stem| format!("{stem}*")).collect(),
        false => vec![other.name.clone()],
    });
    // `Player.12` and `Player.13` are two things, and not one mistyped.
    let letters = |text: &str| text.replace(|it: char| it.is_ascii_digit(), "");
    let own_letters = letters(&name.name);
    let near = candidates.filter(|other| other.len().abs_diff(lower.len()) <= most && letters(other) != own_letters);
    let distances = near.map(|other| (strsim::osa_distance(&lower, &other.to_lowercase()), other));
    distances.filter(|(distance, _)| *distance <= most).min().map(|(_, other)| other)
}

/// The wiring with its mistakes, so that a page that shows both costs the kernel one copy.
#[derive(Serialize)]
pub(crate) struct Reviewed {
    #[serde(flatten)]
    wiring: Wiring,
    pub(crate) mistakes: Vec<Mistake>,
}

impl Reviewed {
    pub(crate) fn of(mut snapshot: Snapshot) -> Self {
        let growing = std::mem::take(&mut snapshot.growing);
        let wiring = snapshot.arrange();
        Self { mistakes: find(&wiring, growing), wiring }
    }
}

/// Those with a near name come first.
fn find(wiring: &Wiring, growing: Vec<(Site, Trend)>) -> Vec<Mistake> {
    let names = || wiring.names.iter();
    let mistake = |flaw, it: &Name, nearest: Option<_>, sites, is_usual: bool| {
        let is_usual = is_usual || FRAMEWORK.iter().any(|family| it.name.starts_with(family));
        (nearest.is_some() || !is_usual).then(|| Mistake {
            flaw,
            kind: it.kind,
            name: it.name.clone(),
            nearest,
            sites,
            count: it.count,
        })
    };
    let unheard = names().filter(|it| it.count > 0 && !is_heard(it)).filter_map(|it| {
        let nearest = nearest(it, names().filter(|other| other.count == 0));
        // A hook needs no guard, Sig names are offered to content, and a bridge may be a fact's only audience.
        mistake(Flaw::NeverHeard, it, nearest, it.by.clone(), it.kind != Kind::Fact || it.is_remote)
    });
    let was_left_out = |it: &Name| wiring.is_partial && it.listeners.iter().any(|listener| listener.has_run);
    let unpublished = names().filter(|it| it.count == 0 && !was_left_out(it)).filter_map(|it| {
        let sites = it.listeners.iter().filter(|listener| listener.pattern == it.name).map(|it| it.site).collect();
        mistake(Flaw::NeverPublished, it, nearest(it, names()), sites, it.name == "*")
    });
    let growing = growing.into_iter().map(|(site, Trend { pattern, count, .. })| Mistake {
        flaw: Flaw::OnlyGrows,
        kind: Kind::Fact,
        name: pattern,
        nearest: None,
        sites: vec![site],
        count: count as u64,
    });
    [growing.collect(), unpublished.collect(), unheard.collect()]
        .into_iter()
        .flat_map(|mut found: Vec<_>| {
            found.sort_by_key(|mistake| mistake.nearest.is_none());
            found.into_iter().take(MAX_LISTED)
        })
        .collect()
}
