//! The cluster's part in the kernel's drain.

use playkernel::Config;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;

use crate::link::{Interest, To};
use crate::{Cluster, ClusterSettings, Draining};

pub(crate) fn follow(cx: &mut Cx<Cluster>, settings: &ClusterSettings) -> ServiceResult {
    let default = Config::default().drain_limit;
    let kernels = cx.settings::<Config>()?.drain_limit;
    if settings.drain_limit != default {
        ensure!(
            kernels == default || kernels == settings.drain_limit,
            "the `kernel` and `cluster` sections each have a `drain_limit`; remove the one in `cluster`"
        );
        cx.set_drain_limit(settings.drain_limit);
    }
    cx.at(i32::MAX).on(leave_groups);
    Ok(())
}

fn leave_groups(cluster: &mut Cluster, io: &mut Io, draining: &playkernel::Draining) {
    cluster.is_draining = true;
    for name in cluster.questions.keys() {
        cluster.link().unsubscribe(&Interest::In(To::Group(name)));
    }
    io.out.post(Draining { limit: draining.limit });
}
