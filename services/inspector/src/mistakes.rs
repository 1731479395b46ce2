//! What in the wiring is likely not meant.

use playkernel::ext::Mismatch;
use playkernel::name;
use serde::Serialize;

use crate::growth::Trend;
use crate::kind::Kind;
use crate::site::Site;
use crate::watch::Missent;
use crate::wiring::{Name, Snapshot, Wiring};

/// A game need not hear these, nor make them happen.
const FRAMEWORK: [&str; 5] = ["Kernel.", "Net.", "Data.", "Cluster.", "Matchmaking."];
/// Of each kind.
const MAX_LISTED: usize = 100;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Flaw {
    NeverHeard,
    NeverPublished,
    OnlyGrows,
    /// A net bridge has marked it, and it was sent locally.
    NotRemote,
    /// It was sent remotely, and no net bridge has marked it.
    NotMarked,
}

#[derive(Serialize)]
pub(crate) struct Mistake {
    flaw: Flaw,
    kind: Kind,
    name: String,
    /// A name so like it that one of the two may be mistyped.
    nearest: Option<String>,
    /// The kernel's own words, with the mend, for a mistake that it reported.
    advice: Option<String>,
    sites: Vec<Site>,
    count: u64,
}

impl Mistake {
    fn new(flaw: Flaw, name: &Name, nearest: Option<String>, sites: Vec<Site>) -> Self {
        Self { flaw, kind: name.kind, name: name.name.clone(), nearest, advice: None, sites, count: name.count }
    }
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
        let missent = std::mem::take(&mut snapshot.missent);
        let wiring = snapshot.arrange();
        let mut mistakes = Vec::new();
        for mut found in [against_marks(missent), only_growing(growing), never_published(&wiring), never_heard(&wiring)]
        {
            // Those with a near name come first.
            found.sort_by_key(|mistake| mistake.nearest.is_none());
            found.truncate(MAX_LISTED);
            mistakes.append(&mut found);
        }
        Self { wiring, mistakes }
    }
}

fn against_marks(missent: Vec<Missent>) -> Vec<Mistake> {
    let mut found = Vec::new();
    for Missent { topic, mismatch, by } in missent {
        let flaw = if mismatch == Mismatch::Unmarked { Flaw::NotMarked } else { Flaw::NotRemote };
        found.push(Mistake {
            flaw,
            kind: Kind::Fact,
            name: topic,
            nearest: None,
            advice: Some(mismatch.to_string()),
            sites: vec![by],
            count: 1,
        });
    }
    found
}

fn only_growing(growing: Vec<(Site, Trend)>) -> Vec<Mistake> {
    let mut found = Vec::new();
    for (site, trend) in growing {
        found.push(Mistake {
            flaw: Flaw::OnlyGrows,
            kind: Kind::Fact,
            name: trend.pattern,
            nearest: None,
            advice: None,
            sites: vec![site],
            count: trend.count as u64,
        });
    }
    found
}

fn never_published(wiring: &Wiring) -> Vec<Mistake> {
    let mut found = Vec::new();
    for name in &wiring.names {
        let was_left_out = wiring.is_partial && name.listeners.iter().any(|listener| listener.has_run);
        if name.count > 0 || was_left_out {
            continue;
        }
        let nearest = nearest(name, wiring.names.iter());
        let is_usual = name.name == "*" || is_frameworks(name);
        if nearest.is_some() || !is_usual {
            let own_listeners = name.listeners.iter().filter(|listener| listener.pattern == name.name);
            let sites = own_listeners.map(|listener| listener.site).collect();
            found.push(Mistake::new(Flaw::NeverPublished, name, nearest, sites));
        }
    }
    found
}

fn never_heard(wiring: &Wiring) -> Vec<Mistake> {
    let mut found = Vec::new();
    for name in &wiring.names {
        // A listener to everything, such as a log, is no sign that a name is right.
        let is_heard = name.listeners.iter().any(|listener| listener.pattern != "*");
        if name.count == 0 || is_heard {
            continue;
        }
        let nearest = nearest(name, wiring.names.iter().filter(|other| other.count == 0));
        // A hook needs no guard, Sig names are offered to content, and a bridge may be a fact's only audience.
        let is_usual = name.kind != Kind::Fact || name.is_remote || is_frameworks(name);
        if nearest.is_some() || !is_usual {
            found.push(Mistake::new(Flaw::NeverHeard, name, nearest, name.by.clone()));
        }
    }
    found
}

fn is_frameworks(name: &Name) -> bool {
    let is_of_a_room = name.is_typed && name.name.starts_with("Room.");
    is_of_a_room || FRAMEWORK.iter().any(|family| name.name.starts_with(family))
}

/// The name among `others` that is most like `name`, if it is within a typing slip or two.
fn nearest<'a>(name: &Name, others: impl Iterator<Item = &'a Name>) -> Option<String> {
    let lowercase = name.name.to_lowercase();
    let max_distance = (lowercase.len() / 5).clamp(1, 2);
    let letters = without_digits(&name.name);
    let mut near = Vec::new();
    // The names of two types may be alike, but a slip in using one would not compile.
    let may_be_meant =
        |other: &&Name| other.kind == name.kind && other.name != name.name && !(name.is_typed && other.is_typed);
    for other in others.filter(may_be_meant) {
        for candidate in comparable_forms(name, other) {
            // `Player.12` and `Player.13` are two things, and not one mistyped.
            if candidate.len().abs_diff(lowercase.len()) > max_distance || without_digits(&candidate) == letters {
                continue;
            }
            let distance = strsim::osa_distance(&lowercase, &candidate.to_lowercase());
            if distance <= max_distance {
                near.push((distance, candidate));
            }
        }
    }
    let (_, nearest) = near.into_iter().min()?;
    Some(nearest)
}

/// A family is compared with the families of `other`, and a name with its name.
fn comparable_forms(name: &Name, other: &Name) -> Vec<String> {
    if name.name.ends_with('*') {
        name::families(&other.name).skip(1).map(|stem| format!("{stem}*")).collect()
    } else {
        vec![other.name.clone()]
    }
}

fn without_digits(text: &str) -> String {
    text.replace(|character: char| character.is_ascii_digit(), "")
}
