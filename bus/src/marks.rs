//! The names that net bridges have marked for sending, and the mistakes that those marks show up.
//!
//! Dispatch never looks here. A marked name keeps off the fast path until its first mistake has been reported.

use std::fmt;

use foldhash::HashSet;

use crate::name_map::same;
use crate::{Caller, Hub, NameError, Owner, Sight, log, name};

/// Names made at run time are reported only while there are fewer reports than this, since they have no end.
const MAX_REPORTS: usize = 256;

/// How a fact was sent, against what the net bridges have marked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[non_exhaustive]
pub enum Mismatch {
    /// A marked fact was sent to this server's listeners only.
    MarkedButLocal,
    /// A marked milestone was reached for this server's listeners only.
    MarkedMilestone,
    /// A fact was sent remotely, but no bridge has marked it.
    Unmarked,
}

/// Says what went wrong, and the mend.
impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::MarkedButLocal => {
                "a bridge has marked it, but it was sent locally, so it never left this server; \
                 use `post_remote`, `publish_remote`, `publish_remote_named` or `post_remote_after`"
            }
            Self::MarkedMilestone => {
                "a bridge has marked it, but it was reached locally, so it never left this server; use `reach_remote`"
            }
            Self::Unmarked => {
                "it was sent remotely, but no bridge has marked it, so it never left this server; \
                 mark it, with `forward` for players or `share` for servers, or send it locally"
            }
        })
    }
}

/// Whether a fact goes on to the net bridges once this server's listeners have heard it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Local,
    Remote,
}

/// Where a fact's name comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Naming {
    Typed,
    AtRunTime,
}

#[derive(Default)]
pub(crate) struct Marks {
    /// Names, and the stems of families.
    stems: HashSet<String>,
    /// The last name that was found among those. Facts come in runs, and a mark is never taken back.
    last_marked: String,
    /// The services whose bridges send only what they have marked.
    services: Vec<Option<Owner>>,
    /// The names, or for names made at run time the stems, that were reported as sent locally.
    reported_local: HashSet<String>,
    reported_unmarked: HashSet<String>,
}

impl Marks {
    /// Whether a local publish under `name` would be a mistake that has not been reported yet.
    pub(crate) fn is_watched(&self, name: &str, naming: Naming) -> bool {
        self.report_key(name, naming).is_some_and(|key| !self.reported_local.contains(key))
    }

    fn report_key<'a>(&self, name: &'a str, naming: Naming) -> Option<&'a str> {
        // `*` says that whatever is sent remotely may leave, and nothing of the rest.
        let stem = self.narrowest(name).filter(|stem| !stem.is_empty())?;
        Some(if naming == Naming::Typed { name } else { stem })
    }

    #[inline]
    fn narrowest<'a>(&self, name: &'a str) -> Option<&'a str> {
        if self.stems.is_empty() {
            return None;
        }
        if self.stems.contains(name) {
            return Some(name);
        }
        name::families(name).rev().find(|stem| self.stems.contains(*stem))
    }
}

impl<H: 'static> Hub<H> {
    /// Declares that the bridges of `service` send only marked facts, and marks these names and families.
    ///
    /// # Errors
    ///
    /// A pattern is not a name, a family such as `Combat.*`, or `*`. Nothing is marked then.
    pub fn mark_remote(
        &mut self,
        service: Option<Owner>,
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<(), NameError> {
        let mut stems = Vec::new();
        for pattern in patterns {
            stems.push(name::stem(pattern.as_ref())?.to_owned());
        }
        self.marks.stems.extend(stems);
        if !self.marks.services.contains(&service) {
            self.marks.services.push(service);
        }
        self.routes.forget_all();
        Ok(())
    }

    /// Reports a local publish of a marked fact, unless one has been reported.
    pub(crate) fn check_local(&mut self, name: &str, naming: Naming, mismatch: Mismatch, by: Option<&Caller>) {
        let Some(key) = self.marks.report_key(name, naming) else { return };
        if self.marks.reported_local.contains(key) {
            return;
        }
        self.marks.reported_local.insert(key.to_owned());
        self.routes.forget_all();
        self.report_mismatch(name, mismatch, by);
    }

    /// Reports a remote publish that no bridge will send, unless one has been reported.
    #[inline]
    pub(crate) fn check_remote(&mut self, name: &str, naming: Naming, by: Option<&Caller>) {
        if !self.marks.services.is_empty() && !same(&self.marks.last_marked, name) {
            self.look_up_mark(name, naming, by);
        }
    }

    #[inline(never)]
    fn look_up_mark(&mut self, name: &str, naming: Naming, by: Option<&Caller>) {
        if self.marks.narrowest(name).is_some() {
            name.clone_into(&mut self.marks.last_marked);
        } else {
            self.report_unmarked(name, naming, by);
        }
    }

    #[cold]
    fn report_unmarked(&mut self, name: &str, naming: Naming, by: Option<&Caller>) {
        let reported = &self.marks.reported_unmarked;
        if reported.contains(name) || (naming == Naming::AtRunTime && reported.len() >= MAX_REPORTS) {
            return;
        }
        // A bridge that declares no marks may send anything.
        let bridges = self.remote.bridges.plan();
        let all_use_marks = bridges.iter().all(|bridge| self.marks.services.contains(&bridge.wire.terms.service));
        if all_use_marks && !bridges.is_empty() {
            self.marks.reported_unmarked.insert(name.to_owned());
            self.report_mismatch(name, Mismatch::Unmarked, by);
        }
    }

    fn report_mismatch(&mut self, topic: &str, mismatch: Mismatch, by: Option<&Caller>) {
        self.show_rare(|| Sight::Mismatch { topic, mismatch, by });
        if self.faults.quiet {
            return;
        }
        match by {
            Some(by) => log::warn(format_args!("`{topic}`, sent at {}: {mismatch}", by.location())),
            None => log::warn(format_args!("`{topic}`: {mismatch}")),
        }
    }
}
