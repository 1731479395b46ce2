//! Bodies: reading one within a limit, and making one to send.

use std::io;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::{Body as _, Bytes, Incoming};

/// A response's body, which may be read from a file as it is sent.
pub type Body = UnsyncBoxBody<Bytes, io::Error>;

/// Why a body could not be read.
#[derive(Debug, thiserror::Error)]
pub enum BodyError {
    /// It passed the limit, which is given here in bytes.
    #[error("the body is larger than {0} bytes")]
    TooLarge(usize),
    /// It was malformed, or the socket failed.
    #[error("the body did not arrive whole: {0}")]
    Broken(Box<dyn std::error::Error + Send + Sync>),
}

/// Makes a body of bytes that are already in memory.
pub fn whole_body(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(|never| match never {}).boxed_unsync()
}

/// Reads a whole body into memory. One that says that it is too large is refused before any of it is read.
///
/// # Errors
///
/// It is larger than `max_bytes`, or it broke off.
pub async fn read_body(body: Incoming, max_bytes: usize) -> Result<Vec<u8>, BodyError> {
    if body.size_hint().lower() > max_bytes as u64 {
        return Err(BodyError::TooLarge(max_bytes));
    }
    let mut body = Limited::new(body, max_bytes);
    // Copied as it comes, since keeping each tiny chunk would cost far more than its bytes.
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        match frame {
            Ok(frame) => bytes.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Err(error) if error.is::<LengthLimitError>() => return Err(BodyError::TooLarge(max_bytes)),
            Err(error) => return Err(BodyError::Broken(error)),
        }
    }
    Ok(bytes)
}
