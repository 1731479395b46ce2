//! What a recording holds.
//!
//! A file is [`MAGIC`], the number of its format, and then blocks. A block is its length, that length's complement,
//! and a zlib stream of whole records. A record is a [`Kind`], a length, and MessagePack.
//!
//! A *step* is one call into the kernel: the boot, a tick, a batch of input between ticks, or the shutdown. Its
//! records are a [`Begin`], its inputs in the order that they ran, and an [`End`].

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::digest::Digest;
use crate::{Config, PlayerId};

pub(super) const MAGIC: &[u8] = b"playkernel recording\n";
pub(super) const FORMAT: u8 = 1;
/// The most that a block's records may take, and so the most that may wait for the disk.
pub(super) const MAX_BLOCK_BYTES: usize = 256 << 20;
/// Session ids are counted on from the services' own, so a recording leaves room for a replay to add this many.
pub(super) const SPARE_SERVICES: usize = 16;
/// The number that stands for any name which came once the table of names was full.
pub(super) const UNLISTED: u32 = 0;

pub(super) struct Kind;

impl Kind {
    pub(super) const BEGIN: u8 = 0;
    /// The number of an inlet's name, and then what its type wrote.
    pub(super) const ITEM: u8 = 1;
    pub(super) const NOTE: u8 = 2;
    pub(super) const END: u8 = 3;
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) build: Build,
    /// With the seed filled in.
    pub(super) config: Config,
    /// Too short a digest of the settings file to give away a secret in it.
    pub(super) settings: u16,
    /// One of the bus's keys, for the tag that they share.
    pub(super) key: playkernel_bus::Owner,
    /// The services that take part in the game.
    pub(super) services: Vec<String>,
    /// How many keys were given out before the first session's or scope's.
    pub(super) owners: usize,
    pub(super) is_test: bool,
}

/// Tells one executable from another.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Build {
    pub(super) program: String,
    pub(super) digest: u64,
}

impl Build {
    pub(super) fn of_process() -> Self {
        let path = std::env::current_exe().unwrap_or_default();
        let program = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { program, digest: File::open(path).and_then(digest_of_ends).unwrap_or_default() }
    }
}

/// Linkers put a build's id near one end of the file, and reading the rest would slow the boot.
fn digest_of_ends(mut file: File) -> io::Result<u64> {
    const PART: u64 = 64 << 10;
    let length = file.metadata()?.len();
    let mut bytes = length.to_le_bytes().to_vec();
    (&file).take(PART).read_to_end(&mut bytes)?;
    file.seek(SeekFrom::Start(length.saturating_sub(PART)))?;
    file.read_to_end(&mut bytes)?;
    Ok(Digest::of_bytes(&bytes))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum StepKind {
    #[default]
    Boot,
    Tick {
        delta: Duration,
    },
    /// Input between two ticks.
    Input,
    Dropped {
        ticks: u64,
        time: Duration,
    },
    Shutdown,
}

/// Times are in nanoseconds. In the file, each is counted from the step before, which compresses better.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Begin {
    pub(super) kind: StepKind,
    pub(super) now: u64,
    pub(super) real_time: u64,
    /// The date at which the steady clock read zero.
    pub(super) epoch: i64,
}

impl Begin {
    pub(super) fn since(self, last: Self) -> Self {
        Self {
            kind: self.kind,
            now: self.now.wrapping_sub(last.now),
            real_time: self.real_time.wrapping_sub(last.real_time),
            epoch: self.epoch.wrapping_sub(last.epoch),
        }
    }

    pub(super) fn after(self, last: Self) -> Self {
        Self {
            kind: self.kind,
            now: self.now.wrapping_add(last.now),
            real_time: self.real_time.wrapping_add(last.real_time),
            epoch: self.epoch.wrapping_add(last.epoch),
        }
    }
}

/// What a step did, to check a replay against, and what its stopwatch said.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct End {
    /// The number of each fact's name.
    pub(super) topics: Vec<u32>,
    /// The low two bytes of each fact's digest.
    pub(super) marks: ByteBuf,
    /// The low half of the digest of all facts and rolls so far.
    pub(super) checksum: u32,
    pub(super) faults: u64,
    /// The lengths of the runs of yes and no, in turn, that answered whether there was time left.
    pub(super) decisions: Vec<u64>,
    /// Each reading of the stopwatch, counted from the one before, or from the start of the step.
    pub(super) readings: Vec<u64>,
}

/// One of the records that come seldom.
#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    Header(Box<Header>),
    /// The next entry in the table of names.
    Name(String),
    /// A task's output, or the message of its panic. `is_awaited` says that the boot or the shutdown waited for it.
    Task {
        key: TaskKey,
        is_awaited: bool,
        output: Result<ByteBuf, String>,
    },
    /// What `recorded` gave.
    Value {
        name: String,
        bytes: ByteBuf,
    },
    /// A session began, with this number in its id.
    Joined {
        number: u64,
        player: PlayerId,
    },
    Drain,
    Load(LoadChange),
    /// An input came that could not be recorded.
    Gap(String),
    /// The recording stops here, for this reason.
    Stopped(String),
}

/// Finds a task again in a replay, even if other services' tasks have changed.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct TaskKey {
    pub(super) service: String,
    /// The name of its output's type.
    pub(super) output: String,
    /// How many such tasks the service had started before.
    pub(super) number: u64,
}

/// The kernel has become overloaded, or has recovered.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum LoadChange {
    Overloaded { longest_tick: Duration, services: Vec<(String, Duration)> },
    Recovered { after: Duration },
}
