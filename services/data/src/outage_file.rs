//! The unsaved file of a server that is still running, which it keeps while the database is behind.
//!
//! Each write replaces the whole file, so a kill leaves either the old one or the new. All that has not been sent is one
//! batch with the next number. If the server stores anything that the file does not know of, the database has that
//! number, and so recovery can tell that the file is out of date.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::batch::{Batch, Links};
use crate::neighbours::{Locked, Neighbours, unsaved_path};
use crate::rescue::Unsaved;
use crate::round::find_irreversible;
use crate::store::ServerId;

/// Clones share the file. Each call waits for the disk.
#[derive(Clone)]
pub(crate) struct OutageFile {
    neighbours: Neighbours,
    server: ServerId,
    path: PathBuf,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    file: Option<Locked>,
    is_closed: bool,
}

impl OutageFile {
    /// Makes no file yet.
    pub(crate) fn new(neighbours: &Neighbours, server: ServerId) -> Self {
        let path = unsaved_path(&neighbours.folder, server);
        Self { neighbours: neighbours.clone(), server, path, state: Arc::default() }
    }

    /// Keeps the batch whose outcome is not known, and all that has not been sent.
    pub(crate) fn replace(&self, sealed: Option<Arc<Batch>>, mut unsent: Batch) -> io::Result<()> {
        // Such a batch is never sent. The driver takes it back, and writes again.
        if sealed.as_ref().is_some_and(|batch| !find_irreversible(batch).is_empty()) {
            return Ok(());
        }
        let mut irreversible = find_irreversible(&unsent);
        if !irreversible.is_empty() {
            unsent.discard(&mut irreversible, Links::Trades);
        }
        let mut batches = Vec::from_iter(sealed);
        batches.push(Arc::new(unsent));
        let mut unsaved = Unsaved::new(&self.neighbours, self.server, batches);
        unsaved.is_from_outage = true;

        let mut state = self.lock();
        if state.is_closed {
            return Ok(());
        }
        let written = unsaved.write(self.path.clone());
        if unsaved.file.is_some() {
            state.file = unsaved.file;
        }
        written.map_err(|error| self.named(&error))
    }

    pub(crate) fn delete(&self) -> io::Result<()> {
        let mut state = self.lock();
        state.file.take().map_or(Ok(()), Locked::delete).map_err(|error| self.named(&error))
    }

    /// Hands the file to the shutdown. No write that is still on its way can land afterwards.
    pub(crate) fn close(&self) -> Option<Locked> {
        let mut state = self.lock();
        state.is_closed = true;
        state.file.take()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn named(&self, error: &io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
    }
}
