//! A stopping server's last batches, and the file that keeps them if the database will not.
//!
//! The file is written before the database is tried, so that neither a deadline nor a kill can lose them. A later
//! boot commits them under the old server's name and tokens: never twice, and never over another server's work.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, BufReader, BufWriter, Write};
use std::path::PathBuf;
use std::sync::Arc;

use playkernel::{PlayerId, ServiceResult, blocking};
use serde::{Deserialize, Serialize};

use crate::StoreError;
use crate::batch::{Batch, Links};
use crate::copies::{leave_twin, take_back_twins};
use crate::error::{Players, taken_over};
use crate::files::sync_folder_of;
use crate::format::FORMAT;
use crate::isolate::find_culprits;
use crate::neighbours::{Locked, Neighbours, UNSAVED};
use crate::pending::Pending;
use crate::store::{Fenced, ServerId, Store};

/// The last batches may be this large even on a slow link, so that there are not too many to cut.
pub(crate) const MIN_BATCH_BYTES: usize = 1 << 20;
const WRITE_BUFFER_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Unsaved {
    format: i64,
    database: i64,
    /// Where that was. Format 1 does not say.
    #[serde(default)]
    place: Option<String>,
    pub(crate) server: ServerId,
    pub(crate) batches: Vec<Arc<Batch>>,
    /// Whether a running server wrote it, as an [`OutageFile`](crate::outage_file::OutageFile).
    #[serde(default)]
    pub(crate) is_from_outage: bool,
    #[serde(skip)]
    pub(crate) file: Option<Locked>,
    /// The players whose changes had to be given up.
    #[serde(skip)]
    fenced: Fenced,
    /// Why, if that is because the database is not the one that they were made on.
    #[serde(skip)]
    mismatch: Option<String>,
    /// The copy of the file that keeps them.
    #[serde(skip)]
    aside: Option<PathBuf>,
}

impl Unsaved {
    pub(crate) fn new(neighbours: &Neighbours, server: ServerId, batches: Vec<Arc<Batch>>) -> Self {
        Self {
            format: FORMAT,
            database: neighbours.database,
            place: Some(neighbours.place.clone()),
            server,
            batches,
            is_from_outage: false,
            file: None,
            fenced: Fenced::new(),
            mismatch: None,
            aside: None,
        }
    }

    /// Those whose profiles or incoming letters are not stored yet.
    pub(crate) fn players(&self) -> BTreeSet<PlayerId> {
        let rows = self.batches.iter().flat_map(|batch| &batch.rows).map(|row| &row.player);
        let letters = self.batches.iter().flat_map(|batch| &batch.letters).map(|letter| &letter.to);
        rows.chain(letters).cloned().collect()
    }

    pub(crate) fn write(&mut self, path: PathBuf) -> io::Result<()> {
        let file = Locked::create(path, |file| {
            let mut writer = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
            rmp_serde::encode::write_named(&mut writer, self).map_err(io::Error::other)?;
            writer.flush()?;
            file.sync_all()
        })?;
        sync_folder_of(&self.file.insert(file).path)
    }

    /// Commits what may still be committed, ends the server's lease, and deals with the file.
    ///
    /// Gives a complaint for whatever was not stored. After an error it can be called again.
    pub(crate) async fn store(&mut self, store: &Store) -> ServiceResult<Vec<String>> {
        let mut refusal = self.commit_all(store).await?;
        if refusal.is_some() {
            self.put_culprits_last(store).await?;
            refusal = self.commit_all(store).await?;
        }
        match refusal {
            // The file goes first, so that a file with no server in the database is never one that was stored.
            None => {
                self.delete_file()?;
                store.resign(self.server).await?;
            }
            Some(_) => store.revoke(self.server, None).await?,
        }
        Ok(self.given_up_complaint().into_iter().chain(refusal.map(|cause| self.refused_complaint(&cause))).collect())
    }

    /// Stops at a batch that the database refuses, and gives the cause.
    async fn commit_all(&mut self, store: &Store) -> ServiceResult<Option<String>> {
        while let Some(batch) = self.batches.first().cloned() {
            let mut lost = match store.commit(self.server, batch.clone()).await {
                Err(StoreError::Refused(cause)) => return Ok(Some(cause)),
                Err(cause @ (StoreError::WentBack | StoreError::Unregistered)) => {
                    self.set_aside()?;
                    self.mismatch = Some(cause.to_string());
                    self.fenced.append(&mut self.players());
                    self.batches.clear();
                    break;
                }
                outcome => outcome?,
            };
            if lost.is_empty() {
                self.batches.remove(0);
                continue;
            }
            self.set_aside()?;
            let mut rest = Batch::clone(&batch);
            rest.discard(&mut lost, Links::TradesAndTurns);
            // Their partners are fenced off too. If this is cut short, a replay skips the batch that linked them, and
            // must still refuse their later rows.
            let partners = batch.rows.iter().filter(|row| lost.contains(&row.player));
            let partners: Vec<_> = partners.map(|row| (row.player.clone(), row.token)).collect();
            store.release(self.server, partners.clone()).await?;
            if store.lost(self.server, partners).await?.len() < lost.len() {
                return Err(StoreError::Unreachable("another session has a profile locked".into()).into());
            }
            self.batches[0] = rest.into();
            self.fenced.append(&mut lost);
        }
        Ok(None)
    }

    /// Rearranges the batches, of which none is stored, so that everyone else's changes come before the refused ones.
    async fn put_culprits_last(&mut self, store: &Store) -> ServiceResult {
        let mut all = Batch::default();
        for batch in &self.batches {
            all.append(Batch::clone(batch));
        }
        let culprits = find_culprits(store, self.server, &all).await?;
        let mut pending = Pending::new();
        pending.hold_back(&all, &culprits);
        pending.put_back(all);
        let rearranged = pending.take_all(self.batches[0].number, self.batches[0].follows, usize::MAX);
        self.replace_batches(rearranged)
    }

    /// Makes an outage's file like a shutdown's. Returns false if its server went on to store something newer.
    async fn cut_to_size(&mut self, store: &Store) -> ServiceResult<bool> {
        let mut batches = self.batches.clone();
        let Some(unsent) = batches.pop() else { return Ok(false) };
        match store.last_batch(self.server).await {
            Ok(last) if last >= unsent.number => return Ok(false),
            Ok(_) | Err(StoreError::Unregistered) => {}
            Err(error) => return Err(error.into()),
        }
        let mut pending = Pending::new();
        pending.put_back(Batch::clone(&unsent));
        batches.extend(pending.take_all(unsent.number, unsent.follows, MIN_BATCH_BYTES));
        self.is_from_outage = false;
        self.replace_batches(batches)?;
        Ok(true)
    }

    fn replace_batches(&mut self, batches: Vec<Arc<Batch>>) -> ServiceResult {
        let before = std::mem::replace(&mut self.batches, batches);
        // The file must agree with the database about what each number holds.
        if let Some(path) = self.file.as_ref().map(|file| file.path.clone())
            && let Err(error) = self.write(path)
        {
            self.batches = before;
            return Err(error.into());
        }
        Ok(())
    }

    /// Keeps a copy of the file for people to look at, before anything in it is given up.
    fn set_aside(&mut self) -> io::Result<()> {
        let Some(file) = &self.file else { return Ok(()) };
        let path = file.path.with_extension("refused");
        file.copy_to(&path)?;
        self.aside = Some(path);
        Ok(())
    }

    fn delete_file(&mut self) -> io::Result<()> {
        self.file.take().map_or(Ok(()), Locked::delete)
    }

    pub(crate) fn given_up_complaint(&self) -> Option<String> {
        if self.fenced.is_empty() {
            return None;
        }
        let complaint = match &self.mismatch {
            Some(cause) => format!("the last changes of {} were not stored: {cause}", Players(&self.fenced)),
            None => taken_over(&self.fenced),
        };
        Some(match &self.aside {
            Some(path) => format!("{complaint}; they are set aside in {}", path.display()),
            None => complaint,
        })
    }

    fn refused_complaint(&self, cause: &str) -> String {
        let complaint = format!("the database refuses the last changes of {}: {cause}", Players(&self.players()));
        match &self.file {
            Some(file) => format!("{complaint}; {} keeps them for the next boot", file.path.display()),
            None => complaint,
        }
    }
}

/// Stores what earlier servers left. Gives what could not be stored, to report.
pub(crate) async fn recover(store: &Store, neighbours: &Neighbours) -> ServiceResult<Vec<String>> {
    let here = neighbours.clone();
    let mut complaints = Vec::new();
    for (path, mut unsaved) in blocking(move || read_all(&here)).await? {
        if unsaved.database != neighbours.database {
            complaints.push(format!("{} belongs to another database, and was left alone", path.display()));
            continue;
        }
        if let (Some(file), Some(place)) = (&unsaved.file, &unsaved.place)
            && *place != neighbours.place
        {
            leave_twin(file, place)?;
        }
        // The lease is left alone, since this may be a copy of the folder of a server that is still running.
        if unsaved.is_from_outage && !unsaved.cut_to_size(store).await? {
            unsaved.delete_file()?;
            continue;
        }
        complaints.extend(unsaved.store(store).await?);
    }
    Ok(complaints)
}

fn read_all(neighbours: &Neighbours) -> ServiceResult<Vec<(PathBuf, Unsaved)>> {
    let folder = &neighbours.folder;
    take_back_twins(neighbours).map_err(|error| format!("{}: {error}", folder.display()))?;
    let entries = match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            return Ok(Vec::new());
        }
        entries => entries.map_err(|error| format!("{}: {error}", folder.display()))?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let path = entry?.path();
        if path.extension().is_none_or(|extension| extension != UNSAVED) {
            continue;
        }
        match read(path.clone()) {
            Ok(Some(unsaved)) => found.push((path, unsaved)),
            Ok(None) => {}
            // Booting past it would let players in with older profiles, and the file could then never be stored.
            Err(error) => {
                let mend = "move it away to boot without those changes";
                return Err(format!("{} cannot be recovered: {error}; {mend}", path.display()).into());
            }
        }
    }
    Ok(found)
}

/// Gives `None` if another server is dealing with it.
fn read(path: PathBuf) -> ServiceResult<Option<Unsaved>> {
    let Some(file) = Locked::open(path)? else { return Ok(None) };
    let mut unsaved: Unsaved = rmp_serde::from_read(BufReader::new(&file.file))?;
    if !(1..=FORMAT).contains(&unsaved.format) {
        return Err(format!("it has format {}, and this release knows only up to {FORMAT}", unsaved.format).into());
    }
    for batch in &mut unsaved.batches {
        if !Arc::make_mut(batch).restore() {
            return Err("it is damaged".into());
        }
    }
    unsaved.file = Some(file);
    Ok(Some(unsaved))
}
