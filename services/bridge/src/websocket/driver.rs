//! The one task that gives the endpoint each tick's output and its timeouts, and writes what follows.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinSet, coop};
use tokio::time::sleep_until;

use super::lock::lock;
use super::shared::Shared;
use super::socket::Socket;

/// Timeouts this close together are handled together, so that many clients' heartbeats cost few wake-ups.
const TIMER_STEP: Duration = Duration::from_millis(20);
/// Past this many sockets, the writing is spread over the runtime's threads.
const SOCKETS_PER_TASK: usize = 1024;

struct Step {
    writable: Vec<Arc<Socket>>,
    due: Option<Duration>,
    is_inlet_full: bool,
}

pub(super) async fn drive(shared: Arc<Shared>) -> io::Result<()> {
    let mut writers = JoinSet::new();
    loop {
        let Step { mut writable, due, is_inlet_full } = step(&shared);
        while writable.len() > SOCKETS_PER_TASK {
            let part = writable.split_off(writable.len() - SOCKETS_PER_TASK);
            writers.spawn(flush_all(shared.clone(), part));
        }
        flush_all(shared.clone(), writable).await;
        while writers.join_next().await.is_some() {}
        let wake_at = due.and_then(|due| shared.epoch.checked_add(due));
        tokio::select! {
            biased;
            () = shared.wake_driver.notified() => {}
            () = shared.inlet.wait_for_room(), if is_inlet_full => {}
            () = sleep_until(wake_at.unwrap_or(shared.epoch)), if wake_at.is_some() => {}
        }
    }
}

/// Writes the kernel's last output, and a goodbye to every client that has had none.
pub(super) async fn say_goodbye(shared: Arc<Shared>) {
    let mut writable = step(&shared).writable;
    {
        let mut state = shared.lock();
        state.endpoint.handle_shutdown(shared.now());
        writable.append(&mut state.endpoint.take_writable());
    }
    flush_all(shared, writable).await;
}

fn step(shared: &Shared) -> Step {
    let mut state = shared.lock();
    let now = shared.now();
    // Taken under the endpoint's lock, so that outputs keep their order.
    let outputs = lock(&shared.outputs).take();
    for output in outputs {
        state.endpoint.handle_output(output, now);
    }
    shared.deliver_arrivals(&mut state);
    state.endpoint.handle_timeout(now);
    let is_inlet_full = !shared.deliver_arrivals(&mut state);
    if !is_inlet_full {
        for task in state.paused.drain(..) {
            task.wake();
        }
    }
    state.driver_due = state.endpoint.next_timeout();
    let due = state.driver_due.map(|due| due.max(now + TIMER_STEP));
    Step { writable: state.endpoint.take_writable(), due, is_inlet_full }
}

async fn flush_all(shared: Arc<Shared>, sockets: Vec<Arc<Socket>>) {
    // With tokio's budget, all but the first sockets would be left to their own tasks.
    coop::unconstrained(async {
        let mut buffer = Vec::new();
        for socket in sockets {
            shared.flush(&socket, &mut buffer);
        }
    })
    .await;
}
