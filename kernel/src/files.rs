//! Reads RON content files, such as quests or affixes, however an editor saved them.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ron::extensions::Extensions;
use serde::de::DeserializeOwned;

/// The largest file that is read.
pub const MAX_BYTES: u64 = 64 << 20;

/// Why a file could not be loaded.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FileError {
    /// It could not be read.
    #[error("{}: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
    /// It is larger than [`MAX_BYTES`].
    #[error("{}: it is larger than {} MiB; split it", path.display(), MAX_BYTES >> 20)]
    TooLarge {
        /// The file.
        path: PathBuf,
    },
    /// Its text is wrong at some place.
    #[error("{}:{line}:{column}: {cause}", path.display())]
    Invalid {
        /// The file.
        path: PathBuf,
        /// Counted from 1.
        line: usize,
        /// Counted from 1.
        column: usize,
        /// What is wrong there.
        cause: String,
    },
}

/// Loads a RON file. An `Option` may be written without its `Some`.
pub fn load_ron<T: DeserializeOwned>(path: impl AsRef<Path>) -> Result<T, FileError> {
    parse_ron(&path, &read_text(&path)?)
}

/// Parses RON text that is already in hand, by the rules of [`load_ron`]. `path` is only for errors.
pub fn parse_ron<T: DeserializeOwned>(path: impl AsRef<Path>, text: &str) -> Result<T, FileError> {
    options().from_str(text).map_err(|error| invalid(path.as_ref(), &error))
}

pub(crate) fn options() -> ron::Options {
    ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME)
}

pub(crate) fn invalid(path: &Path, error: &ron::error::SpannedError) -> FileError {
    let ron::error::Position { line, col: column } = error.span.end;
    FileError::Invalid { path: path.into(), line, column, cause: error.code.to_string() }
}

/// Reads UTF-8, or UTF-16 with a byte-order mark. Every line ends in `\n`, also inside strings.
pub fn read_text(path: impl AsRef<Path>) -> Result<String, FileError> {
    let path = path.as_ref().to_owned();
    let mut bytes = Vec::new();
    if let Err(cause) = File::open(&path).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes)) {
        return Err(FileError::Unreadable { path, cause });
    }
    if bytes.len() as u64 > MAX_BYTES {
        return Err(FileError::TooLarge { path });
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    match text.split_once(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        None => Ok(text),
        Some((before, _)) => {
            let line = before.split('\n').count();
            let column = before.chars().rev().take_while(|&c| c != '\n').count() + 1;
            Err(FileError::Invalid {
                path,
                line,
                column,
                cause: "this is not UTF-8; save the file as UTF-8".to_owned(),
            })
        }
    }
}
