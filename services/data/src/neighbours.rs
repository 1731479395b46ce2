//! Tells at once that a server on this machine has died, so that its players need not wait out its lease.
//!
//! Each server keeps a file locked in the unsaved folder. The system unlocks it when the process ends, however it ends.

use std::fs::{self, File};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

use playkernel::blocking;

use crate::files::{create_private, file_number, identity, sync_folder_of};
use crate::store::{ServerId, Store, StoreResult};

pub(crate) const UNSAVED: &str = "unsaved";
const LOCK: &str = "lock";
const PARTIAL: &str = "partial";

/// The servers that share one folder and one database.
#[derive(Clone)]
pub(crate) struct Neighbours {
    pub(crate) folder: PathBuf,
    pub(crate) database: i64,
    /// Where this server finds the database. A copy has the same id, and another place.
    pub(crate) place: String,
}

/// A file that this process has locked.
pub(crate) struct Locked {
    pub(crate) path: PathBuf,
    pub(crate) file: File,
}

impl Locked {
    /// Gives `None` if the file is gone, or another process has it.
    pub(crate) fn open(path: PathBuf) -> io::Result<Option<Self>> {
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            file => file?,
        };
        match file.try_lock() {
            Err(fs::TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        // Whoever had it may have deleted or replaced it just before letting go.
        let number = file_number(&file)?;
        let is_still_there = identity(&path).is_ok_and(|(_, found)| found == number);
        Ok(is_still_there.then_some(Self { path, file }))
    }

    /// Writes a file under another name first, so that nobody finds it unlocked or half written.
    pub(crate) fn create(path: PathBuf, write: impl FnOnce(&File) -> io::Result<()>) -> io::Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let partial = path.with_extension(PARTIAL);
        _ = fs::remove_file(&partial);
        let file = create_private(&partial)?;
        file.lock()?;
        if let Err(error) = write(&file) {
            _ = fs::remove_file(&partial);
            return Err(error);
        }
        fs::rename(partial, &path)?;
        Ok(Self { path, file })
    }

    /// Makes a durable copy, unless there is one.
    pub(crate) fn copy_to(&self, path: &Path) -> io::Result<()> {
        if path.exists() {
            return Ok(());
        }
        let mut original = &self.file;
        original.rewind()?;
        Self::create(path.to_owned(), |mut copy| {
            io::copy(&mut original, &mut copy)?;
            copy.sync_all()
        })?;
        sync_folder_of(path)
    }

    pub(crate) fn delete(self) -> io::Result<()> {
        fs::remove_file(&self.path)
    }
}

impl Neighbours {
    pub(crate) fn new(folder: PathBuf, database: i64, store: &Store) -> Self {
        Self { folder, database, place: store.place().unwrap_or_default() }
    }

    /// Shows that `server` is alive, for as long as the result is kept.
    pub(crate) fn announce(&self, server: ServerId) -> io::Result<Locked> {
        let path = self.folder.join(format!("{:016x}-{server:016x}.{LOCK}", self.database));
        Locked::create(path, |mut file| file.write_all(file_number(file)?.to_string().as_bytes()))
    }

    /// Ends the lease of each neighbour that has died.
    pub(crate) async fn resign_the_dead(&self, store: &Store) -> StoreResult<()> {
        let neighbours = self.clone();
        for (server, lock) in blocking(move || neighbours.dead()).await {
            store.resign(server).await?;
            // It may have died in the middle of a write.
            _ = fs::remove_file(unsaved_path(&self.folder, server).with_extension(PARTIAL));
            _ = lock.delete();
        }
        Ok(())
    }

    /// One that cannot be told from here is left to its lease.
    fn dead(&self) -> Vec<(ServerId, Locked)> {
        let mut dead = Vec::new();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            // A server that left changes behind keeps its profiles until those are stored.
            if let Some(server) = self.server_of(&entry.path())
                && let Ok(Some(lock)) = Locked::open(entry.path())
                && !unsaved_path(&self.folder, server).exists()
            {
                if is_original(&lock) {
                    dead.push((server, lock));
                } else {
                    _ = lock.delete();
                }
            }
        }
        dead
    }

    fn server_of(&self, path: &Path) -> Option<ServerId> {
        let name = path.file_name()?.to_str()?.strip_suffix(LOCK)?.strip_suffix('.')?;
        let server = name.strip_prefix(&format!("{:016x}-", self.database))?;
        ServerId::from_str_radix(server, 16).ok()
    }
}

/// A copy of a live server's folder has its lock file too, unlocked. Each holds its own number, which a copy does not.
fn is_original(lock: &Locked) -> bool {
    match (io::read_to_string(&lock.file), file_number(&lock.file)) {
        (Ok(written), Ok(number)) => written == number.to_string(),
        _ => false,
    }
}

pub(crate) fn unsaved_path(folder: &Path, server: ServerId) -> PathBuf {
    folder.join(format!("{server:016x}.{UNSAVED}"))
}
