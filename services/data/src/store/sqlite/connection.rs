//! The one connection, and the files behind it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::StoreError;
use crate::files::{create_private, identity, make_private};
use crate::store::StoreResult;

/// In WAL mode only FULL syncs each commit. Large pages hold several profiles each, so a batch writes fewer.
const PRAGMAS: &str = "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON; PRAGMA cache_size = -65536; PRAGMA wal_autocheckpoint = 4096;
    SELECT count(*) FROM sqlite_schema";

/// More than the operations have between them.
const CACHED_STATEMENTS: usize = 64;

#[derive(Clone, Default)]
pub(crate) struct Sqlite {
    /// With none, it is in memory, and each operation runs at once on the caller's thread.
    file: Option<Arc<Path>>,
    /// Keeps operations in the order asked, which the threads that run them would not.
    queue: Arc<tokio::sync::Mutex<()>>,
    open: Arc<Mutex<Option<Open>>>,
}

struct Open {
    connection: Connection,
    /// The database and its log, each with the identity that it had when it was opened.
    files: Vec<(PathBuf, (u64, u64))>,
}

impl Sqlite {
    pub(crate) fn file(path: PathBuf) -> Self {
        Self { file: Some(path.into()), ..Self::default() }
    }

    pub(crate) fn path(&self) -> Option<PathBuf> {
        self.file.as_ref()?.canonicalize().ok()
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        self.file.is_none()
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        operation: impl FnOnce(&mut Connection) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        if self.is_in_memory() {
            return self.run_here(operation);
        }
        let _turn = self.queue.lock().await;
        let store = self.clone();
        playkernel::blocking(move || store.run_here(operation)).await
    }

    fn run_here<T>(&self, operation: impl FnOnce(&mut Connection) -> StoreResult<T>) -> StoreResult<T> {
        let mut slot = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let open = match (&mut *slot, &self.file) {
            (Some(open), _) => open,
            (None, Some(file)) => slot.insert(Open::file(file)?),
            (None, None) => slot.insert(Open { connection: Connection::open_in_memory()?, files: Vec::new() }),
        };
        open.check_files()?;
        let output = operation(&mut open.connection);
        open.check_files()?;
        output
    }
}

impl Open {
    fn file(file: &Path) -> StoreResult<Self> {
        let named = |cause: &dyn std::fmt::Display| StoreError::Sqlite(format!("{}: {cause}", file.display()));
        // Absolute, or SQLite would take "", ":memory:" and "file:…" for databases that vanish.
        let path = std::path::absolute(file).map_err(|error| named(&error))?;
        refuse_a_lone_log(&path)?;
        // SQLite gives its other files the mode of this one.
        match create_private(&path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(named(&error)),
            created => drop::<io::Result<File>>(created),
        }
        let explained = |error| match StoreError::from(error) {
            StoreError::Sqlite(cause) => named(&cause),
            other => other,
        };
        let connection = Connection::open_with_flags(&path, OpenFlags::default()).map_err(explained)?;
        configure(&connection).map_err(explained)?;
        connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
        // The other files lie beside the real one, and not beside a link to it.
        let real = path.canonicalize().map_err(|error| named(&error))?;
        for private in [&real, &with_suffix(&real, "-wal"), &with_suffix(&real, "-shm")] {
            // Another user's file keeps the mode that its owner gave it.
            _ = make_private(private);
        }
        let mut files = Vec::new();
        for watched in [path, with_suffix(&real, "-wal")] {
            if let Ok(identity) = identity(&watched) {
                files.push((watched, identity));
            }
        }
        Ok(Self { connection, files })
    }

    /// SQLite would go on writing to a deleted file, and report success.
    fn check_files(&self) -> StoreResult<()> {
        for (path, opened) in &self.files {
            if identity(path).ok() != Some(*opened) {
                let mend = "move it back, or stop the server, restore a backup and start it again";
                let problem = format!("{} has been deleted, moved or replaced", path.display());
                return Err(StoreError::Unreachable(format!("SQLite: {problem}; {mend}")));
            }
        }
        Ok(())
    }
}

/// SQLite deletes a log that has no database, although it may hold the only copy of confirmed saves.
fn refuse_a_lone_log(path: &Path) -> StoreResult<()> {
    let has_contents = |path: &Path| path.metadata().is_ok_and(|metadata| metadata.len() > 0);
    let log = with_suffix(path, "-wal");
    // The log is looked at first, since another server may be making both.
    if !has_contents(&log) || has_contents(path) {
        return Ok(());
    }
    Err(StoreError::Unfit {
        problem: format!("{} holds the latest saves of a database that has been moved or deleted", log.display()),
        mend: "put that database back, or keep this file beside it under its new name with `-wal` added; \
               to begin afresh and lose those saves, delete this file",
    })
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Switching to WAL does not wait for a lock as other statements do, so two first boots at once could collide.
fn configure(connection: &Connection) -> rusqlite::Result<()> {
    for _ in 0..3 {
        match connection.execute_batch(PRAGMAS) {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => {
                std::thread::sleep(Duration::from_millis(50));
            }
            outcome => return outcome,
        }
    }
    connection.execute_batch(PRAGMAS)
}
