//! Keeps a copy of a database, such as a backup that is being tried, from using up the original's unsaved files.
//!
//! A copy has the original's id, so it cannot be told from the original under a new address. Both get the changes: the
//! file is stored as usual, and a twin of it waits under a name that only a server of its own database looks for.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use playkernel::log;

use crate::entry::Digest;
use crate::neighbours::{Locked, Neighbours, UNSAVED};

/// Leaves a twin of a file that was written for the database in `place`.
pub(crate) fn leave_twin(file: &Locked, place: &str) -> io::Result<()> {
    let twin = file.path.with_extension(extension_for(place));
    file.copy_to(&twin)?;
    log::warn(format_args!(
        "{} was written for the database in {place}, so this may be a copy of that. {} keeps the same changes for it, \
         and can be deleted if it has only moved",
        file.path.display(),
        twin.display(),
    ));
    Ok(())
}

/// Makes the twins that were left for this database ordinary unsaved files again.
pub(crate) fn take_back_twins(neighbours: &Neighbours) -> io::Result<()> {
    let suffix = format!(".{}", extension_for(&neighbours.place));
    for entry in fs::read_dir(&neighbours.folder).into_iter().flatten() {
        let twin = entry?.path();
        if let Some(unsaved) = original_of(&twin, &suffix)
            && let Some(twin) = Locked::open(twin)?
        {
            if unsaved.exists() {
                twin.delete()?;
            } else {
                fs::rename(&twin.path, unsaved)?;
            }
        }
    }
    Ok(())
}

fn original_of(twin: &Path, suffix: &str) -> Option<PathBuf> {
    let server = twin.file_name()?.to_str()?.strip_suffix(suffix)?;
    Some(twin.with_file_name(server).with_extension(UNSAVED))
}

fn extension_for(place: &str) -> String {
    format!("{:016x}.kept", u128::from_be_bytes(Digest::of(place).0) as u64)
}
