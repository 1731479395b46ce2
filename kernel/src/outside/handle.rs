//! The way in from other threads.

use std::fmt;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;

use playkernel_bus::Label;

use super::inbox::{Call, Inbox};
use crate::host::Bus;
use crate::replay::inputs::{admit_call, is_onlooker};
use crate::service::{Author, as_service};
use crate::{Cx, Denied, Hook, Kernel, Outcome, Service, Topic};

/// Why a call through a [`Handle`] was not taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HandleError {
    /// Too many calls wait.
    #[error("the kernel's inbox is full; try again after a tick, or raise `handle_capacity`")]
    Full,
    /// The shutdown has begun.
    #[error("the kernel has stopped, and takes no more calls")]
    Stopped,
    /// The kernel's own thread would wait for itself.
    #[error("this is the kernel's own thread, so waiting would never end; call `ask` on the kernel or the `Cx`")]
    OwnThread,
}

/// A fact that was not taken, handed back.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{why}")]
pub struct Unsent<T> {
    /// The fact.
    pub fact: T,
    /// Why the fact was not taken.
    pub why: HandleError,
}

/// Why a question through a [`Handle`] got no yes.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandleAskError {
    /// It was refused.
    #[error(transparent)]
    Denied(#[from] Denied),
    /// It never reached the guards.
    #[error(transparent)]
    Unasked(#[from] HandleError),
}

/// Reaches a kernel from any thread. Sending never blocks, and a call that is taken runs, in order, as its own turn.
#[derive(Clone)]
pub struct Handle(Arc<Inbox>);

struct Publish<T>(T);

impl<T: Topic + Send> Call for Publish<T> {
    #[inline]
    fn run(self, bus: &mut Bus) {
        if admit_call(bus.host(), format_args!("a `{}` that was published", T::NAME)) {
            bus.publish(&self.0);
        }
    }
}

struct PublishRemote<T>(T);

impl<T: Topic + Send> Call for PublishRemote<T> {
    fn run(self, bus: &mut Bus) {
        if admit_call(bus.host(), format_args!("a `{}` that was published", T::NAME)) {
            bus.turn(|turn| turn.publish_remote(&self.0));
        }
    }
}

struct Run<F>(F);

impl<F: FnOnce(&mut Bus) + Send + 'static> Call for Run<F> {
    fn run(self, bus: &mut Bus) {
        (self.0)(bus);
    }
}

impl Handle {
    /// Queues a fact.
    ///
    /// # Errors
    ///
    /// Too many calls wait, or the shutdown has begun. The error holds the fact.
    #[inline]
    pub fn publish<T: Topic + Send>(&self, fact: T) -> Result<(), Unsent<T>> {
        self.0.send(Publish(fact)).map_err(|(Publish(fact), why)| Unsent { fact, why })
    }

    /// Queues a fact for this server's listeners, and then for each net bridge.
    ///
    /// # Errors
    ///
    /// Too many calls wait, or the shutdown has begun. The error holds the fact.
    pub fn publish_remote<T: Topic + Send>(&self, fact: T) -> Result<(), Unsent<T>> {
        self.0.send(PublishRemote(fact)).map_err(|(PublishRemote(fact), why)| Unsent { fact, why })
    }

    /// Queues a question at once. The future gives the answer, on any async runtime.
    pub fn ask<K: Hook + Send>(&self, request: K) -> impl Future<Output = Result<K, HandleAskError>> + Send + use<K> {
        let answer = self.send_ask(request);
        async move {
            let verdict = answer?.await.map_err(|_| HandleError::Stopped)?;
            Ok(verdict?)
        }
    }

    /// Queues a question, and makes this thread wait for the answer.
    ///
    /// # Errors
    ///
    /// It was refused, or it was not taken, or this is the kernel's own thread.
    pub fn ask_blocking<K: Hook + Send>(&self, request: K) -> Result<K, HandleAskError> {
        if std::thread::current().id() == self.0.kernel_thread {
            return Err(HandleError::OwnThread.into());
        }
        let verdict = self.send_ask(request)?.recv().map_err(|_| HandleError::Stopped)?;
        Ok(verdict?)
    }

    /// Queues `work` to run as the service `S`. Its error or panic is a fault.
    #[track_caller]
    pub fn with<S: Service, R: Outcome>(
        &self,
        work: impl FnOnce(&mut Cx<'_, S>) -> R + Send + 'static,
    ) -> Result<(), HandleError> {
        let location = Location::caller();
        self.run(move |bus| {
            let author = Author { service: bus.host().instance::<S>().map(|instance| instance.index), location };
            let host = bus.host();
            if is_onlooker(host, author.service) || admit_call(host, format_args!("the work that {location} sent")) {
                author.run(bus, &Label("handle"), |turn| as_service(turn, |cx| work(cx).into_result()));
            }
        })
    }

    /// Asks `run` to shut down. This works even when the inbox is full.
    pub fn request_shutdown(&self) {
        self.0.request_shutdown();
    }

    /// Whether a service, a handle or a signal has asked for the shutdown. Slow work at the boot should check it.
    pub fn shutdown_requested(&self) -> bool {
        self.0.shutdown_requested()
    }

    fn send_ask<K: Hook + Send>(&self, request: K) -> Result<oneshot::Receiver<Result<K, Denied>>, HandleError> {
        let (reply, answer) = oneshot::channel();
        self.run(move |bus| {
            if !admit_call(bus.host(), format_args!("a `{}` that was asked", K::NAME)) {
                return;
            }
            let verdict = bus.turn(|turn| crate::host::ask(turn, request));
            // The asker may have stopped waiting.
            _ = reply.send(verdict);
        })?;
        Ok(answer)
    }

    fn run(&self, work: impl FnOnce(&mut Bus) + Send + 'static) -> Result<(), HandleError> {
        self.0.send(Run(work)).map_err(|(_, why)| why)
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}

impl Kernel {
    /// A way in for other threads. Their calls are served at the start of each tick, and at once under `run`.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use playkernel::prelude::*;
    /// # #[derive(Debug, serde::Serialize, Topic)]
    /// # #[topic("Combat.Hit")]
    /// # struct Hit(u32);
    /// # let mut game = TestKernel::boot(Kernel::builder())?;
    /// let handle = game.handle();
    /// std::thread::spawn(move || handle.publish(Hit(7))).join().unwrap()?;
    /// game.advance(Duration::from_millis(20));
    /// game.expect(&Hit(7))?;
    /// # Ok::<(), ServiceError>(())
    /// ```
    pub fn handle(&self) -> Handle {
        Handle(self.bus.host().outside.inbox.clone())
    }

    /// Whether a service, a handle, a signal or the end of a drain has asked for the shutdown.
    ///
    /// A host with its own loop should check it in each frame, and then call [`shutdown`](Self::shutdown). If the host
    /// never has, a tick that comes a second after a signal shuts down and ends the process.
    pub fn shutdown_requested(&self) -> bool {
        let inbox = &self.bus.host().outside.inbox;
        inbox.note_polled();
        inbox.shutdown_requested()
    }

    /// Sleeps until another thread brings work, for `timeout` at most. It serves nothing itself.
    pub fn wait_for_work(&self, timeout: Duration) {
        self.bus.host().outside.inbox.wait_for_work(timeout);
    }
}

impl<S: 'static> Cx<'_, S> {
    /// A way in for other threads.
    pub fn handle(&self) -> Handle {
        Handle(self.turn.host_ref().outside.inbox.clone())
    }

    /// Asks `run` to shut down once this tick is over.
    pub fn request_shutdown(&self) {
        self.handle().request_shutdown();
    }
}
