//! All that followed from one cause, as a tree of bounded size.

use std::fmt::{self, Write};
use std::ops::Range;

use playkernel::ext::{Owner, catch, secrets};
use playkernel::name;
use serde::{Serialize, Serializer};

use crate::site::Site;

const MAX_STEPS: usize = 200;
const MAX_DETAIL_BYTES: usize = 500;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum StepKind {
    /// An item came through an inlet.
    Inlet,
    Publish,
    Post,
    Ask,
    Replay,
    Emit,
    Fire,
    Handler,
    Guard,
    Allowed,
    /// A hook's verdict.
    Refused,
    /// The `deny` of a handler that is not a guard.
    Denied,
    Fault,
}

#[derive(Clone, Serialize)]
pub(super) struct Step {
    parent: Option<usize>,
    kind: StepKind,
    /// These two are in the steps' text.
    #[serde(skip)]
    name: Range<usize>,
    #[serde(skip)]
    detail: Range<usize>,
    site: Site,
    pub(super) session: Option<Owner>,
    pub(super) nanos: u64,
}

#[derive(Clone, Default, Serialize)]
pub(crate) struct Cascade {
    pub(super) id: u64,
    /// It is known only in a replay.
    pub(super) tick: Option<u64>,
    pub(super) millis: u64,
    /// It was refused, faulted or slow.
    pub(super) is_notable: bool,
    /// How many steps did not fit.
    left_out: usize,
    steps: Steps,
}

#[derive(Clone, Default)]
struct Steps {
    list: Vec<Step>,
    text: String,
}

/// Stops the formatting itself at the limit, so that a huge payload costs no more than a small one.
struct Truncating<'a> {
    text: &'a mut String,
    room: usize,
}

impl Write for Truncating<'_> {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        let fits = part.floor_char_boundary(self.room);
        self.text.push_str(&part[..fits]);
        self.room -= fits;
        if fits == part.len() { Ok(()) } else { Err(fmt::Error) }
    }
}

impl Cascade {
    pub(super) fn step(&mut self, place: usize) -> &mut Step {
        &mut self.steps.list[place]
    }

    /// Its steps' names and details, run together.
    pub(super) fn text(&self) -> &str {
        &self.steps.text
    }

    /// The sessions that its steps are about, and those that their details print.
    pub(super) fn sessions(&self) -> impl Iterator<Item = Owner> {
        let printed = self.text().split("SessionId(").skip(1).filter_map(|rest| rest.split_once(')')?.0.parse().ok());
        self.steps.list.iter().filter_map(|step| step.session).chain(printed)
    }

    pub(super) fn kind_of(&self, place: usize) -> StepKind {
        self.steps.list[place].kind
    }

    /// Adds a step and gives its place, or `None` if the cascade is full.
    pub(super) fn add(&mut self, parent: Option<usize>, kind: StepKind, name: &str, site: Site) -> Option<usize> {
        if self.steps.list.len() == MAX_STEPS {
            self.left_out += 1;
            return None;
        }
        let start = self.steps.text.len();
        self.steps.text.push_str(name::shortened(name));
        let name = start..self.steps.text.len();
        self.steps.list.push(Step { parent, kind, name, detail: 0..0, site, session: None, nanos: 0 });
        Some(self.steps.list.len() - 1)
    }

    /// Empties it, and keeps its buffers.
    pub(super) fn clear(&mut self) {
        self.steps.list.clear();
        self.steps.text.clear();
        self.is_notable = false;
        self.left_out = 0;
    }

    pub(super) fn describe(&mut self, place: usize, detail: fmt::Arguments<'_>) {
        let text = &mut self.steps.text;
        let start = text.len();
        // A game's `Debug` may panic.
        let written = catch(|| Truncating { text, room: MAX_DETAIL_BYTES }.write_fmt(detail));
        if written != Ok(Ok(())) {
            text.push('…');
        }
        self.steps.list[place].detail = start..text.len();
    }
}

/// The steps, each with its own text.
impl Serialize for Steps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Shown<'a> {
            #[serde(flatten)]
            step: &'a Step,
            name: &'a str,
            detail: String,
        }
        let text = |range: &Range<usize>| &self.text[range.clone()];
        serializer.collect_seq(self.list.iter().map(|step| Shown {
            step,
            name: text(&step.name),
            // Masked here, off the kernel's thread.
            detail: secrets::describe(&format_args!("{}", text(&step.detail))),
        }))
    }
}
