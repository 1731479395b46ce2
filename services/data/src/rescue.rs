//! A stopping server's last batches, and the file that keeps them if the database will not.
//!
//! The file is written before the database is tried, so that neither a deadline nor a kill can lose them. A later
//! boot commits them under the old server's name and tokens: never twice, and never over another server's work.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use playkernel::{ServiceResult, blocking};
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::batch::Batch;
use crate::format::FORMAT;
use crate::store::{Fenced, ServerId, Store, StoreResult};

const EXTENSION: &str = "unsaved";

#[derive(Serialize, Deserialize)]
pub(crate) struct Unsaved {
    pub(crate) format: i64,
    pub(crate) database: i64,
    pub(crate) server: ServerId,
    pub(crate) batches: Vec<Arc<Batch>>,
    /// The players whose changes had to be given up.
    #[serde(skip)]
    pub(crate) refused: Fenced,
}

/// A file of unsaved batches, locked against other servers that share the folder.
pub(crate) struct Kept {
    pub(crate) path: PathBuf,
    _lock: File,
}

impl Unsaved {
    pub(crate) fn write(&self, folder: &Path) -> io::Result<Kept> {
        fs::create_dir_all(folder)?;
        let path = folder.join(format!("{:016x}.{EXTENSION}", self.server));
        let (partial, mut options) = (path.with_extension("partial"), File::options());
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        let mut writer = BufWriter::new(options.write(true).create_new(true).open(&partial)?);
        rmp_serde::encode::write_named(&mut writer, self).map_err(io::Error::other)?;
        let file = writer.into_inner()?;
        file.lock()?;
        file.sync_all()?;
        fs::rename(partial, &path)?;
        #[cfg(unix)]
        File::open(folder)?.sync_all()?;
        Ok(Kept { path, _lock: file })
    }

    /// Commits what may still be committed, then ends the server's lease. It can be called again after an error.
    pub(crate) async fn store(&mut self, store: &Store) -> StoreResult<()> {
        while let Some(batch) = self.batches.first() {
            let mut lost = store.commit(self.server, batch.clone()).await?;
            if lost.is_empty() {
                self.batches.remove(0);
                continue;
            }
            let mut rest = Batch::clone(batch);
            rest.forsake(&mut lost);
            // Their trading partners are fenced off too. If this is cut short, a replay skips the batch that linked
            // them, and must still refuse their later rows.
            let partners = batch.rows.iter().filter(|row| lost.contains(&row.player));
            store.release(self.server, partners.map(|row| (row.player.clone(), row.token)).collect()).await?;
            self.batches[0] = rest.into();
            self.refused.append(&mut lost);
        }
        store.resign(self.server).await
    }

    /// Deals with the file once [`store`](Self::store) has succeeded. Gives a complaint if anything was refused.
    pub(crate) fn settle(&self, kept: Option<Kept>) -> io::Result<Option<String>> {
        let complaint = format!("another server took over before the last changes of {:?} were stored", self.refused);
        match kept {
            None => Ok((!self.refused.is_empty()).then_some(complaint)),
            Some(Kept { path, .. }) if self.refused.is_empty() => fs::remove_file(path).map(|()| None),
            Some(Kept { path, .. }) => {
                let aside = path.with_extension("refused");
                fs::rename(path, &aside)
                    .map(|()| Some(format!("{complaint}; they are set aside in {}", aside.display())))
            }
        }
    }
}

/// Stores what earlier shutdowns left in `folder`. Gives what could not be stored, to report.
pub(crate) async fn recover(store: &Store, database: i64, folder: PathBuf) -> ServiceResult<Vec<String>> {
    let mut complaints = Vec::new();
    for (kept, mut unsaved) in blocking(move || read_all(&folder)).await? {
        if unsaved.database != database {
            complaints.push(format!("{} belongs to another database, and was left alone", kept.path.display()));
            continue;
        }
        match unsaved.store(store).await {
            // A lease ends only after its last batch, so this file was stored, and only not deleted.
            Ok(()) | Err(StoreError::Unregistered) => complaints.extend(unsaved.settle(Some(kept))?),
            Err(error) => return Err(error.into()),
        }
    }
    Ok(complaints)
}

fn read_all(folder: &Path) -> ServiceResult<Vec<(Kept, Unsaved)>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.map_err(|error| format!("{}: {error}", folder.display()))?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == EXTENSION) {
            // Booting past it would let players in with older profiles, and the file could then never be stored.
            let mend = "move it away to boot without those changes";
            found.extend(
                read(path.clone())
                    .map_err(|error| format!("{} cannot be recovered: {error}; {mend}", path.display()))?,
            );
        }
    }
    Ok(found)
}

/// Gives `None` if another server is dealing with it.
fn read(path: PathBuf) -> ServiceResult<Option<(Kept, Unsaved)>> {
    let file = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    match file.try_lock() {
        Err(fs::TryLockError::WouldBlock) => return Ok(None),
        locked => locked?,
    }
    if !path.exists() {
        return Ok(None);
    }
    let unsaved: Unsaved = rmp_serde::from_read(BufReader::new(&file))?;
    if unsaved.format != FORMAT {
        return Err(format!("it has format {}, and this release knows only format {FORMAT}", unsaved.format).into());
    } else if !unsaved.batches.iter().all(|batch| batch.is_sound()) {
        return Err("it is damaged".into());
    }
    Ok(Some((Kept { path, _lock: file }, unsaved)))
}
