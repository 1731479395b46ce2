//! Files that hold players' data, and so are for their owner alone.

use std::fs::{self, File};
use std::io;
use std::path::Path;

/// Fails if the file exists.
pub(crate) fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create_new(true).open(path)
}

/// Closes a file that anyone could read. One that is open only to its group was meant to be, and is left alone.
#[cfg(unix)]
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let mode = fs::metadata(path)?.permissions().mode();
    if mode & 0o007 == 0 {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o700))
}

#[cfg(not(unix))]
pub(crate) fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Tells one file from another of the same name. It opens nothing, since closing a file would drop SQLite's locks.
#[cfg(unix)]
pub(crate) fn identity(path: &Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

/// Elsewhere an open file cannot be replaced.
#[cfg(not(unix))]
pub(crate) fn identity(path: &Path) -> io::Result<(u64, u64)> {
    fs::metadata(path).map(|_| (0, 0))
}

/// A number that a file keeps when it is renamed, and that no copy of it has.
#[cfg(unix)]
pub(crate) fn file_number(file: &File) -> io::Result<u64> {
    file.metadata().map(|metadata| std::os::unix::fs::MetadataExt::ino(&metadata))
}

/// Elsewhere a locked file cannot be copied.
#[cfg(not(unix))]
pub(crate) fn file_number(_: &File) -> io::Result<u64> {
    Ok(0)
}

/// Makes a file's new name survive a power cut.
pub(crate) fn sync_folder_of(path: &Path) -> io::Result<()> {
    if cfg!(unix)
        && let Some(folder) = std::path::absolute(path)?.parent()
    {
        File::open(folder)?.sync_all()?;
    }
    Ok(())
}
