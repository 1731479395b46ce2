//! Serves a folder's files with tower-http, and nothing from outside that folder.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;

use http_body_util::BodyExt;
use hyper::header::{CONTENT_TYPE, ETAG, HeaderValue, IF_RANGE, LAST_MODIFIED, RANGE, X_CONTENT_TYPE_OPTIONS};
use hyper::http::request::Parts;
use hyper::{Request, Response, StatusCode, Uri};
use tower_http::services::fs::{Backend, DefaultServeDirFallback, ServeDir, TokioBackend, TokioFile};

use crate::body::Body;
use crate::descriptors::{Visitors, is_reserved};

/// The one name that begins with a dot and is meant for the public.
const WELL_KNOWN: &str = ".well-known";

/// Why a file that may be there was not served.
#[derive(Debug, thiserror::Error)]
pub enum FolderError {
    /// Opening it would take one of the process's last file descriptors.
    #[error("no file descriptor can be spared; raise `ulimit -n`")]
    NoDescriptor,
    /// The system could not read it.
    #[error("a file cannot be read: {0}")]
    Unreadable(io::Error),
}

/// A folder of files. Hidden files are not served, and neither is a link that leads to one or out of the folder.
pub struct Folder {
    /// With no slash at its end, so the root's is empty.
    prefix: String,
    files: ServeDir<DefaultServeDirFallback, Confined>,
}

impl Folder {
    /// Serves `folder` under the path `prefix`, such as `/` or `/assets`.
    ///
    /// # Errors
    ///
    /// The folder cannot be listed, or holds the working directory, where a server keeps its database and settings.
    pub fn new(prefix: &str, folder: &Path) -> io::Result<Self> {
        // Links are followed for each request and not here, so that a deploy can point one at a new folder.
        let root = std::path::absolute(folder)?;
        root.read_dir()?;
        if std::env::current_dir()?.canonicalize()?.starts_with(root.canonicalize()?) {
            return Err(io::Error::other(
                "the server runs in it, so its database and settings could be downloaded; move the page's files to a \
                 folder of their own",
            ));
        }
        let prefix = prefix.trim_end_matches('/').to_owned();
        let files = ServeDir::with_backend(&root, Confined { root: root.as_path().into() });
        Ok(Self { files: files.redirect_path_prefix(&prefix).ignore_multi_range_requests(true), prefix })
    }

    /// Answers a `GET` or a `HEAD`. Gives `None` if the path names no file that may be served.
    ///
    /// # Errors
    ///
    /// The file could not be opened, for a reason that is not the client's.
    pub async fn respond(&self, head: &Parts) -> Result<Option<Response<Body>>, FolderError> {
        if head.uri.path() == self.prefix {
            return Ok(self.redirect_inside(&head.uri));
        }
        let Some(mut request) = self.relative_request(head) else { return Ok(None) };
        let response = self.call(request.clone()).await?;
        // tower-http ignores `If-Range`, and would let a resumed download mix two versions of a file.
        if let (Some(response), Some(version)) = (&response, head.headers.get(IF_RANGE))
            && response.headers().get(ETAG) != Some(version)
            && response.headers().get(LAST_MODIFIED) != Some(version)
        {
            request.headers_mut().remove(RANGE);
            return self.call(request).await;
        }
        Ok(response)
    }

    /// Sends `/assets` to `/assets/`, where its page's relative links work.
    fn redirect_inside(&self, uri: &Uri) -> Option<Response<Body>> {
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let head = Response::builder().status(StatusCode::TEMPORARY_REDIRECT);
        head.header("location", format!("{}/{query}", self.prefix)).body(Body::default()).ok()
    }

    fn relative_request(&self, head: &Parts) -> Option<Request<()>> {
        let path = head.uri.path();
        // A redirect to `//name/` or `/\name/` would send a browser to another host.
        if path.contains("//") || path.contains('\\') {
            return None;
        }
        let rest = head.uri.path_and_query()?.as_str().strip_prefix(&self.prefix)?;
        if !rest.starts_with('/') {
            return None;
        }
        let mut request = Request::builder().method(&head.method).uri(rest).body(()).ok()?;
        request.headers_mut().clone_from(&head.headers);
        Some(request)
    }

    async fn call(&self, request: Request<()>) -> Result<Option<Response<Body>>, FolderError> {
        let mut response = match self.files.clone().try_call(request).await {
            Ok(response) if response.status() == StatusCode::NOT_FOUND => return Ok(None),
            Ok(response) => response.map(BodyExt::boxed_unsync),
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) if error.kind() == ErrorKind::QuotaExceeded => return Err(FolderError::NoDescriptor),
            Err(error) => return Err(FolderError::Unreadable(error)),
        };
        let headers = response.headers_mut();
        headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        if let Some(with_charset) = headers.get(CONTENT_TYPE).and_then(as_utf8) {
            headers.insert(CONTENT_TYPE, with_charset);
        }
        Ok(Some(response))
    }
}

fn as_utf8(content_type: &HeaderValue) -> Option<HeaderValue> {
    let text = content_type.to_str().ok().filter(|name| name.starts_with("text/"))?;
    format!("{text}; charset=utf-8").parse().ok()
}

/// The file system, as far as it may be seen. tower-http itself refuses `..`, but follows any link.
#[derive(Clone)]
struct Confined {
    root: Arc<Path>,
}

impl Confined {
    /// Gives where `path` really is, or `NotFound` if that is hidden, outside the folder, or a pipe or a device.
    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        // Whatever is wrong with a name, such as its length, is the client's doing.
        let real = path.canonicalize().map_err(|_| ErrorKind::NotFound)?;
        let is_public = is_visible(path, &self.root) && is_visible(&real, &self.root.canonicalize()?);
        if is_public && (real.is_file() || real.is_dir()) { Ok(real) } else { Err(ErrorKind::NotFound.into()) }
    }

    fn resolve_file(&self, path: &Path) -> io::Result<PathBuf> {
        let real = self.resolve(path)?;
        if real.is_dir() {
            return Err(ErrorKind::NotFound.into());
        }
        // tower-http's file does not show its descriptor, so this one stands in for it.
        if is_reserved(&std::fs::File::open(&real)?, Visitors::Players) {
            return Err(ErrorKind::QuotaExceeded.into());
        }
        Ok(real)
    }
}

fn is_visible(path: &Path, root: &Path) -> bool {
    let Ok(inside) = path.strip_prefix(root) else { return false };
    inside.iter().all(|name| name == WELL_KNOWN || !name.as_encoded_bytes().starts_with(b"."))
}

type Pending<T> = Pin<Box<dyn Future<Output = io::Result<T>> + Send>>;

impl Backend for Confined {
    type File = TokioFile;
    type Metadata = std::fs::Metadata;
    type OpenFuture = Pending<TokioFile>;
    type MetadataFuture = Pending<std::fs::Metadata>;

    fn open(&self, path: PathBuf) -> Self::OpenFuture {
        let confined = self.clone();
        Box::pin(async move {
            let real = playkernel::blocking(move || confined.resolve_file(&path)).await?;
            TokioBackend.open(real).await
        })
    }

    fn metadata(&self, path: PathBuf) -> Self::MetadataFuture {
        let confined = self.clone();
        Box::pin(playkernel::blocking(move || confined.resolve(&path)?.metadata()))
    }
}
