//! Async and blocking work on tokio, with the result brought back to the kernel's thread.

use std::any::{Any, TypeId, type_name};
use std::collections::{BTreeMap, VecDeque};
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::task::Poll;

use playkernel_bus::{Hub, Label, Subject, catch};
use tokio::runtime::{self, Runtime};
use tokio::task::AbortHandle;

use crate::host::{Bus, Host, Turn};
use crate::replay::inputs::is_onlooker;
use crate::replay::{TaskKey, outputs};
use crate::service::Author;
use crate::{Connection, Cx, FaultKind, Outcome, Role, ServiceError, ServiceResult};

const LABEL: &str = "task";

/// A task's output, or the message of its panic.
pub(crate) type Output = Result<Box<dyn Any + Send>, String>;
pub(super) type Finished = (u64, Output);
type Then = Box<dyn FnOnce(Turn<'_>, Box<dyn Any + Send>) -> ServiceResult>;

pub(super) enum Failure {
    /// What `then` returned.
    Error(ServiceError),
    /// The message of a panic, in the task or in `then`.
    Panic(String),
}

/// When the kernel waits for a task.
#[derive(PartialEq)]
pub(super) enum Waited {
    /// It is endless.
    Never,
    InTests,
    /// At the boot and the shutdown too, which call it this.
    Always(String),
}

impl Waited {
    pub(super) fn must_finish(&self) -> Option<&str> {
        if let Self::Always(what) = self { Some(what) } else { None }
    }
}

pub(crate) struct Task {
    then: Then,
    pub(super) author: Author,
    pub(super) connection: Connection,
    /// It is `None` in a replay, where the task never runs.
    abort: Option<AbortHandle>,
    pub(super) waited: Waited,
    pub(crate) output: Option<Output>,
    pub(crate) output_type: TypeId,
    /// What a recording calls it.
    pub(super) key: Option<Box<TaskKey>>,
}

/// The tasks under way, oldest first. It lives in the hub, where disconnecting can reach it.
#[derive(Default)]
struct UnderWay(BTreeMap<u64, Task>);

pub(crate) struct Tasks {
    /// Our own runtime, made on first use unless the host lent one.
    own: Option<Runtime>,
    pub(crate) runtime: Option<runtime::Handle>,
    /// Tasks whose output has come, in that order.
    ready: VecDeque<u64>,
    /// In a test, results wait to be asked for, so that threads cannot change the order of play.
    pub(crate) held_back: bool,
    pub(super) last_id: u64,
    limit: usize,
}

impl Tasks {
    pub(super) fn new(limit: usize) -> Self {
        Self { own: None, runtime: None, ready: VecDeque::new(), held_back: false, last_id: 0, limit }
    }

    fn runtime(&mut self) -> std::io::Result<runtime::Handle> {
        if let Some(runtime) = &self.runtime {
            return Ok(runtime.clone());
        }
        let own = runtime::Builder::new_multi_thread().thread_name("playkernel-task").enable_all().build()?;
        let handle = own.handle().clone();
        self.own = Some(own);
        self.runtime = Some(handle.clone());
        Ok(handle)
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        // A plain drop would wait for blocking work, which cannot be cancelled.
        if let Some(runtime) = self.own.take() {
            runtime.shutdown_background();
        }
    }
}

pub(crate) fn under_way(hub: &mut Hub<Host>) -> &mut BTreeMap<u64, Task> {
    &mut hub.extension_or_default::<UnderWay>().0
}

impl<S: 'static> Cx<'_, S> {
    /// Runs `future` on tokio, then `then` on the kernel's thread. It is cancelled by disconnecting, or with its owner.
    ///
    /// ```
    /// # use playkernel::prelude::*;
    /// # async fn fetch_price() -> u32 { 25 }
    /// struct Shop {
    ///     price: u32,
    /// }
    /// impl Service for Shop {
    ///     fn start(cx: &mut Cx<Self>) -> ServiceResult {
    ///         cx.spawn(fetch_price(), |cx, price| cx.price = price);
    ///         Ok(())
    ///     }
    /// }
    ///
    /// let mut game = TestKernel::of(Shop { price: 0 })?;
    /// game.finish_tasks()?;
    /// assert_eq!(game.service::<Shop>().unwrap().price, 25);
    /// # Ok::<(), ServiceError>(())
    /// ```
    #[track_caller]
    pub fn spawn<T: Send + 'static, R: Outcome>(
        &mut self,
        future: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Connection {
        self.start_task(Waited::InTests, future, then)
    }

    /// Runs blocking `work` on another thread, then `then` on the kernel's.
    ///
    /// Once it has begun it cannot be stopped: cancelling discards its result.
    #[track_caller]
    pub fn spawn_blocking<T: Send + 'static, R: Outcome>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
        then: impl FnOnce(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Connection {
        self.spawn(blocking(work), then)
    }

    /// Runs `future` on tokio, then `then` on the kernel's thread. The kernel waits for both after this service's
    /// `init`, `start` and `stop`.
    ///
    /// While it is waited for, an error from `then` fails that step. So does the deadline, which names it as `what`.
    #[track_caller]
    pub fn must_finish<T: Send + 'static, R: Outcome>(
        &mut self,
        what: impl Into<String>,
        future: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Connection {
        self.start_task(Waited::Always(what.into()), future, then)
    }

    /// Runs a loop, such as a listening socket's, until it is cancelled. Its error is a fault. No test waits for it.
    #[track_caller]
    pub fn spawn_endless<E: Into<ServiceError> + Send + 'static>(
        &mut self,
        future: impl Future<Output = Result<(), E>> + Send + 'static,
    ) -> Connection {
        self.start_task(Waited::Never, future, |cx, result| {
            let host = cx.turn.host_ref();
            if result.is_err() && !is_onlooker(host, Some(cx.instance.index)) {
                host.tape.gap(format!("the failure of an endless task of {}", cx.instance.name));
            }
            result.map_err(Into::into)
        })
    }

    #[track_caller]
    fn start_task<T: Send + 'static, R: Outcome>(
        &mut self,
        waited: Waited,
        future: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Cx<'_, S>, T) -> R + 'static,
    ) -> Connection {
        self.refuse_priority("a task");
        let terms = self.terms();
        let author = self.author();
        let instance = self.instance.clone();
        let Some((id, runtime)) = admit(&mut self.turn) else { return Connection::default() };
        let host = self.turn.host();
        let inbox = host.outside.inbox.clone();
        let is_taped = host.tape.is_on() && !is_onlooker(host, author.service);
        let is_withheld = is_taped && host.tape.is_replaying();
        let mut key = None;
        if is_taped && waited != Waited::Never {
            let taped = host.tape.next_task_key(instance.name, type_name::<T>());
            if is_withheld {
                host.tape.task_ids.insert(taped.clone(), id);
            }
            key = Some(Box::new(taped));
        }
        let then: Then = Box::new(move |turn, output| {
            then(&mut Cx::new(turn, &instance), *output.downcast().expect("a task gets its own output")).into_result()
        });
        let work = async move {
            let mut future = pin!(future);
            let caught = poll_fn(|context| match catch(|| future.as_mut().poll(context)) {
                Ok(poll) => poll.map(|output| Ok(Box::new(output) as _)),
                Err(panic) => Poll::Ready(Err(panic)),
            });
            let output = caught.await;
            let mut state = inbox.lock();
            state.finished.push((id, output));
            inbox.announce(state);
        };
        let subject = match waited.must_finish() {
            Some(what) => Subject::new(Role::Task, what.to_owned()),
            None => Subject::new(Role::Task, LABEL),
        };
        self.turn.hub().register(
            terms,
            subject,
            Rc::new(()),
            |hub, wire| {
                let connection = wire.connection();
                let abort = if is_withheld { None } else { Some(runtime.spawn(work).abort_handle()) };
                let output_type = TypeId::of::<T>();
                let task = Task { then, author, connection, abort, waited, output: None, output_type, key };
                under_way(hub).insert(id, task);
            },
            move |hub, wire| {
                if let Some(task) = under_way(hub).remove(&id) {
                    if let Some(abort) = &task.abort {
                        abort.abort();
                    }
                    hub.discard(task, Some(wire.caller()), LABEL);
                }
            },
        )
    }
}

/// Blocking work as a future. If that is dropped before the work has begun, the work never begins.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let mut set = tokio::task::JoinSet::new();
    set.spawn_blocking(work);
    match set.join_next().await.expect("the set holds one task").map_err(tokio::task::JoinError::try_into_panic) {
        Ok(output) => output,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn admit(turn: &mut Turn<'_>) -> Option<(u64, runtime::Handle)> {
    let count = under_way(turn.hub()).len();
    let tasks = &mut turn.host().outside.tasks;
    tasks.last_id += 1;
    if count >= tasks.limit {
        turn.host().limits.tasks.hit();
        let message = format!("{count} tasks are under way, so this one is refused; raise `max_tasks`");
        turn.outbox().fault(FaultKind::Overflow, LABEL, message);
        return None;
    }
    match tasks.runtime() {
        Ok(runtime) => Some((tasks.last_id, runtime)),
        Err(error) => {
            let message = format!("the async runtime could not start, so the task did not: {error}");
            turn.outbox().fault(FaultKind::Error, LABEL, message);
            None
        }
    }
}

/// Moves outputs from the inbox to their tasks.
pub(super) fn collect(turn: &mut Turn<'_>) {
    let finished = std::mem::take(&mut turn.host().outside.inbox.lock().finished);
    for (id, output) in finished {
        match under_way(turn.hub()).get_mut(&id) {
            Some(task) => task.output = Some(output),
            None => turn.hub().discard(output, None, LABEL),
        }
        let tasks = &mut turn.host().outside.tasks;
        if !tasks.held_back {
            tasks.ready.push_back(id);
        }
    }
}

/// Gives a finished task's output to its service. `failed` is told of an error, or of a panic's message.
///
/// `is_awaited` says that the boot or the shutdown has waited for it.
pub(super) fn deliver(
    turn: &mut Turn<'_>,
    id: u64,
    is_awaited: bool,
    failed: impl FnOnce(&mut Turn<'_>, &str, Failure),
) {
    let Some(task) = under_way(turn.hub()).remove(&id) else { return };
    let Task { then, author, connection, output: Some(output), waited, key, .. } = task else { return };
    if let Some(key) = key {
        outputs::record(turn.host(), &key, is_awaited, &output);
    }
    turn.hub().disconnect(connection);
    turn.host().schedule.load.charge(author.service);
    let caller = author.caller(turn.host());
    let what = waited.must_finish().unwrap_or(LABEL);
    turn.acting_as(&caller, &Label(what), |mut turn| {
        match output.and_then(|output| catch(|| then(turn.reborrow(), output))) {
            Ok(Ok(())) => {}
            Ok(Err(error)) => failed(&mut turn, what, Failure::Error(error)),
            Err(panic) => failed(&mut turn, what, Failure::Panic(panic)),
        }
    });
}

pub(crate) fn deliver_as_turn(bus: &mut Bus, id: u64) {
    bus.turn(|turn| {
        deliver(turn, id, false, |turn, what, failure| match failure {
            Failure::Error(error) => turn.reborrow().handle(|_| Err(error)),
            Failure::Panic(panic) => turn.outbox().fault(FaultKind::Panic, what, panic),
        });
    });
}

pub(super) fn deliver_finished(bus: &mut Bus) {
    bus.turn(collect);
    while let Some(id) = bus.host_mut().outside.tasks.ready.pop_front() {
        deliver_as_turn(bus, id);
    }
}

/// Cancels the tasks of a service that has stopped.
pub(crate) fn cancel_service(turn: &mut Turn<'_>, service: usize) {
    let own = under_way(turn.hub()).values().filter(|task| task.author.service == Some(service as u32));
    let connections: Vec<_> = own.map(|task| task.connection).collect();
    for connection in connections {
        turn.hub().disconnect(connection);
    }
}
