//! A second connection, which sends this server's markers back to it. The first never hears its own messages.

use std::sync::Once;

use async_nats::Event;
use futures_util::StreamExt;
use playkernel::{ServiceResult, log};
use tokio::task::JoinSet;

use super::connect::{options, urls};
use crate::ClusterSettings;

/// Dropping it closes the connection.
pub(super) struct Witness {
    _task: JoinSet<()>,
}

impl Witness {
    pub(super) fn open(settings: &ClusterSettings, subject: String) -> Self {
        let settings = settings.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            if let Err(cause) = return_markers(&settings, subject).await {
                warn(&cause);
            }
        });
        Self { _task: task }
    }
}

async fn return_markers(settings: &ClusterSettings, subject: String) -> ServiceResult {
    let urls = urls(settings)?;
    let warning = Once::new();
    let options = options(settings, &urls)?.name(format!("{} (witness)", settings.name)).event_callback(move |event| {
        if let Event::ClientError(cause) = event {
            warning.call_once(|| warn(&cause));
        }
        async {}
    });
    let client = options.retry_on_initial_connect().connect(&urls).await?;
    let mut markers = client.subscribe(subject).await?;
    while let Some(marker) = markers.next().await {
        if let Some(reply) = marker.reply {
            client.publish(reply, Vec::new().into()).await?;
        }
    }
    Ok(())
}

fn warn(cause: &dyn std::fmt::Display) {
    log::warn(format_args!(
        "the cluster's second connection to the broker failed: {cause}; \
         while another client subscribes to the cluster's subjects, each server needs two"
    ));
}
