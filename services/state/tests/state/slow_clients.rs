//! Clients that are behind, and worlds that are too large for a frame.

use playkernel_bridge::BridgeSettings;
use playkernel_bridge::client::{Client, Login, Notice};
use playkernel_testkit::Proxy;

use crate::support::*;

/// A thousand walkers that nobody can predict: about 4 KB in each tick.
fn scatter(state: &State, round: u32) {
    state.sync((0..1000).map(|id| (id, walker((round * round * (id + 1) % 9973) as f32))));
}

#[test]
fn a_stalled_client_is_sent_little_is_not_closed_and_skips_to_the_present() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    scatter(&state, 0);
    tick_into(&mut game, red, &mut mirror);
    game.stall(red)?;
    for round in 1..=180 {
        scatter(&state, round);
        game.advance(STEP);
    }
    game.resume(red)?;
    let backlog = take_frames(&mut game, red)?;
    let bytes: usize = backlog.iter().map(Vec::len).sum();
    assert!((30_000..45_000).contains(&bytes), "{bytes}");
    for frame in backlog {
        mirror.apply(&frame, game.now())?;
    }
    tick_into(&mut game, red, &mut mirror);
    assert_eq!(mirror.get(0)?, Some(walker((180 * 180 % 9973) as f32)));
    game.finish()
}

#[test]
fn a_large_world_streams_in_nearest_first() -> ServiceResult {
    let (mut game, state) = game();
    state.sync((0..20_000).map(|id| (id, Tree { at: [id as f32, 0.0] })));
    let red = game.join("red")?;
    state.sight(&player("red"), [10_000.0, 0.0], f32::INFINITY);
    let mut mirror = Mirror::default();
    let mut frames = 0;
    while mirror.all::<Tree>()?.len() < 20_000 {
        let frame = tick(&mut game, red);
        assert!(frame.len() < 17_000);
        mirror.apply(&frame, game.now())?;
        frames += 1;
        let trees = mirror.all::<Tree>()?;
        let first = *trees.keys().next().unwrap();
        assert!((10_000 - first).abs_diff(trees.len() as u64 / 2) <= 1, "it is not a circle around the player");
    }
    assert!(frames > 3);
    game.finish()
}

/// Scatters its walkers in each tick, and makes a new tree with a fact that names it.
#[derive(Default)]
struct Busy(u32);

impl Service for Busy {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.on_tick(|busy, io, _| {
            busy.0 += 1;
            let state = io.server_state()?;
            scatter(&state, busy.0);
            state.sync([(busy.0, Note { player: player("red"), text: String::new() })]);
            io.out.post_remote(Spawned(busy.0.into()));
            Ok(())
        });
        Ok(())
    }
}

/// Runs a real server until the result is dropped, and gives its port.
fn serve(replication: fn() -> Replication) -> (u16, impl Drop) {
    struct Stopper(playkernel::Handle);
    impl Drop for Stopper {
        fn drop(&mut self) {
            self.0.request_shutdown();
        }
    }

    let (booted, wait) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let settings = BridgeSettings { address: ([127, 0, 0, 1], 0).into(), ..BridgeSettings::default() };
        let builder = builder(bridge().check(async |token| Ok(token.into())), replication());
        let mut kernel = builder.section(settings).service(Busy::default()).boot().unwrap();
        booted.send((kernel.service().and_then(Bridge::address).unwrap().port(), kernel.handle())).unwrap();
        kernel.run().unwrap();
    });
    let (port, handle) = wait.recv().unwrap();
    (port, Stopper(handle))
}

async fn connect(port: u16) -> (Client, Mirror) {
    let mut login = Login::token("red");
    let mirror = Mirror::new(&mut login);
    let client = Client::connect(format!("ws://127.0.0.1:{port}/ws"), login).await.unwrap();
    (client, mirror)
}

fn spawned(notice: &Notice) -> Option<u64> {
    let Notice::Fact { payload, .. } = notice else { return None };
    Some(payload.read().unwrap())
}

#[tokio::test]
async fn a_client_has_a_new_entity_when_it_hears_the_fact_that_names_it() -> ServiceResult {
    // So few whole frames that no load on this machine makes the client fall behind.
    let (port, _server) = serve(|| Replication::default().every(30));
    let (mut client, mut mirror) = connect(port).await;
    let mut heard = 0;
    while heard < 12 {
        let notice = client.next().await?;
        mirror.take(&notice, Duration::ZERO)?;
        if let Some(id) = spawned(&notice) {
            assert!(mirror.get::<Note>(id)?.is_some());
            heard += 1;
        }
    }
    Ok(())
}

#[tokio::test]
async fn on_a_link_that_carries_a_quarter_of_the_state_a_client_skips_frames_and_hears_every_fact() -> ServiceResult {
    let (port, _server) = serve(Replication::default);
    let proxy = Proxy::to(port);
    proxy.throttle(Some(20_000));
    let (mut client, mut mirror) = connect(proxy.port).await;
    let mut facts = Vec::new();
    let mut frames = 0;
    while facts.len() < 120 {
        let notice = client.next().await?;
        assert_ne!(notice, Notice::Reset);
        frames += u32::from(!mirror.take(&notice, Duration::ZERO)?.is_empty());
        facts.extend(spawned(&notice));
    }
    assert!(facts.windows(2).all(|pair| pair[1] == pair[0] + 1));
    assert!((5..60).contains(&frames), "{frames}");
    assert_eq!(mirror.all::<Walker>()?.len(), 1000);
    Ok(())
}
