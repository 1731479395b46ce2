//! All that followed from one cause, as a tree of bounded size.

use std::fmt::{self, Write};
use std::ops::Range;
use std::time::Duration;

use playkernel::bus::{Owner, catch};
use playkernel::name;
use serde::{Serialize, Serializer};

use crate::site::Site;

const MAX_STEPS: usize = 200;
const MAX_DETAIL_BYTES: usize = 500;

#[derive(Clone)]
pub(super) struct Step {
    parent: Option<usize>,
    pub(super) kind: &'static str,
    /// These two are in the cascade's text.
    name: Range<usize>,
    detail: Range<usize>,
    site: Site,
    pub(super) session: Option<Owner>,
    pub(super) time: Duration,
}

#[derive(Clone, Default)]
pub(crate) struct Cascade {
    pub(super) id: u64,
    pub(super) millis: u64,
    /// It was refused, faulted or slow.
    pub(super) is_notable: bool,
    /// How many steps did not fit.
    left_out: usize,
    pub(super) steps: Vec<Step>,
    text: String,
}

/// Stops the formatting itself at the limit, so that a huge payload costs no more than a small one.
struct Limited<'a>(&'a mut String, usize);

impl Write for Limited<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let fits = text.floor_char_boundary(self.1 - self.0.len());
        self.0.push_str(&text[..fits]);
        if fits == text.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Cascade {
    fn write(&mut self, text: fmt::Arguments<'_>) -> Range<usize> {
        let start = self.text.len();
        if !matches!(catch(|| Limited(&mut self.text, start + MAX_DETAIL_BYTES).write_fmt(text)), Ok(Ok(()))) {
            self.text.push('…');
        }
        start..self.text.len()
    }

    /// Gives its place, or `None` if the cascade is full.
    pub(super) fn add(&mut self, parent: Option<usize>, kind: &'static str, name: &str, site: Site) -> Option<usize> {
        if self.steps.len() == MAX_STEPS {
            self.left_out += 1;
            return None;
        }
        let start = self.text.len();
        self.text.push_str(name::shortened(name));
        let name = start..self.text.len();
        self.steps.push(Step { parent, kind, name, detail: 0..0, site, session: None, time: Duration::ZERO });
        Some(self.steps.len() - 1)
    }

    /// Keeps its buffers.
    pub(super) fn clear(&mut self) {
        self.steps.clear();
        self.text.clear();
        (self.is_notable, self.left_out) = (false, 0);
    }

    pub(super) fn describe(&mut self, step: Option<usize>, detail: fmt::Arguments<'_>) {
        step.into_iter().for_each(|step| self.steps[step].detail = self.write(detail));
    }
}

impl Serialize for Cascade {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let step = |Step { parent, kind, name, detail, site, session, time }: &Step| {
            let [name, detail] = [name, detail].map(|range| &self.text[range.clone()]);
            let nanos = time.as_nanos() as u64;
            serde_json::json!({ "parent": parent, "kind": kind, "name": name, "detail": detail, "site": site, "session": session, "nanos": nanos })
        };
        let Self { id, millis, is_notable, left_out, .. } = *self;
        let steps: Vec<_> = self.steps.iter().map(step).collect();
        serde_json::json!({ "id": id, "millis": millis, "is_notable": is_notable, "left_out": left_out, "steps": steps }).serialize(serializer)
    }
}
