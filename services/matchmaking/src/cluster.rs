//! Carries matchmaking's packets through the cluster: as shared facts to every server, and as questions to one.

use std::time::Duration;

use playkernel::KernelBuilder;
use playkernel::ext::Infrastructure;
use playkernel::prelude::*;
use playkernel_cluster::AskError;
use playkernel_cluster::prelude::*;

use crate::Matchmaking;
use crate::link::{self, Outgoing, Packet};

const DEADLINE: Duration = Duration::from_secs(5);

/// Adds `cluster` to a game that has [`Matchmaking`], so that players from any of its servers meet.
///
/// Call it in place of `builder.service(cluster)`, and give each server its own `address` in the `matchmaking` section.
///
/// ```
/// use playkernel::prelude::*;
/// use playkernel_cluster::Cluster;
/// use playkernel_matchmaking::{Matchmaking, across_servers};
///
/// let builder = across_servers(Kernel::builder().service(Matchmaking::default()), Cluster::default());
/// ```
pub fn across_servers(builder: KernelBuilder, cluster: Cluster) -> KernelBuilder {
    builder.service(cluster.share::<Packet>().answers::<Direct>()).service(MatchmakingLink)
}

/// A packet for one server. Matchmaking repeats what is lost by itself, so the answer says nothing.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
struct Direct(Packet);

impl Question for Direct {
    const NAME: &'static str = "Matchmaker.Direct";
    type Answer = ();
}

struct MatchmakingLink;

impl Service for MatchmakingLink {
    fn needs(needs: &mut Needs) {
        needs.service::<Cluster>().service::<Matchmaking>();
    }

    fn init(cx: &mut Cx<Self>) -> ServiceResult {
        let name = cx.server_name()?;
        link::open(&mut cx.io(), &name)
    }

    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|_, io, packet: &Packet| {
            if io.origin().is_some() {
                link::receive(io, packet.clone())?;
            }
            Ok(())
        });
        cx.on(|_, io, asked: &Asked<Direct>| {
            asked.responder.answer(&())?;
            Ok(link::receive(io, asked.question.0.clone())?)
        });
        cx.on_output(|cx, _| send(cx));
        Ok(())
    }

    fn stop(cx: &mut Cx<Self>) -> ServiceResult {
        link::close(&mut cx.io())?;
        send(cx)
    }
}

fn send(cx: &mut Cx<MatchmakingLink>) -> ServiceResult {
    for Outgoing { to, packet } in link::take_outgoing(&mut cx.io())? {
        let Some(name) = to else {
            cx.publish_remote(&packet);
            continue;
        };
        cx.ask_server(Whom::Server(&name), &Direct(packet), DEADLINE, |_, answer| match answer {
            // Repeating would not mend these.
            Err(error @ (AskError::Encode(_) | AskError::Refused(_))) => ServiceResult::Err(error.into()),
            _ => Ok(()),
        });
    }
    Ok(())
}
