//! What it costs to reach each player wherever they are: a subscription each, and a packet for each fact.

use std::time::{Duration, Instant};

use playkernel::prelude::*;
use playkernel_cluster::Cluster;
use playkernel_testkit::{Nats, resident_kib};
use serde::{Deserialize, Serialize};

use crate::Figure;

const PLAYERS: usize = 50_000;

#[derive(Debug, Serialize, Deserialize, Topic)]
#[topic("Chat.Whisper")]
struct Whisper(PlayerId);

struct Heard(usize);
impl Service for Heard {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on(|heard, _, _: &Whisper| heard.0 += 1);
        Ok(())
    }
}

pub fn whispers() -> Figure {
    let broker = Nats::start();
    let [mut near, mut far] = [(); 2].map(|()| {
        let settings = crate::cluster::settings(broker.port);
        let cluster = Cluster::default().share_to(|whisper: &Whisper| &whisper.0);
        Kernel::builder().section(settings).service(cluster).service(Heard(0)).boot().unwrap()
    });
    let players: Vec<_> = (0..PLAYERS).map(|number| PlayerId::from(format!("player-{number:024}"))).collect();
    let server_before = resident_kib(std::process::id());
    let broker_before = resident_kib(broker.process_id());
    for player in &players {
        far.start_session(player).unwrap();
    }
    let heard = |far: &mut Kernel| {
        far.wait_for_work(Duration::from_millis(10));
        far.catch_up(Duration::ZERO);
        far.service::<Heard>().unwrap().0
    };
    while heard(&mut far) == 0 {
        near.publish_remote(&Whisper(players[PLAYERS - 1].clone()));
    }
    let server_kib = (resident_kib(std::process::id()) - server_before) / PLAYERS as f64;
    let broker_kib = (resident_kib(broker.process_id()) - broker_before) / PLAYERS as f64;

    let early = heard(&mut far);
    let began = Instant::now();
    for player in &players {
        near.publish_remote(&Whisper(player.clone()));
    }
    while heard(&mut far) < early + PLAYERS {
        assert!(began.elapsed() < Duration::from_secs(60), "a whisper was lost");
    }
    let rate = PLAYERS as f64 / began.elapsed().as_secs_f64();
    Figure {
        measured: format!(
            "{rate:.0} a second; for each player {server_kib:.1} KiB on the server, {broker_kib:.1} on the broker"
        ),
        met: true,
    }
}
