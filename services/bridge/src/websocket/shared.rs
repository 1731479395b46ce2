//! What the sockets' tasks and the driver share, and the writing that both do.

use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use playkernel::ext::{Inlet, InletError};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::lock::lock;
use super::outputs::OutputQueue;
use super::socket::{Ending, Socket, SocketIo};
use super::stream::append_frame;
use crate::endpoint::{Arrival, Disconnect, Endpoint, Transmit};

/// Frames are gathered into one write until they pass this.
const BYTES_PER_WRITE: usize = 64 << 10;

pub(super) struct Shared {
    state: Mutex<State>,
    /// The only lock that the kernel's thread takes.
    pub(super) outputs: Mutex<OutputQueue>,
    pub(super) inlet: Inlet<Arrival>,
    pub(super) wake_driver: Notify,
    /// The endpoint's time counts from this.
    pub(super) epoch: Instant,
}

pub(super) struct State {
    pub(super) endpoint: Endpoint<Arc<Socket>>,
    /// The tasks that have stopped reading until the inlet has room.
    pub(super) paused: Vec<Waker>,
    /// When the driver will next wake by itself.
    pub(super) driver_due: Option<Duration>,
}

impl Shared {
    pub(super) fn new(endpoint: Endpoint<Arc<Socket>>, inlet: Inlet<Arrival>) -> Self {
        Self {
            state: Mutex::new(State { endpoint, paused: Vec::new(), driver_due: None }),
            outputs: Mutex::default(),
            inlet,
            wake_driver: Notify::new(),
            epoch: Instant::now(),
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Moves the endpoint's arrivals into the inlet. Returns false if some did not fit.
    pub(super) fn deliver_arrivals(&self, state: &mut State) -> bool {
        let arrivals = state.endpoint.arrivals();
        if arrivals.is_empty() {
            return true;
        }
        if let Err(InletError::Closed(())) = self.inlet.send_all(arrivals) {
            arrivals.clear();
        }
        arrivals.is_empty()
    }

    /// Follows up a change to the endpoint that the driver did not make. Returns false if the inlet is full.
    pub(super) fn settle(&self, state: &mut State) -> bool {
        let has_room = self.deliver_arrivals(state);
        let next_timeout = state.endpoint.next_timeout();
        let is_due_sooner = next_timeout.is_some_and(|next| state.driver_due.is_none_or(|due| next < due));
        if !has_room || is_due_sooner || state.endpoint.has_writable() {
            self.wake_driver.notify_one();
        }
        has_room
    }

    /// Writes to a socket from outside its task, which is woken only if it has something to do.
    #[inline]
    pub(super) fn flush(&self, socket: &Socket, buffer: &mut Vec<u8>) {
        let mut io = lock(&socket.io);
        let Some(io) = io.as_mut().filter(|io| io.ending.is_none()) else { return };
        self.write(socket, io, buffer);
        if io.ending.is_some() {
            io.waker.wake_by_ref();
        }
    }

    /// Writes all that the endpoint has for a socket, or as much as that takes. `buffer` is scratch space.
    #[inline]
    pub(super) fn write(&self, socket: &Socket, io: &mut SocketIo, buffer: &mut Vec<u8>) {
        match self.try_write(socket, io, buffer) {
            Ok(ending) => io.ending = ending,
            Err(_) => {
                let mut state = self.lock();
                state.endpoint.handle_disconnect(socket.id, Disconnect::Dropped, self.now());
                self.settle(&mut state);
                io.ending = Some(Ending::Drop);
            }
        }
    }

    #[inline]
    fn try_write(&self, socket: &Socket, io: &mut SocketIo, buffer: &mut Vec<u8>) -> std::io::Result<Option<Ending>> {
        let mut context = Context::from_waker(&io.waker);
        let mut has_more = true;
        loop {
            if io.stream.poll_drain(&mut context)? == Poll::Pending {
                let is_gone = self.lock().endpoint.state(socket.id).is_none();
                return Ok(is_gone.then_some(Ending::Drop));
            }
            if !has_more {
                return Ok(None);
            }
            let last = self.gather(socket, buffer);
            if !buffer.is_empty() {
                io.stream.write(&mut context, buffer)?;
            }
            match last {
                Transmit::Frame => {}
                Transmit::Idle => has_more = false,
                Transmit::Goodbye => return Ok(Some(Ending::Close)),
                Transmit::Gone => return Ok(Some(Ending::Drop)),
            }
        }
    }

    #[inline]
    fn gather(&self, socket: &Socket, buffer: &mut Vec<u8>) -> Transmit {
        buffer.clear();
        let mut state = self.lock();
        loop {
            let last =
                state.endpoint.transmit(socket.id, || self.now(), |frame| append_frame(buffer, socket.format, frame));
            if last != Transmit::Frame || buffer.len() >= BYTES_PER_WRITE {
                return last;
            }
        }
    }
}
