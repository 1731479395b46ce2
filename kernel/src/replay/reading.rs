//! Reads a recording one step at a time.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::error::ReplayError;
use super::format::{Begin, End, FORMAT, Header, Kind, LoadChange, MAGIC, MAX_BLOCK_BYTES, Note, StepKind, TaskKey};
use crate::PlayerId;

/// Far more keys than a boot takes for its onlookers and its spares. A replay has to make each of them.
const MAX_SPARE_OWNERS: usize = 1024;

pub(super) type TaskOutput = Result<serde_bytes::ByteBuf, String>;

/// Something that came from outside, and ran as a turn of its own.
pub(super) enum Arrival {
    Item { inlet: u32, bytes: Range<usize> },
    Task(TaskKey, TaskOutput),
    Drain,
}

/// The records of one step. Each kind has its own queue, so changed code that asks in another order still finds them.
#[derive(Default)]
pub(super) struct Step {
    pub(super) begin: Begin,
    pub(super) arrivals: VecDeque<Arrival>,
    /// The bytes of its items.
    pub(super) items: Vec<u8>,
    pub(super) awaited: Vec<(TaskKey, TaskOutput)>,
    pub(super) values: Vec<(String, serde_bytes::ByteBuf)>,
    pub(super) joins: VecDeque<(u64, PlayerId)>,
    pub(super) load: Option<LoadChange>,
    pub(super) gaps: Vec<String>,
    /// `None` if the recording ends within this step.
    pub(super) end: Option<End>,
}

pub(super) struct Source {
    path: PathBuf,
    file: BufReader<File>,
    block: Vec<u8>,
    /// How much of the block has been read.
    at: usize,
    /// Where the block begins in the file, and where the next one does.
    offset: u64,
    next_offset: u64,
    last_begin: Begin,
    ticks: u64,
    pub(super) names: Vec<String>,
    /// The reason that the recording gives for its end.
    pub(super) stopped: Option<String>,
}

impl Source {
    pub(super) fn open(path: &Path) -> Result<(Self, Header), ReplayError> {
        let file = File::open(path).map_err(|cause| ReplayError::Unreadable { path: path.to_owned(), cause })?;
        let mut source = Self {
            path: path.to_owned(),
            file: BufReader::new(file),
            block: Vec::new(),
            at: 0,
            offset: 0,
            next_offset: 0,
            last_begin: Begin::default(),
            ticks: 0,
            names: vec!["(a name made at run time)".to_owned()],
            stopped: None,
        };
        let start = source.read(MAGIC.len() + 1)?.unwrap_or_default();
        match start.strip_prefix(MAGIC) {
            Some([FORMAT]) => {}
            Some(&[format]) => return Err(ReplayError::OtherFormat { path: source.path, format }),
            _ => return Err(ReplayError::NotARecording(source.path)),
        }
        let Some((_, body)) = source.next_record()? else { return Err(source.no_boot()) };
        match source.decode(body)? {
            Note::Header(header) if header.owners > header.services.len() + MAX_SPARE_OWNERS => {
                Err(source.damaged("its header counts more services than it names"))
            }
            Note::Header(header) => Ok((source, *header)),
            Note::Stopped(_) => Err(source.no_boot()),
            _ => Err(source.damaged("it has no header")),
        }
    }

    pub(super) fn no_boot(&self) -> ReplayError {
        ReplayError::NoBoot(self.path.clone())
    }

    /// Gives `None` at the end of the recording.
    pub(super) fn next_step(&mut self) -> Result<Option<Step>, ReplayError> {
        let mut step = Step::default();
        let mut has_begun = false;
        while let Some((kind, body)) = self.next_record()? {
            match kind {
                Kind::BEGIN => {
                    step.begin = self.decode::<Begin>(body)?.after(self.last_begin);
                    self.last_begin = step.begin;
                    has_begun = true;
                }
                Kind::ITEM => self.add_item(&mut step, body)?,
                Kind::NOTE => self.add_note(&mut step, self.decode(body)?),
                Kind::END if has_begun => {
                    step.end = Some(self.decode(body)?);
                    self.ticks += u64::from(matches!(step.begin.kind, StepKind::Tick { .. }));
                    return Ok(Some(step));
                }
                _ => return Err(self.damaged("a record is out of place")),
            }
        }
        // The tick in which a server hung or died is the one most worth running.
        let can_run = has_begun && matches!(step.begin.kind, StepKind::Tick { .. } | StepKind::Input);
        Ok(Some(step).filter(|_| can_run && self.stopped.is_none()))
    }

    pub(super) fn name(&self, number: u32) -> &str {
        self.names.get(number as usize).unwrap_or(&self.names[0])
    }

    fn add_item(&self, step: &mut Step, body: Range<usize>) -> Result<(), ReplayError> {
        let mut bytes = &self.block[body];
        let inlet = rmp::decode::read_int(&mut bytes).map_err(|error| self.damaged(error))?;
        let start = step.items.len();
        step.items.extend_from_slice(bytes);
        step.arrivals.push_back(Arrival::Item { inlet, bytes: start..step.items.len() });
        Ok(())
    }

    fn add_note(&mut self, step: &mut Step, note: Note) {
        match note {
            Note::Header(_) => {}
            Note::Name(name) => self.names.push(name),
            Note::Task { key, is_awaited: true, output } => step.awaited.push((key, output)),
            Note::Task { key, is_awaited: false, output } => step.arrivals.push_back(Arrival::Task(key, output)),
            Note::Value { name, bytes } => step.values.push((name, bytes)),
            Note::Joined { number, player } => step.joins.push_back((number, player)),
            Note::Drain => step.arrivals.push_back(Arrival::Drain),
            Note::Load(change) => step.load = Some(change),
            Note::Gap(what) => step.gaps.push(what),
            Note::Stopped(reason) => self.stopped = Some(reason),
        }
    }

    /// A record's kind, and where its body is in the block.
    fn next_record(&mut self) -> Result<Option<(u8, Range<usize>)>, ReplayError> {
        while self.at == self.block.len() {
            if !self.next_block()? {
                return Ok(None);
            }
        }
        let kind = self.block[self.at];
        let mut rest = &self.block[self.at + 1..];
        let length: usize = rmp::decode::read_int(&mut rest).map_err(|error| self.damaged(error))?;
        if length > rest.len() {
            return Err(self.damaged("a record is longer than its block"));
        }
        let start = self.block.len() - rest.len();
        self.at = start + length;
        Ok(Some((kind, start..self.at)))
    }

    /// Returns false at the end of the file. A kill can leave part of a block there, which is no damage.
    fn next_block(&mut self) -> Result<bool, ReplayError> {
        self.offset = self.next_offset;
        let Some(head) = self.read(8)? else { return Ok(false) };
        let (words, _) = head.as_chunks();
        let length = u32::from_le_bytes(words[0]);
        if length != !u32::from_le_bytes(words[1]) {
            return Err(self.damaged("a block's length fails its check"));
        }
        let Some(compressed) = self.read(length as usize)? else { return Ok(false) };
        let inflated = miniz_oxide::inflate::decompress_to_vec_zlib_with_limit(&compressed, MAX_BLOCK_BYTES);
        self.block = inflated.map_err(|_| self.damaged("a block fails its checksum"))?;
        self.at = 0;
        Ok(true)
    }

    /// Gives `None` if the file has fewer bytes left.
    fn read(&mut self, count: usize) -> Result<Option<Vec<u8>>, ReplayError> {
        let mut bytes = Vec::new();
        if let Err(cause) = (&mut self.file).take(count as u64).read_to_end(&mut bytes) {
            return Err(ReplayError::Unreadable { path: self.path.clone(), cause });
        }
        self.next_offset += bytes.len() as u64;
        Ok(Some(bytes).filter(|bytes| bytes.len() == count))
    }

    fn decode<T: serde::de::DeserializeOwned>(&self, body: Range<usize>) -> Result<T, ReplayError> {
        rmp_serde::from_slice(&self.block[body]).map_err(|error| self.damaged(error))
    }

    fn damaged(&self, cause: impl ToString) -> ReplayError {
        let cause = cause.to_string();
        ReplayError::Damaged { path: self.path.clone(), offset: self.offset, tick: self.ticks, cause }
    }
}
