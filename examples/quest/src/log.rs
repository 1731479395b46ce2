//! Streams a match log, one JSON event to a line, into a kernel.

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};
use std::time::{Duration, Instant};

use encoding_rs_io::DecodeReaderBytesBuilder;
use playkernel::JoinError;
use playkernel::prelude::*;
use playkernel_data::{DataDriver, ProfileLoaded};
use serde::{Deserialize, Deserializer};

use crate::facts::{Frag, Pickup};

pub const MAX_LINE_BYTES: usize = 64 << 10;
const EVENTS_PER_TICK: u64 = 4096;

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {cause}")]
pub struct LogError {
    pub file: String,
    pub line: u64,
    pub cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("the line is longer than {MAX_LINE_BYTES} bytes; put each event on a line of its own")]
    TooLong,
    #[error("the line is not UTF-8; save the log as UTF-8")]
    NotUtf8,
    #[error("{0}; each line is one JSON object, such as {{\"event\":\"join\",\"player\":\"red\"}}")]
    NotAnEvent(String),
    #[error("this event needs a `{0}`")]
    Missing(&'static str),
    #[error("{0:?} is not in the match; a `join` must come first")]
    NotPlaying(String),
    #[error(transparent)]
    Refused(#[from] JoinError),
    #[error("the profile of {0:?} did not load, so nothing from here on was counted")]
    NotLoaded(String),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Join,
    Leave,
    Kill,
    Pickup,
}

/// Borrowed from the line, unless it holds an escape.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// One struct for every kind, since a tagged enum would make serde copy each line first.
#[derive(Deserialize)]
#[serde(expecting = "an event", bound(deserialize = "'de: 'a"))]
struct Line<'a> {
    event: Kind,
    player: Option<Text<'a>>,
    /// A null killer is the map; a missing one is a mistake.
    #[serde(default, deserialize_with = "present")]
    killer: Option<Option<Text<'a>>>,
    victim: Option<Text<'a>>,
    weapon: Option<Text<'a>>,
    item: Option<Text<'a>>,
}

fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(deserializer: D) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

/// Plays a log up to its end or its first bad line, and returns how many events it held.
pub fn play(kernel: &mut Kernel, file: &str, log: impl Read) -> Result<u64, LogError> {
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(log);
    let mut reader = BufReader::with_capacity(64 << 10, text);
    let mut bytes = Vec::new();
    let mut events = 0;
    let started = Instant::now();
    for line in 1.. {
        let error = |cause| LogError { file: file.to_owned(), line, cause };
        let Some(text) = read_line(&mut reader, &mut bytes).map_err(error)? else { break };
        if text.trim().is_empty() {
            continue;
        }
        play_line(kernel, text, started).map_err(error)?;
        events += 1;
        if events % EVENTS_PER_TICK == 0 {
            kernel.tick(started.elapsed());
        }
    }
    Ok(events)
}

fn read_line<'a>(reader: &mut impl BufRead, bytes: &'a mut Vec<u8>) -> Result<Option<&'a str>, Cause> {
    bytes.clear();
    if reader.take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', bytes)? == 0 {
        return Ok(None);
    }
    if bytes.len() > MAX_LINE_BYTES {
        return Err(Cause::TooLong);
    }
    let text = str::from_utf8(bytes).map_err(|_| Cause::NotUtf8)?;
    // Logs that were joined end to end have a byte-order mark where each began.
    Ok(Some(text.trim_start_matches('\u{feff}').trim_ascii_end()))
}

fn play_line(kernel: &mut Kernel, text: &str, started: Instant) -> Result<(), Cause> {
    let line: Line = serde_json::from_str(text)
        .map_err(|error| Cause::NotAnEvent(error.to_string().replace(" at line 1 column", " at column")))?;
    match line.event {
        Kind::Join => join(kernel, &needed("player", line.player)?.0, started)?,
        Kind::Leave => {
            let session = session_of(kernel, needed("player", line.player)?)?;
            kernel.end_session(session);
        }
        Kind::Kill => {
            let by = match needed("killer", line.killer)? {
                Some(killer) => Some(session_of(kernel, killer)?),
                None => None,
            };
            let victim = session_of(kernel, needed("victim", line.victim)?)?;
            kernel.publish(&Frag { by, victim, weapon: needed("weapon", line.weapon)?.0.into() });
        }
        Kind::Pickup => {
            let player = session_of(kernel, needed("player", line.player)?)?;
            kernel.publish(&Pickup { player, item: needed("item", line.item)?.0.into() });
        }
    }
    Ok(())
}

fn session_of(kernel: &mut Kernel, player: Text) -> Result<SessionId, Cause> {
    kernel.sessions().of_player(&player.0).ok_or_else(|| Cause::NotPlaying(player.0.into_owned()))
}

/// A live game would wait for `ProfileLoaded` before it lets a player act. A log has to be held back instead.
fn join(kernel: &mut Kernel, player: &str, started: Instant) -> Result<(), Cause> {
    let session = kernel.start_session(player)?;
    if kernel.service::<DataDriver>().is_none() {
        return Ok(());
    }
    while kernel.sessions().milestone::<ProfileLoaded>(session).is_none() {
        if !kernel.sessions().contains(session) {
            return Err(Cause::NotLoaded(player.to_owned()));
        }
        kernel.wait_for_work(Duration::from_millis(10));
        kernel.tick(started.elapsed());
    }
    Ok(())
}

fn needed<T>(field: &'static str, value: Option<T>) -> Result<T, Cause> {
    value.ok_or(Cause::Missing(field))
}
