//! A second connection, which replies to this server's echo requests. The first never hears its own messages.

use std::sync::Once;

use async_nats::Event;
use futures_util::StreamExt;
use playkernel::{ServiceResult, log};
use tokio::task::JoinSet;

use super::connect::{options, urls};
use crate::settings::ClusterSettings;

/// Dropping it closes the connection.
pub(super) struct Echo {
    _task: JoinSet<()>,
}

impl Echo {
    pub(super) fn open(settings: &ClusterSettings, subject: String) -> Self {
        let settings = settings.clone();
        let mut task = JoinSet::new();
        task.spawn(async move {
            if let Err(cause) = reply_to_all(&settings, subject).await {
                warn(&cause);
            }
        });
        Self { _task: task }
    }
}

async fn reply_to_all(settings: &ClusterSettings, subject: String) -> ServiceResult {
    let urls = urls(settings)?;
    let warning = Once::new();
    let options = options(settings, &urls)?.name(format!("{} (witness)", settings.name)).event_callback(move |event| {
        if let Event::ClientError(cause) = event {
            warning.call_once(|| warn(&cause));
        }
        async {}
    });
    let client = options.retry_on_initial_connect().connect(&urls).await?;
    let mut requests = client.subscribe(subject).await?;
    while let Some(request) = requests.next().await {
        if let Some(reply) = request.reply {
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
