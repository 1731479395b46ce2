//! Why a run could not be recorded or replayed.

use std::io;
use std::path::PathBuf;

use crate::BootError;

/// Why a kernel that was asked to record did not boot.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// The file could not be made.
    #[error("the recording {} cannot be written: {cause}", path.display())]
    Unwritable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// Some other file has that name.
    #[error("{} is there already, and is not a recording; record to another file", .0.display())]
    Taken(PathBuf),
    /// A service has an input that no replay could give it.
    #[error("this game could not be replayed, since a recording cannot hold {}", .0.join("; nor "))]
    Unfit(Vec<String>),
}

/// Why a recording could not be replayed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// The file could not be read.
    #[error("the recording {} cannot be read: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It is some other kind of file.
    #[error("{} is not a recording; make one with `record`", .0.display())]
    NotARecording(PathBuf),
    /// Another release of playkernel wrote it.
    #[error("{} is in format {format}, which this playkernel cannot read; use the build that made it", path.display())]
    OtherFormat {
        /// The file.
        path: PathBuf,
        /// The number of its format.
        format: u8,
    },
    /// Its bytes have changed since they were written. The ticks before that place can still be replayed.
    #[error("{} is damaged at byte {offset}, after tick {tick}: {cause}; copy it again", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// Where the damaged block begins.
        offset: u64,
        /// The last tick that is whole.
        tick: u64,
        /// What is wrong there.
        cause: String,
    },
    /// The recorded server never finished its boot.
    #[error("{} ends before its server had booted, so it has nothing to replay", .0.display())]
    NoBoot(PathBuf),
    /// The recorded server had services that this one lacks.
    #[error("the recorded server, {program}, had {}; add the same services to replay it", missing.join(", "))]
    MissingServices {
        /// The name of the recorded program.
        program: String,
        /// Their names.
        missing: Vec<String>,
    },
    /// This game has many more services than the recorded one.
    #[error("a replay may have {0} more services than its recording at most; remove some")]
    TooManyServices(usize),
    /// The services did not boot.
    #[error(transparent)]
    Boot(#[from] BootError),
}

/// A replay was asked for a value that its recording does not have at this point.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the recording has no `{name}` here ({cause}); the code has changed, or the replay has gone astray")]
pub struct NotRecorded {
    pub(super) name: &'static str,
    pub(super) cause: String,
}
