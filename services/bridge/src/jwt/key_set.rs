//! Keys that change while the server runs. One task loads them, and each check reads the latest.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use playkernel::files::{FileError, read_text};
use playkernel::log;
use playkernel_http::{FetchError, Url, UrlError, fetch};
use playkernel_tls::{TlsError, Trust};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};
use tokio_rustls::rustls::ClientConfig;

use super::keys::{Key, ParseError, parse_file, parse_published};

const MAX_BYTES: usize = 1 << 20;
const FETCH_TIME: Duration = Duration::from_secs(5);
/// However many tokens name unknown keys, a provider is left alone for this long after each fetch.
const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(15);
const TIME_BETWEEN_WARNINGS: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub(super) enum LoadError {
    #[error("the key set's URL is wrong: {0}")]
    Url(#[from] UrlError),
    #[error(transparent)]
    Tls(#[from] TlsError),
    #[error(transparent)]
    Fetch(#[from] FetchError),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Parse(#[from] ParseError),
    #[error("{} holds no key that can check tokens", .0.display())]
    Empty(PathBuf),
}

pub(super) enum Source {
    Url(Url, Arc<ClientConfig>),
    File(PathBuf),
}

impl Source {
    pub(super) fn url(url: &str) -> Result<Self, LoadError> {
        let url: Url = url.parse()?;
        let trust = if url.is_secure() { Trust::System } else { Trust::Nobody };
        Ok(Self::Url(url, playkernel_tls::client(trust, None)?.into()))
    }

    /// Reads the file once, so that a wrong one stops the boot.
    pub(super) fn file(path: PathBuf) -> Result<Self, LoadError> {
        if load_file(&path)?.is_empty() {
            return Err(LoadError::Empty(path));
        }
        Ok(Self::File(path))
    }

    async fn load(&self) -> Result<Vec<Key>, LoadError> {
        match self {
            Self::Url(url, tls) => Ok(parse_published(&fetch(url, tls.clone(), MAX_BYTES, FETCH_TIME).await?)?),
            Self::File(path) => {
                let path = path.clone();
                playkernel::blocking(move || load_file(&path)).await
            }
        }
    }
}

fn load_file(path: &Path) -> Result<Vec<Key>, LoadError> {
    Ok(parse_file(&read_text(path)?)?)
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url, _) => url.fmt(f),
            Self::File(path) => path.display().fmt(f),
        }
    }
}

/// The keys, as of the last attempt to load them.
#[derive(Clone, Default)]
pub(super) struct Snapshot {
    pub(super) keys: Arc<[Key]>,
    /// When that attempt began.
    pub(super) asked_at: Option<Instant>,
    /// Whether it failed, so that the keys are from an earlier one.
    pub(super) has_failed: bool,
}

pub(super) struct KeySet {
    latest: watch::Sender<Snapshot>,
    wanted: Notify,
}

impl KeySet {
    pub(super) fn new() -> Self {
        Self { latest: watch::Sender::default(), wanted: Notify::new() }
    }

    pub(super) fn watch(&self) -> watch::Receiver<Snapshot> {
        self.latest.subscribe()
    }

    /// Has the keys loaded again as soon as that is allowed.
    pub(super) fn request_refresh(&self) {
        self.wanted.notify_one();
    }

    /// Loads the keys, and again every `refresh` or when that is requested. It never ends.
    pub(super) async fn keep_fresh(self: Arc<Self>, source: Source, refresh: Duration) -> io::Result<()> {
        let shortest_pause = SHORTEST_PAUSE.min(refresh);
        let mut warnings = Warnings::default();
        loop {
            // This load serves the requests that have been made so far.
            _ = timeout(Duration::ZERO, self.wanted.notified()).await;
            let asked_at = Some(Instant::now());
            let loaded = source.load().await;
            warnings.report(&source, &loaded);
            let has_failed = loaded.is_err();
            let keys = loaded.map_or_else(|_| self.latest.borrow().keys.clone(), Arc::from);
            self.latest.send_replace(Snapshot { keys, asked_at, has_failed });

            let pause = if has_failed { PAUSE_AFTER_FAILURE.min(refresh) } else { refresh };
            sleep(shortest_pause).await;
            _ = timeout(pause - shortest_pause, self.wanted.notified()).await;
        }
    }
}

/// Logs trouble when it begins, once a minute while it lasts, and when it is over.
#[derive(Default)]
struct Warnings {
    last: Option<Instant>,
}

impl Warnings {
    fn report(&mut self, source: &Source, loaded: &Result<Vec<Key>, LoadError>) {
        match loaded {
            Err(error) => self.warn(format_args!(
                "the token keys cannot be loaded from {source}: {error}; any that were loaded before stay in use"
            )),
            Ok(keys) if keys.is_empty() => {
                self.warn(format_args!("{source} holds no key that can check tokens, so every token is refused"));
            }
            Ok(_) => {
                if self.last.take().is_some() {
                    log::info(format_args!("the token keys have been loaded from {source} again"));
                }
            }
        }
    }

    fn warn(&mut self, text: fmt::Arguments<'_>) {
        if self.last.is_none_or(|last| last.elapsed() >= TIME_BETWEEN_WARNINGS) {
            self.last = Some(Instant::now());
            log::warn(text);
        }
    }
}
