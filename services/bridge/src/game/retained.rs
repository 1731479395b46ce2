//! What is kept for late joiners.

use std::collections::BTreeMap;

use foldhash::HashMap;
use playkernel::{ServiceResult, ensure};

use super::frame_builder::FrameBuilder;
use super::marks::Keep;
use super::outbox::{Encoded, Peer};
use crate::encoding::Format;
use crate::endpoint::Frame;

/// Less than this is copied into a joiner's own frame. More goes in frames of about this size, which joiners share.
const FRAME_BYTES: usize = 32 << 10;

/// The retained facts of one scope, or of the server outside scopes. A scope's live in its data, and end with it.
#[derive(Default)]
pub(super) struct Retained {
    /// By the version that each made, so oldest first.
    facts: BTreeMap<u64, Encoded>,
    /// Where in `facts` each topic and key is.
    versions: HashMap<(String, String), u64>,
    bytes: usize,
    /// Goes up with each change.
    version: u64,
    /// All of `facts`, in each format that a joiner has needed since the last change.
    frames: [Option<Vec<Frame>>; 2],
}

impl Retained {
    pub(super) fn send_all(&mut self, peer: &mut Peer) {
        if self.bytes < FRAME_BYTES {
            for fact in self.facts.values() {
                fact.send_to(peer);
            }
            return;
        }
        let format = peer.format;
        for frame in self.frames[format as usize].get_or_insert_with(|| frames_of(&self.facts, format)) {
            peer.send_frame(frame.clone());
        }
    }

    /// Keeps or forgets a fact. It fails if more than `limit` bytes would be kept.
    pub(super) fn apply(&mut self, topic: &str, keep: Keep, fact: &Encoded, limit: usize) -> ServiceResult {
        self.version += 1;
        self.frames = Default::default();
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

fn frames_of(facts: &BTreeMap<u64, Encoded>, format: Format) -> Vec<Frame> {
    let mut frames = Vec::new();
    let mut builder = FrameBuilder::new(format);
    for fact in facts.values() {
        if builder.len() >= FRAME_BYTES {
            frames.extend(builder.finish());
        }
        builder.push(&fact.0[format as usize]);
    }
    frames.extend(builder.finish());
    for frame in &mut frames {
        frame.is_retained = true;
    }
    frames
}
