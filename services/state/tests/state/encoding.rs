//! What crosses, and in how many bytes.

use std::collections::{HashMap, VecDeque};

use playkernel::Dice;
use playkernel::ext::Infrastructure;
use serde::Serialize;

use crate::support::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Replicate)]
pub struct Item {
    pub name: String,
    #[step(0.25)]
    pub weight: f64,
    pub gem: Option<Gem>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Replicate)]
pub enum Gem {
    Plain,
    Cut(u8),
    Pair(i8, bool),
    Engraved { words: Vec<String> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Replicate)]
pub struct Wrapped(pub i32);

/// One field of each kind.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Replicate)]
#[replicate("Chest")]
pub struct Chest {
    pub is_open: bool,
    pub r#type: Wrapped,
    pub gold: u32,
    pub serial: u64,
    pub debt: i64,
    #[step(0.1)]
    pub at: (f64, f64),
    #[angle(steps = 8, degrees)]
    pub facing: f32,
    pub best: Item,
    pub items: Vec<Item>,
    pub log: VecDeque<u16>,
    pub board: [u8; 6],
    pub prices: BTreeMap<String, u32>,
    pub visits: HashMap<u64, Vec<bool>>,
    #[skip]
    #[serde(skip)]
    pub scratch: u8,
}

fn random_item(dice: &mut Dice) -> Item {
    let name = (*dice.pick(&["", "épée", "🗡", "__proto__"]).unwrap()).to_owned();
    let gems = [
        Gem::Plain,
        Gem::Cut(dice.range(0..3)),
        Gem::Pair(-1, dice.chance(0.5)),
        Gem::Engraved { words: vec![name.clone()] },
    ];
    let gem = dice.pick(&gems).cloned().filter(|_| dice.chance(0.8));
    Item { name, weight: f64::from(dice.range(-8..8)) / 4.0, gem }
}

/// Makes one small change.
pub fn disturb(chest: &mut Chest, dice: &mut Dice) {
    let wide = *dice.pick(&[0, 1, 1 << 31, 1 << 32, 1 << 53, (1 << 53) + 1, 1 << 63, u64::MAX]).unwrap();
    let place = dice.range(0..=chest.items.len());
    match dice.range(0..14) {
        0 => chest.is_open ^= true,
        1 => chest.r#type = Wrapped(wide as i32),
        2 => chest.gold = wide as u32,
        3 => chest.serial = wide,
        4 => chest.debt = wide as i64,
        5 => chest.at = (f64::from(dice.range(-99..99)) / 10.0, chest.at.0),
        6 => chest.facing = dice.range(0..8) as f32 * 45.0,
        7 => chest.best = random_item(dice),
        8 | 9 if place == chest.items.len() || dice.chance(0.3) => chest.items.insert(place, random_item(dice)),
        8 => chest.items[place] = random_item(dice),
        9 => _ = chest.items.remove(place),
        10 => {
            chest.log.push_back(dice.range(0..3));
            chest.log.drain(..chest.log.len().saturating_sub(5));
        }
        11 => chest.board[dice.range(0..6)] = dice.range(0..=255),
        12 => {
            let name = random_item(dice).name;
            if chest.prices.insert(name.clone(), dice.range(0..9)).is_some() && dice.chance(0.5) {
                chest.prices.remove(&name);
            }
        }
        _ if dice.chance(0.3) => _ = chest.visits.remove(&wide),
        _ => chest.visits.entry(wide).or_default().push(dice.chance(0.5)),
    }
}

#[test]
fn each_kind_of_field_follows_any_run_of_changes() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut dice = Dice::new(1);
    let mut chest = Chest::default();
    for _ in 0..2000 {
        for _ in 0..dice.range(0..4) {
            disturb(&mut chest, &mut dice);
        }
        state.set(u64::MAX, &Chest { scratch: 1, ..chest.clone() });
        assert_eq!(game.mirror::<Chest>(red)?[&u64::MAX], chest);
    }
    game.finish()
}

#[test]
fn a_change_to_a_long_list_or_map_sends_only_that() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let item = |number: usize| Item { name: format!("item {number}"), ..Item::default() };
    let mut chest = Chest { items: (0..5000).map(item).collect(), log: (0..5000).collect(), ..Chest::default() };
    chest.prices = (0..5000).map(|number| (format!("item {number}"), 1)).collect();
    state.set(1, &chest);
    assert!(tick(&mut game, red).len() > 50_000);
    let edits: [fn(&mut Chest); 7] = [
        |chest| chest.items[2500].weight = 3.0,
        |chest| _ = chest.items.remove(0),
        |chest| chest.items.insert(1000, Item::default()),
        |chest| _ = chest.items.drain(100..300),
        |chest| chest.log.rotate_left(1),
        |chest| _ = chest.prices.insert("item 2500".into(), 2),
        |chest| _ = chest.prices.remove("item 1"),
    ];
    for edit in edits {
        edit(&mut chest);
        state.set(1, &chest);
        let bytes = tick(&mut game, red).len();
        assert!((1..24).contains(&bytes), "{bytes}");
    }
    game.finish()
}

#[test]
fn entities_that_are_unchanged_or_out_of_sight_cost_no_bytes() -> ServiceResult {
    let run = |spacing: u32| -> ServiceResult<usize> {
        let (mut game, state) = game();
        let red = game.join("red")?;
        state.sight(&player("red"), [0.0, 0.0], 1000.0);
        let mut bytes = 0;
        for round in 0..30 {
            for id in 0..100 * spacing {
                let is_walking = id % spacing == 0;
                let x = (round * round) as f32;
                state.set(id, &walker(if is_walking { x } else { 0.0 }));
                state.set(id, &Tree { at: [x, if is_walking { 0.0 } else { 5000.0 }] });
            }
            let frame = tick(&mut game, red);
            if round >= 10 {
                bytes += frame.len();
            }
        }
        Ok(bytes)
    };
    assert_eq!(run(10)?, run(1)?);
    Ok(())
}

#[test]
fn a_steady_walk_takes_a_bit_and_standing_still_takes_nothing() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut sizes = Vec::new();
    for round in [0, 1, 2, 3, 3, 3] {
        state.sync((0..800).map(|id| (id, walker(round as f32 / 4.0))));
        sizes.push(tick(&mut game, red).len());
    }
    assert_eq!(sizes[2..4], [100 + 2; 2]);
    assert_eq!(sizes[5], 0);
    game.finish()
}

#[test]
fn a_change_to_no_float_takes_one_frame_however_large_the_id() -> ServiceResult {
    let run = |id: u64| -> ServiceResult<[usize; 2]> {
        let (mut game, state) = game();
        let red = game.join("red")?;
        state.set(id, &walker(1.0));
        tick(&mut game, red);
        state.set(id, &Walker { health: 1, ..walker(1.0) });
        Ok([tick(&mut game, red).len(), tick(&mut game, red).len()])
    };
    assert_eq!(run(0)?, [4, 0]);
    assert_eq!(run(u64::MAX)?, [4, 0]);
    Ok(())
}

#[test]
fn a_metric_counts_the_bytes_of_each_type() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let blue = game.join("blue")?;
    let monitor = game.probe(|cx| cx.monitor());
    let bytes_of = |name| {
        let mut samples = monitor.samples().into_iter().filter(|sample| sample.name == "state_bytes_total");
        samples.find(|sample| sample.label == Some(("type", name))).unwrap().value
    };
    state.set(1, &Note { player: player("red"), text: "x".repeat(1000) });
    state.set(1, &walker(0.0));
    for round in 1..3 {
        tick(&mut game, red);
        state.set(1, &walker(round as f32));
    }
    let before = bytes_of("Walker");
    for round in 3..83 {
        tick(&mut game, blue);
        state.set(1, &walker(round as f32));
    }
    // A handle, a kind and a code take five bits for red, whose first table is the note's, and three for blue.
    assert_eq!(bytes_of("Walker") - before, 80.0);
    assert!((1000.0..1100.0).contains(&bytes_of("Note")));
    assert_eq!(bytes_of("Tree"), 0.0);
    game.finish()
}

#[test]
fn changes_of_every_size_arrive() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    state.sight(&player("red"), [0.0, 0.0], f32::INFINITY);
    let mut dice = Dice::new(5);
    for _ in 0..2000 {
        let mut coordinate = || dice.range(-1..=1) as f32 * (1 << dice.range(0..30)) as f32;
        let tree = Tree { at: [coordinate(), coordinate()] };
        state.set(1, &tree);
        assert_eq!(game.mirror::<Tree>(red)?[&1], tree);
    }
    game.finish()
}

#[test]
fn a_client_has_the_servers_time_to_the_microsecond() -> ServiceResult {
    let (mut game, state) = game();
    let red = game.join("red")?;
    let mut frames = Vec::new();
    for (round, micros) in [50_000, 50_001, 1, 24_999, 25_000, 74_999, 3_600_000_123].into_iter().enumerate() {
        state.set(1, &walker(round as f32));
        let now = game.now() + Duration::from_micros(micros);
        game.tick(now);
        frames.extend(take_frames(&mut game, red)?);
        // They all come at once, so the last is the quickest, and tells the time.
        let mut mirror = Mirror::default();
        for frame in &frames {
            mirror.apply(frame, Duration::ZERO)?;
        }
        assert!(mirror.server_time(Duration::ZERO).abs_diff(now) < Duration::from_nanos(500), "in round {round}");
    }
    game.finish()
}

#[test]
fn typescript_has_each_type() {
    let types = playkernel_state::typescript();
    let walker =
        "\"Walker\": { x: number; heading: number; health: number; player: string | null; bag?: Array<number> };";
    assert!(types.contains(walker), "{types}");
    assert!(types.contains(r#"gem: "Plain" | { Cut: number } | { Pair: [number, boolean] } |"#), "{types}");
    assert!(types.contains("visits: Map<number | bigint, Array<boolean>>"), "{types}");
}
