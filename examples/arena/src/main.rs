//! Serves the game: its command line, its page and its network.

use std::net::IpAddr;
use std::path::PathBuf;

use arena::{DoorService, facts};
use clap::Parser;
use playkernel::KernelBuilder;
use playkernel::prelude::*;
use playkernel_bridge::{Bridge, BridgeSettings};
use playkernel_data::DataDriver;
use playkernel_inspector::Inspector;
use playkernel_matchmaking::across_servers;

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
    /// Share chat, parties and the queue with other servers. The settings name the broker in their `cluster` section,
    /// and this server's `address` in their `matchmaking` section
    #[arg(long)]
    cluster: bool,
    /// Serve the inspector, and metrics at /metrics, on this port of loopback
    #[arg(long, value_name = "PORT")]
    inspector_port: Option<u16>,
    /// Record this run in a file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Play a recording again, and say whether it went the same way. Give --cluster if the recorded run had it
    #[arg(long, value_name = "FILE", conflicts_with = "record")]
    replay: Option<PathBuf>,
    /// Print the page's types (web/game.d.ts), and exit
    #[arg(long)]
    types: bool,
}

fn server(arguments: &Arguments) -> ServiceResult<KernelBuilder> {
    let bridge = arena::with_page(facts::network().into_service().guests());
    let address = (arguments.host, arguments.port).into();
    let listening =
        BridgeSettings { address, allow_plaintext: !arguments.host.is_loopback(), ..BridgeSettings::default() };
    let mut builder = arena::game(DataDriver::default()).section(listening).service(bridge);
    if arguments.cluster {
        builder = across_servers(builder, facts::cluster()).service(DoorService::default());
    }
    if let Some(path) = &arguments.settings {
        builder = builder.settings(Settings::load(path)?);
    }
    Ok(builder)
}

fn main() -> ServiceResult {
    let arguments = Arguments::parse();
    if arguments.types {
        print!("{}", arena::typescript()?);
        return Ok(());
    }
    if let Some(path) = arguments.replay.clone()
        && let Some(port) = arguments.inspector_port
    {
        return playkernel_inspector::open(path, port, move || server(&arguments));
    }
    let mut builder = server(&arguments)?;
    if let Some(path) = &arguments.replay {
        let summary = builder.replay(path)?.finish()?;
        println!("{summary}");
        return Ok(summary.check()?);
    }
    if let Some(path) = &arguments.record {
        builder = builder.record(path);
    }
    if let Some(port) = arguments.inspector_port {
        builder = builder.service(Inspector::on_port(port));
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
