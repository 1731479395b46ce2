//! WebSocket frames over a byte stream.
//!
//! tungstenite reads and checks frames. Ours are written past it, so that all of a socket's go out in one system call.

use std::io::{self, ErrorKind, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tungstenite::protocol::frame::FrameHeader;
use tungstenite::protocol::frame::coding::{Data, OpCode};
use tungstenite::protocol::{Role, WebSocketConfig, WebSocketContext};
use tungstenite::{Error, Message};

use crate::encoding::Format;

const READ_BUFFER_BYTES: usize = 4096;
/// Room for one pong or close frame. While a client reads nothing, only its latest ping is answered.
const CONTROL_BYTES: usize = 256;

/// TCP, or TLS over it.
pub(super) trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for S {}

/// Appends a server's frame with its header.
#[inline]
pub(super) fn append_frame(buffer: &mut Vec<u8>, format: Format, payload: &[u8]) {
    let kind = match format {
        Format::Json if payload.first() != Some(&crate::FEED_MARK) => Data::Text,
        Format::Json | Format::MessagePack => Data::Binary,
    };
    let header = FrameHeader { opcode: OpCode::Data(kind), ..FrameHeader::default() };
    header.format(payload.len() as u64, buffer).expect("writing to memory cannot fail");
    buffer.extend_from_slice(payload);
}

pub(super) struct FrameStream {
    bytes: Box<dyn ByteStream>,
    reader: WebSocketContext,
    /// What the socket has not taken yet, from `sent` on. It ends with a whole frame.
    unsent: Vec<u8>,
    sent: usize,
    needs_flush: bool,
}

impl FrameStream {
    /// `unread` is what came right after the HTTP request.
    pub(super) fn new(bytes: Box<dyn ByteStream>, unread: Vec<u8>, max_frame_bytes: usize) -> Self {
        let config = WebSocketConfig::default()
            .read_buffer_size(READ_BUFFER_BYTES)
            .write_buffer_size(0)
            .max_write_buffer_size(CONTROL_BYTES)
            .max_frame_size(Some(max_frame_bytes))
            .max_message_size(Some(max_frame_bytes));
        let reader = WebSocketContext::from_partially_read(unread, Role::Server, Some(config));
        Self { bytes, reader, unsent: Vec::new(), sent: 0, needs_flush: false }
    }

    /// The next message. The answer to a ping or a close waits for [`poll_drain`](Self::poll_drain).
    #[inline]
    pub(super) fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<Result<Message, Error>> {
        match self.reader.read(&mut Adapter { bytes: &mut *self.bytes, unsent: &mut self.unsent, context }) {
            Err(Error::Io(error)) if error.kind() == ErrorKind::WouldBlock => Poll::Pending,
            result => Poll::Ready(result),
        }
    }

    /// Writes whole frames, and keeps what the socket does not take. Call it only once `poll_drain` is ready.
    #[inline]
    pub(super) fn write(&mut self, context: &mut Context<'_>, frames: &[u8]) -> io::Result<()> {
        let taken = match Pin::new(&mut self.bytes).poll_write(context, frames) {
            Poll::Ready(taken) => taken?,
            Poll::Pending => 0,
        };
        self.unsent.extend_from_slice(&frames[taken..]);
        self.needs_flush = true;
        Ok(())
    }

    /// Puts a frame in line for [`close`](Self::close) to write.
    pub(super) fn queue(&mut self, format: Format, payload: &[u8]) {
        append_frame(&mut self.unsent, format, payload);
    }

    /// Is ready once the socket has taken all that was written.
    #[inline]
    pub(super) fn poll_drain(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        while self.sent < self.unsent.len() {
            let taken = ready!(Pin::new(&mut self.bytes).poll_write(context, &self.unsent[self.sent..]))?;
            if taken == 0 {
                return Poll::Ready(Err(ErrorKind::WriteZero.into()));
            }
            self.sent += taken;
            self.needs_flush = true;
        }
        if self.needs_flush {
            self.unsent = Vec::new();
            self.sent = 0;
            ready!(Pin::new(&mut self.bytes).poll_flush(context))?;
            self.needs_flush = false;
        }
        Poll::Ready(Ok(()))
    }

    /// Writes what is left and a close frame, and then waits for the client to close its side.
    pub(super) async fn close(mut self) -> io::Result<()> {
        std::future::poll_fn(|context| self.poll_drain(context)).await?;
        std::future::poll_fn(|context| {
            // It fails if the client closed first, and then it has written the answer to that.
            _ = self.reader.close(&mut Adapter { bytes: &mut *self.bytes, unsent: &mut self.unsent, context }, None);
            Poll::Ready(())
        })
        .await;
        std::future::poll_fn(|context| self.poll_drain(context)).await?;
        self.bytes.shutdown().await?;
        // Closing with unread bytes would reset the connection, and could cost the client our last frames.
        tokio::io::copy(&mut self.bytes, &mut tokio::io::sink()).await?;
        Ok(())
    }
}

/// Lets tungstenite read the socket, and puts the frames that it writes in line with ours.
struct Adapter<'a, 'b> {
    bytes: &'a mut dyn ByteStream,
    unsent: &'a mut Vec<u8>,
    context: &'a mut Context<'b>,
}

impl Read for Adapter<'_, '_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut buffer = ReadBuf::new(buffer);
        match Pin::new(&mut *self.bytes).poll_read(self.context, &mut buffer) {
            Poll::Ready(Ok(())) => Ok(buffer.filled().len()),
            Poll::Ready(Err(error)) => Err(error),
            Poll::Pending => Err(ErrorKind::WouldBlock.into()),
        }
    }
}

impl Write for Adapter<'_, '_> {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        if self.unsent.len() > CONTROL_BYTES {
            return Err(ErrorKind::WouldBlock.into());
        }
        self.unsent.extend_from_slice(frames);
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
