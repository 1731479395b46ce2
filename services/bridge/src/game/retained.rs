//! What is kept for late joiners.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use playkernel::{ServiceResult, SessionId, Sessions, ensure};

use super::marks::Keep;
use super::outbox::Encoded;

/// The retained facts of one scope, or of the server outside scopes.
#[derive(Default)]
pub(super) struct Retained {
    /// By the version that each made, so oldest first.
    facts: BTreeMap<u64, Encoded>,
    /// Where in `facts` each topic and key is.
    versions: HashMap<(String, String), u64>,
    bytes: usize,
    /// Goes up with each change.
    version: u64,
    /// The version that each member has been brought to. One who left and came back is behind, and gets all again.
    members: HashMap<SessionId, u64>,
}

impl Retained {
    pub(super) fn send_all(&self, sessions: &mut Sessions, session: SessionId) {
        for fact in self.facts.values() {
            fact.send_to(sessions, session);
        }
    }

    /// Sends everything to each member that is behind. With `before_change`, they are about to be sent one change more.
    pub(super) fn catch_up(&mut self, sessions: &mut Sessions, members: &BTreeSet<SessionId>, before_change: bool) {
        let target = self.version + u64::from(before_change);
        for &session in members {
            if self.members.insert(session, target) != Some(self.version) {
                self.send_all(sessions, session);
            }
        }
    }

    pub(super) fn forget_all_but(&mut self, members: &BTreeSet<SessionId>) {
        if self.members.len() > members.len() {
            self.members.retain(|session, _| members.contains(session));
        }
    }

    /// A late joiner is sent all of it at once, so past `limit` bytes nobody could join.
    pub(super) fn apply(&mut self, topic: &str, keep: Keep, fact: &Encoded, limit: usize) -> ServiceResult {
        self.version += 1;
        let is_kept = matches!(keep, Keep::Latest(_));
        let (Keep::Latest(key) | Keep::Forget(key)) = keep;
        let key = (topic.to_owned(), key);
        if let Some(version) = self.versions.remove(&key)
            && let Some(old) = self.facts.remove(&version)
        {
            self.bytes -= old.len();
        }
        if is_kept {
            let mend = "use `Keep::Forget`, or raise `max_backlog_bytes`";
            ensure!(self.bytes + fact.len() <= limit, "{limit} bytes may be retained, so this fact is not; {mend}");
            self.bytes += fact.len();
            self.versions.insert(key, self.version);
            self.facts.insert(self.version, fact.clone());
        }
        Ok(())
    }
}
