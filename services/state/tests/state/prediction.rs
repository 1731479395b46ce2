//! Inputs, prediction, interpolation and rewinding.

use std::collections::VecDeque;

use playkernel::Dice;
use playkernel_state::Predictor;

use crate::support::*;

fn step(walker: &mut Walker, walk: &Walk) {
    walker.x += walk.0;
}

/// One walker, which the latest player to join steers. A wall that clients know nothing of may stand in its way.
struct Track {
    walker: Walker,
    session: Option<SessionId>,
    wall: f32,
}

impl Service for Track {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.queue_inputs::<Walk>();
        cx.on(|track, _, start: &SessionStart| track.session = Some(start.session));
        cx.on_tick(|track, io, _| {
            while let Some(walk) = track.session.and_then(|session| io.next_input::<Walk>(session)) {
                step(&mut track.walker, &walk);
            }
            track.walker.x = track.walker.x.min(track.wall);
            io.server_state()?.set(1, &track.walker);
            Ok(())
        });
        Ok(())
    }
}

fn track(wall: f32, every: u32) -> ServiceResult<(TestKernel, SessionId)> {
    let track = Track { walker: Walker { player: Some(player("red")), ..walker(0.0) }, session: None, wall };
    let mut game = TestKernel::boot(builder(bridge().in_memory(), Replication::default().every(every)).service(track))?;
    let red = game.join("red")?;
    Ok((game, red))
}

#[test]
fn sending_faster_gains_nothing_and_only_a_quarter_of_a_second_waits() -> ServiceResult {
    let (mut game, red) = track(f32::MAX, 1)?;
    for _ in 0..10 {
        for _ in 0..8 {
            game.intend(red, Walk(1.0))?;
        }
        game.advance(STEP);
    }
    assert_eq!(game.mirror::<Walker>(red)?[&1].x, 10.0);
    game.advance(STEP * 20);
    assert_eq!(game.mirror::<Walker>(red)?[&1].x, 14.0);
    game.finish()
}

/// Holds the key for two seconds and lets go, with 100 ms each way. Gives where each drawn frame has the walker.
fn play(wall: f32, every: u32) -> ServiceResult<Vec<f32>> {
    const DELAY: Duration = Duration::from_millis(100);
    const FRAME: Duration = Duration::from_millis(10);

    let (mut game, red) = track(wall, every)?;
    let mut mirror = Mirror::default();
    let mut predictor = Predictor::new(step);
    let mut up = VecDeque::new();
    let mut down = VecDeque::new();
    let mut intents = 0;
    let mut drawn = Vec::new();
    for frame in 0..400 {
        game.advance(FRAME);
        let now = game.now();
        down.extend(take_frames(&mut game, red)?.into_iter().map(|frame| (now + DELAY, frame)));
        while let Some((_, frame)) = down.pop_front_if(|(due, _)| *due <= now) {
            mirror.apply(&frame, now)?;
        }
        let input = Walk(if (102..302).contains(&frame) { 1.0 } else { 0.0 });
        while predictor.take_step(&mirror, now) {
            intents += 1;
            up.push_back((now + DELAY, input.clone()));
            predictor.push(intents, input.clone());
        }
        while let Some((_, input)) = up.pop_front_if(|(due, _)| *due <= now) {
            game.intend(red, input)?;
        }
        drawn.push(predictor.predict(&mirror, &input, now)?.map_or(0.0, |walker| walker.x));
    }
    game.finish()?;
    Ok(drawn)
}

#[test]
fn a_key_moves_the_player_in_the_next_drawn_frame_and_no_frame_from_the_server_moves_them_back() -> ServiceResult {
    for every in [1, 3] {
        let drawn = play(f32::MAX, every)?;
        assert_eq!(drawn[101], 0.0);
        assert!(drawn[102] > 0.0);
        assert!(drawn[110..302].windows(2).all(|pair| (pair[1] - pair[0] - 0.2).abs() < 0.02), "{drawn:?}");
        assert_eq!(drawn[399], 40.0);
    }
    Ok(())
}

#[test]
fn a_wrong_guess_is_put_right_without_a_jump() -> ServiceResult {
    let drawn = play(10.0, 1)?;
    assert!(drawn[110..300].windows(2).all(|pair| (pair[1] - pair[0]).abs() < 0.5), "{drawn:?}");
    assert!(drawn[250] > 11.0);
    assert!((drawn[399] - 10.0).abs() < 0.02);
    Ok(())
}

#[test]
fn the_drawing_waits_for_the_jitter_that_there_is_and_never_stutters() -> ServiceResult {
    let mut lags = Vec::new();
    for jitter in [0, 120] {
        let (mut game, state) = game();
        let red = game.join("red")?;
        let mut dice = Dice::new(1);
        let mut mirror = Mirror::default();
        let mut down = VecDeque::new();
        let mut drawn = Vec::new();
        for _ in 0..1000 {
            state.set(1, &walker((game.now() + Duration::from_millis(10)).as_millis() as f32));
            game.advance(Duration::from_millis(10));
            let now = game.now();
            for frame in take_frames(&mut game, red)? {
                down.push_back((now + Duration::from_millis(dice.range(0..=jitter)), frame));
            }
            while let Some((_, frame)) = down.pop_front_if(|(due, _)| *due <= now) {
                mirror.apply(&frame, now)?;
            }
            drawn.push(mirror.smooth::<Walker>(now)?.get(&1).map_or(0.0, |walker| walker.x));
        }
        let stutters = drawn[500..].windows(2).filter(|pair| !(8.9..11.1).contains(&(pair[1] - pair[0]))).count();
        assert!(stutters <= 5, "{stutters}");
        lags.push(10_000.0 - drawn[999]);
    }
    assert_eq!(lags[0], 50.0);
    assert!((140.0..=180.0).contains(&lags[1]), "{lags:?}");
    Ok(())
}

#[test]
fn the_server_rewinds_to_what_a_client_drew_and_no_further_than_its_limit() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    for round in 1..=40 {
        state.set(1, &walker((round * round) as f32));
        tick_into(&mut game, red, &mut mirror);
    }
    let drawn = mirror.smooth::<Walker>(game.now() + STEP / 5)?.remove(&1);
    state.set(1, &walker(0.0));
    state.set(2, &walker(0.0));
    game.advance(STEP * 2);
    assert_eq!(drawn, Some(walker(1536.8)));
    assert_eq!(state.rewind(1, mirror.seen_at()), drawn);
    assert_eq!(state.rewind::<Walker>(2, mirror.seen_at()), None);
    for cheat in [0.0, -1.0, f64::NAN] {
        assert_eq!(state.rewind(1, cheat), Some(walker(32.0 * 32.0)));
    }
    assert_eq!(state.rewind(1, 1e12), Some(walker(0.0)));
    game.finish()
}

#[test]
fn with_no_answers_the_player_stands_still_and_refused_inputs_are_taken_back() -> ServiceResult {
    let (mut game, red) = track(f32::MAX, 1)?;
    let mut mirror = Mirror::default();
    tick_into(&mut game, red, &mut mirror);
    let mut predictor = Predictor::new(step);
    let mut now = game.now();
    let mut intents = 0;
    let mut drawn = Vec::new();
    for _ in 0..500 {
        now += Duration::from_millis(10);
        while predictor.take_step(&mirror, now) {
            intents += 1;
            predictor.push(intents, Walk(1.0));
        }
        drawn.push(predictor.predict(&mirror, &Walk(1.0), now)?.unwrap().x);
    }
    assert!(drawn[350..].iter().all(|&x| x == 61.0), "{drawn:?}");

    for id in 1..=intents {
        mirror.note_refusal(id);
    }
    predictor.predict(&mirror, &Walk(0.0), now)?;
    now += Duration::from_secs(2);
    assert_eq!(predictor.predict(&mirror, &Walk(0.0), now)?.unwrap().x, 0.0);
    assert!(predictor.take_step(&mirror, now));
    game.finish()
}

#[test]
fn an_entity_is_drawn_in_every_frame_around_a_resume() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    for round in 0..20 {
        state.set(1, &walker(round as f32));
        if round == 10 {
            game.cut(red)?;
            game.resume(red)?;
        }
        tick_into(&mut game, red, &mut mirror);
        let drawn = mirror.smooth::<Walker>(game.now())?;
        assert!(round == 0 || drawn.contains_key(&1), "in round {round}");
    }
    game.finish()
}

#[test]
fn a_new_session_is_a_new_entity() -> ServiceResult {
    let (mut game, state) = game();
    let watcher = game.join("watcher")?;
    let mut ids = std::collections::BTreeSet::new();
    for _ in 0..3 {
        let session = game.join("red")?;
        state.sync([(session, walker(0.0))]);
        ids.extend(game.mirror::<Walker>(watcher)?.into_keys());
        game.end_session(session);
    }
    assert_eq!(ids.len(), 3);
    game.finish()
}

#[test]
fn the_backlog_that_a_stall_leaves_does_not_stay() -> ServiceResult {
    let (mut game, red) = track(f32::MAX, 1)?;
    for _ in 0..4 {
        game.intend(red, Walk(0.0))?;
    }
    for _ in 0..45 {
        game.intend(red, Walk(0.0))?;
        game.advance(STEP);
    }
    game.intend(red, Walk(1.0))?;
    game.advance(STEP * 2);
    assert_eq!(game.mirror::<Walker>(red)?[&1].x, 1.0);
    game.finish()
}

#[test]
fn one_stall_does_not_put_the_drawing_further_behind() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut mirror = Mirror::default();
    let mut held = Vec::new();
    for round in 0..120 {
        state.set(1, &walker(round as f32));
        game.advance(STEP);
        held.extend(take_frames(&mut game, red)?);
        if !(80..90).contains(&round) {
            for frame in held.drain(..) {
                mirror.apply(&frame, game.now())?;
            }
        }
        mirror.smooth::<Walker>(game.now())?;
    }
    assert!(game.now().as_secs_f64() * 1000.0 - mirror.seen_at() < 51.0);
    game.finish()
}

#[test]
fn inputs_that_are_not_queued_or_cannot_come_in_each_tick_are_faults() -> ServiceResult {
    #[derive(Clone, Debug, serde::Serialize, serde::Deserialize, Command)]
    #[command("Game.Crawl", per_second = 10)]
    struct Crawl;

    let mut game = TestKernel::boot(builder(bridge().intent::<Crawl>().in_memory(), Replication::default()))?;
    let red = game.join("red")?;
    assert!(game.probe(|cx| cx.next_input::<Walk>(red)).is_none());
    game.advance(STEP);
    game.expect_fault("call `cx.queue_inputs`")?;
    game.probe(|cx| cx.queue_inputs::<Crawl>());
    game.expect_fault("raise its `per_second`")?;
    game.finish()
}
