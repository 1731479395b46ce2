//! Emptying a server for a rolling deploy.

use std::time::Duration;

use playkernel::prelude::*;

use crate::link::{Interest, To};
use crate::{Cluster, Draining};

pub(crate) fn begin(cx: &mut Cx<Cluster>) {
    if std::mem::replace(&mut cx.is_draining, true) {
        return;
    }
    cx.at(i32::MAX).guard(|_, _: &mut MayJoin| deny("this server is closing; join another"));
    cx.questions.keys().for_each(|name| cx.link().unsubscribe(&Interest::In(To::Group(name))));
    let (limit, began) = (cx.drain_limit, cx.now());
    cx.post(Draining { limit });
    cx.every(Duration::from_millis(100), move |cx, _| {
        if cx.sessions().is_empty() || cx.now() - began >= limit {
            cx.request_shutdown();
        }
    });
}

/// The handler is in place before the boot ends, since without one the signal would end the process.
#[cfg(unix)]
pub(crate) fn on_signal(cx: &mut Cx<Cluster>) {
    use tokio::signal::unix::{SignalKind, signal};
    cx.must_finish("watching for SIGUSR2", async { signal(SignalKind::user_defined2()) }, |cx, signals| {
        let (mut signals, kernel) = (signals?, cx.handle());
        cx.spawn_endless(async move {
            while signals.recv().await.is_some() {
                while kernel.with(begin) == Err(playkernel::HandleError::Full) {
                    tokio::time::sleep(Duration::from_millis(10)).await;
                }
            }
            ServiceResult::Ok(())
        });
        ServiceResult::Ok(())
    });
}
