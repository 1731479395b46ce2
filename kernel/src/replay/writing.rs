//! The file that is being recorded, and the thread that compresses and writes it.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use playkernel_bus::log;

use super::error::RecordError;
use super::format::{FORMAT, Kind, MAGIC, MAX_BLOCK_BYTES, Note};
use crate::Limit;

/// How long a record may wait for the disk, and so how much a kill can lose.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// Higher levels make the file a sixth smaller, for over twice the time.
const COMPRESSION_LEVEL: u8 = 1;
/// Kept free below the cap, for the block that says why the recording stopped.
const LAST_BLOCK_BYTES: u64 = 256;

/// The kernel's end. Dropping it writes what is left.
pub(super) struct Sink {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    waiting: Mutex<Waiting>,
    has_stopped: AtomicBool,
}

#[derive(Default)]
struct Waiting {
    records: Vec<u8>,
    has_overflowed: bool,
    is_closed: bool,
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Waiting> {
        // No user code runs under this lock.
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Sink {
    /// `stops` counts the recording having to stop.
    pub(super) fn create(path: &Path, max_bytes: u64, stops: Limit) -> Result<Self, RecordError> {
        let unwritable = |cause| RecordError::Unwritable { path: path.to_owned(), cause };
        if path.exists() && !is_recording(path).map_err(unwritable)? {
            return Err(RecordError::Taken(path.to_owned()));
        }
        set_aside(path).map_err(unwritable)?;
        let file = create_private(path).map_err(unwritable)?;
        let shared = Arc::<Shared>::default();
        let room = max_bytes.saturating_sub(MAGIC.len() as u64 + 1 + LAST_BLOCK_BYTES);
        let disk = Disk { file, path: path.to_owned(), room, shared: shared.clone(), stops };
        let thread = thread::Builder::new().name("playkernel-record".into()).spawn(|| disk.run());
        Ok(Self { shared, thread: Some(thread.map_err(unwritable)?) })
    }

    #[inline]
    pub(super) fn push(&self, kind: u8, body: &[u8]) {
        let mut waiting = self.shared.lock();
        waiting.has_overflowed |= waiting.records.len() + body.len() + 16 > MAX_BLOCK_BYTES;
        if !waiting.has_overflowed {
            push_record(&mut waiting.records, kind, body);
        }
    }

    pub(super) fn has_stopped(&self) -> bool {
        self.shared.has_stopped.load(Ordering::Relaxed)
    }

    /// Waits until all that was pushed is in the file.
    pub(super) fn close(&mut self) {
        self.shared.lock().is_closed = true;
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        self.close();
    }
}

fn push_record(records: &mut Vec<u8>, kind: u8, body: &[u8]) {
    records.push(kind);
    // A `Vec` takes any write.
    _ = rmp::encode::write_uint(records, body.len() as u64);
    records.extend_from_slice(body);
}

/// An empty file counts, since that is what a program which makes a temporary file gives.
fn is_recording(path: &Path) -> io::Result<bool> {
    if !path.is_file() {
        return Ok(false);
    }
    let mut start = Vec::new();
    File::open(path)?.take(MAGIC.len() as u64).read_to_end(&mut start)?;
    Ok(start.is_empty() || start == MAGIC)
}

/// A server that restarts after a crash must not write over the recording of that crash.
fn set_aside(path: &Path) -> io::Result<()> {
    let Ok(metadata) = path.metadata() else { return Ok(()) };
    if metadata.len() == 0 {
        return std::fs::remove_file(path);
    }
    let mut number = 1;
    while path.with_added_extension(number.to_string()).exists() {
        number += 1;
    }
    let kept = path.with_added_extension(number.to_string());
    log::info(format_args!("the earlier recording is kept as {}", kept.display()));
    std::fs::rename(path, kept)
}

fn create_private(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let mut file = options.open(path)?;
    file.write_all(&[MAGIC, &[FORMAT]].concat())?;
    Ok(file)
}

struct Disk {
    file: File,
    path: PathBuf,
    /// How many more bytes the cap allows.
    room: u64,
    shared: Arc<Shared>,
    stops: Limit,
}

impl Disk {
    fn run(mut self) {
        let Err(reason) = self.write_until_closed() else { return };
        self.shared.has_stopped.store(true, Ordering::Relaxed);
        self.stops.hit();
        log::warn(format_args!("the recording {} has stopped, and play goes on: {reason}", self.path.display()));
    }

    fn write_until_closed(&mut self) -> Result<(), String> {
        let mut records = Vec::new();
        loop {
            thread::park_timeout(FLUSH_INTERVAL);
            let mut waiting = self.shared.lock();
            std::mem::swap(&mut waiting.records, &mut records);
            let Waiting { has_overflowed, is_closed, .. } = *waiting;
            drop(waiting);

            if !records.is_empty() {
                let block = block_of(&records);
                let Some(room) = self.room.checked_sub(block.len() as u64) else {
                    return self.stop("it reached `max_recording_bytes`");
                };
                self.room = room;
                self.file.write_all(&block).map_err(|error| error.to_string())?;
                records.clear();
            }
            if has_overflowed {
                return self.stop("the disk did not keep up");
            }
            if is_closed {
                return Ok(());
            }
        }
    }

    /// Ends the file with the reason, and gives that as the error.
    fn stop(&mut self, reason: &str) -> Result<(), String> {
        let note = rmp_serde::to_vec_named(&Note::Stopped(reason.to_owned())).map_err(|error| error.to_string())?;
        let mut records = Vec::new();
        push_record(&mut records, Kind::NOTE, &note);
        self.file.write_all(&block_of(&records)).map_err(|error| error.to_string())?;
        Err(reason.to_owned())
    }
}

fn block_of(records: &[u8]) -> Vec<u8> {
    let compressed = miniz_oxide::deflate::compress_to_vec_zlib(records, COMPRESSION_LEVEL);
    let length = compressed.len() as u32;
    [&length.to_le_bytes(), &(!length).to_le_bytes(), &compressed[..]].concat()
}
