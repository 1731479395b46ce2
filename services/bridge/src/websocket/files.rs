//! The game's pages and folders.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use playkernel_http::http::header::{CACHE_CONTROL, CONTENT_LENGTH};
use playkernel_http::http::request::Parts;
use playkernel_http::http::{HeaderValue, Method, Response, StatusCode};
use playkernel_http::{Body, Bytes, whole_body};

use super::limits::SocketLimits;

const CLIENT_PATH: &str = "/playkernel.js";

#[derive(Default)]
pub(crate) struct Files {
    pages: HashMap<String, Bytes>,
    #[cfg(feature = "folders")]
    folders: Vec<playkernel_http::Folder>,
}

impl Files {
    pub(crate) fn add_page(&mut self, path: &str, body: Vec<u8>) {
        self.add_client();
        self.pages.insert(path.to_owned(), body.into());
    }

    #[cfg(feature = "folders")]
    pub(crate) fn add_folder(&mut self, folder: playkernel_http::Folder) {
        self.add_client();
        self.folders.push(folder);
    }

    fn add_client(&mut self) {
        self.pages.entry(CLIENT_PATH.into()).or_insert(include_str!("../../web/playkernel.js").into());
    }

    pub(crate) fn page_paths(&self) -> Vec<String> {
        self.pages.keys().cloned().collect()
    }

    /// Gives the page that a request asks for, if there is one.
    pub(super) fn page(&self, head: &Parts) -> Option<Response<Body>> {
        if !is_reading(head) {
            return None;
        }
        let sent = head.uri.path();
        let decoded = percent_decode_str(sent).decode_utf8_lossy();
        let (path, body) = self.pages.get_key_value(sent).or_else(|| self.pages.get_key_value(&*decoded))?;
        let mut response = playkernel_http::response(StatusCode::OK, &content_type(path), body.clone());
        response.headers_mut().insert(CONTENT_LENGTH, body.len().into());
        Some(always_revalidated(response.map(whole_body)))
    }

    /// Gives the file that a request asks for, from the first folder that has it.
    #[cfg(feature = "folders")]
    pub(super) async fn file(&self, head: &Parts, limits: &SocketLimits) -> Option<Response<Body>> {
        use playkernel_http::FolderError;

        use crate::http::Response as Answer;

        if !is_reading(head) {
            return None;
        }
        for folder in &self.folders {
            match folder.respond(head).await {
                Ok(None) => {}
                Ok(Some(response)) => return Some(always_revalidated(response)),
                Err(FolderError::NoDescriptor) => {
                    limits.open_files.hit();
                    return Some(Answer::refusal(StatusCode::SERVICE_UNAVAILABLE, "the server is full").into_wire());
                }
                Err(FolderError::Unreadable(_)) => {
                    limits.unreadable_files.hit();
                    return Some(Answer::failure().into_wire());
                }
            }
        }
        None
    }

    #[cfg(not(feature = "folders"))]
    pub(super) async fn file(&self, _: &Parts, _: &SocketLimits) -> Option<Response<Body>> {
        None
    }
}

fn is_reading(head: &Parts) -> bool {
    head.method == Method::GET || head.method == Method::HEAD
}

/// So that no browser runs an old page against a new server.
fn always_revalidated(mut response: Response<Body>) -> Response<Body> {
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    response
}

/// A path with no extension, such as `/`, is a page.
fn content_type(path: &str) -> String {
    let extension = std::path::Path::new(path).extension().and_then(|extension| extension.to_str()).unwrap_or("html");
    match mime_guess::from_ext(extension).first_or_octet_stream() {
        text if text.type_() == "text" => format!("{text}; charset=utf-8"),
        other => other.to_string(),
    }
}
