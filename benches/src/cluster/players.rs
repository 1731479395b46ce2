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
    let memory = || [std::process::id(), broker.process_id()].map(resident_kib);
    let (players, before) = (Vec::from_iter((0..PLAYERS).map(|n| PlayerId::from(format!("player-{n:024}")))), memory());
    players.iter().for_each(|player| _ = far.start_session(player).unwrap());
    let heard = |far: &mut Kernel| {
        far.wait_for_work(Duration::from_millis(10));
        far.catch_up(Duration::ZERO);
        far.service::<Heard>().unwrap().0
    };
    while heard(&mut far) == 0 {
        near.publish_remote(&Whisper(players[PLAYERS - 1].clone()));
    }
    let ([server, broker], early, began) =
        ([0, 1].map(|it| (memory()[it] - before[it]) / PLAYERS as f64), heard(&mut far), Instant::now());
    players.iter().for_each(|player| near.publish_remote(&Whisper(player.clone())));
    while heard(&mut far) < early + PLAYERS {
        assert!(began.elapsed() < Duration::from_secs(60), "a whisper was lost");
    }
    let rate = PLAYERS as f64 / began.elapsed().as_secs_f64();
    Figure {
        measured: format!(
            "{rate:.0} a second; for each player {server:.1} KiB on the server, {broker:.1} on the broker"
        ),
        met: true,
    }
}
