//! A small real-time game in the browser, with bots, quests and saved profiles.

mod bots;
mod careers;
mod chat;
mod doors;
mod facts;
mod field;
mod quests;

use std::net::IpAddr;
use std::path::PathBuf;

use clap::Parser;
use playkernel::prelude::*;
use playkernel::{Config, KernelBuilder};
use playkernel_bridge::{Bridge, BridgeSettings};
use playkernel_data::DataDriver;
use playkernel_inspector::Inspector;

/// Serves the game's page at `/`, and its socket at `/ws`.
#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value_t = 7350)]
    port: u16,
    /// Where to listen. Use 0.0.0.0 to let other machines in. With no certificate, that is only for a LAN
    #[arg(long, default_value = "127.0.0.1")]
    host: IpAddr,
    /// A RON file of settings. An `address` in its `bridge` section replaces --port and --host
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Share chat with other servers, through the broker in the `cluster` section of the settings
    #[arg(long)]
    cluster: bool,
    /// Serve the inspector, and metrics at /metrics, on this port of loopback
    #[arg(long, value_name = "PORT")]
    inspector_port: Option<u16>,
    /// Print the page's types (web/game.d.ts), and exit
    #[arg(long)]
    types: bool,
}

/// The game itself, with no network, so that tests can boot it too.
fn game(data: DataDriver) -> KernelBuilder {
    Kernel::builder()
        .section(Config { max_sessions: 64, ..Config::default() })
        .service(data)
        .service(field::FieldService::default())
        .service(bots::BotService::default())
        .service(quests::QuestService)
        .service(careers::CareerService)
        .service(chat::ChatService::default())
}

fn main() -> ServiceResult {
    let arguments = Arguments::parse();
    if arguments.types {
        print!("{}", facts::network().typescript()?);
        return Ok(());
    }
    let bridge = facts::network()
        .guests()
        .page("/", include_str!("../web/index.html"))
        .page("/main.js", include_str!("../web/main.js"))
        .page("/draw.js", include_str!("../web/draw.js"))
        .into_service();
    let address = (arguments.host, arguments.port).into();
    let listening =
        BridgeSettings { address, allow_plaintext: !arguments.host.is_loopback(), ..BridgeSettings::default() };
    let mut builder = game(DataDriver::default()).section(listening).service(bridge);
    if arguments.cluster {
        builder = builder.service(facts::cluster()).service(doors::DoorService::default());
    }
    if let Some(port) = arguments.inspector_port {
        builder = builder.service(Inspector::on_port(port));
    }
    if let Some(path) = arguments.settings {
        builder = builder.settings(Settings::load(path)?);
    }
    let mut kernel = builder.boot()?;
    if let Some(address) = kernel.service().and_then(Inspector::address) {
        println!("Inspect at http://{address}/");
    }
    if let Some(address) = kernel.service().and_then(Bridge::address) {
        println!("Play at http://{address}/");
    }
    kernel.run()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use playkernel_data::Profiles;

    use super::*;
    use crate::facts::{Career, Deed, Feat};

    #[test]
    fn the_pages_types_are_current() {
        assert_eq!(
            facts::network().typescript().unwrap(),
            include_str!("../web/game.d.ts"),
            "run `arena --types > web/game.d.ts`"
        );
    }

    #[test]
    fn bots_play_a_whole_round_and_a_kill_finishes_a_quest_in_the_career() -> ServiceResult {
        let mut game = TestKernel::boot(game(DataDriver::in_memory()))?;
        game.advance(Duration::from_secs(120));
        let feats = game.published(Feat::NAME).concat();
        assert!(feats.contains("Kill"));
        assert!(feats.contains("Coin"));
        assert_eq!(feats.matches("Win").count(), 1);

        let session = game.start_session("red")?;
        game.publish(&Feat { fighter: 5, deed: Deed::Kill(1), session: Some(session) });
        let career: &Career = game.sessions().part(session)?;
        assert_eq!(career.visits, 1);
        assert_eq!(career.kills, 1);
        assert_eq!(career.quests, 1);
        game.finish()
    }
}
