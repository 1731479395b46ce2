//! PostgreSQL's programs refuse to run as root, so root runs them as `nobody`.

use std::process::Command;

use tempfile::TempDir;

#[cfg(unix)]
const NOBODY: u32 = 65534;

#[cfg(unix)]
pub(crate) fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

#[cfg(not(unix))]
pub(crate) fn is_root() -> bool {
    false
}

/// A temporary folder that such a program may write.
pub(crate) fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    #[cfg(unix)]
    if is_root() {
        std::os::unix::fs::chown(&folder, Some(NOBODY), Some(NOBODY)).unwrap();
    }
    folder
}

#[cfg_attr(not(unix), expect(unused_variables, reason = "there is no root"))]
pub(crate) fn demote(command: &mut Command) {
    #[cfg(unix)]
    if is_root() {
        use std::os::unix::process::CommandExt;
        command.uid(NOBODY).gid(NOBODY);
    }
}
