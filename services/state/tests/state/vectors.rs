//! The test vectors that every client must pass. `WRITE_VECTORS=1` writes them again.

use playkernel::Dice;
use serde_json::{Value, json};

use crate::encoding::{Chest, disturb};
use crate::support::*;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/vectors.json");

/// Records one client's frames, each with what the Rust mirror makes of it.
struct Recorder {
    game: TestKernel,
    state: State,
    red: SessionId,
    mirror: Mirror,
    frames: Vec<Value>,
}

impl Recorder {
    fn new(every: u32) -> ServiceResult<Self> {
        let (mut game, state) = game_with(Replication::default().every(every));
        let red = game.join("red")?;
        Ok(Self { game, state, red, mirror: Mirror::default(), frames: Vec::new() })
    }

    fn tick(&mut self) -> ServiceResult {
        self.game.advance(STEP);
        for frame in take_frames(&mut self.game, self.red)? {
            let mut events = Vec::new();
            for event in self.mirror.apply(&frame, Duration::ZERO)? {
                let sign = match event.change {
                    Change::Added => '+',
                    Change::Changed => '~',
                    Change::Removed => '-',
                };
                events.push(format!("{sign}{} {}", event.name, event.id));
            }
            let state = json!({ "Walker": self.walkers()?, "Chest": self.mirror.all::<Chest>()? });
            self.frames.push(json!({ "hex": hex::encode(frame), "events": events, "state": state }));
        }
        Ok(())
    }

    /// A client has no `bag` at all for a walker that is not its own.
    fn walkers(&self) -> ServiceResult<Value> {
        let mut walkers = serde_json::Map::new();
        for (id, Walker { x, heading, health, player, bag }) in self.mirror.all()? {
            let mut walker =
                json!({ "x": x.to_string().parse::<f64>()?, "heading": heading, "health": health, "player": player });
            if player.is_some_and(|player| player.as_str() == "red") {
                walker["bag"] = bag.into();
            }
            walkers.insert(id.to_string(), walker);
        }
        Ok(walkers.into())
    }
}

fn one_walker() -> ServiceResult<Vec<Value>> {
    let mut run = Recorder::new(1)?;
    run.state.set(9, &Walker { player: Some(player("red")), ..walker(0.0) });
    for x in [1.0, 1.25, 1.5, 1.76, 1.76] {
        run.state.set(5, &walker(x));
        run.tick()?;
    }
    run.state.remove::<Walker>(5);
    run.tick()?;
    Ok(run.frames)
}

fn each_kind_of_field() -> ServiceResult<Vec<Value>> {
    let mut run = Recorder::new(1)?;
    let mut dice = Dice::new(2);
    let mut chest = Chest::default();
    for _ in 0..30 {
        for _ in 0..4 {
            disturb(&mut chest, &mut dice);
        }
        run.state.set(u64::MAX, &chest);
        run.tick()?;
    }
    Ok(run.frames)
}

/// Owners, teleports, ids used again, a room, frames between ticks, a stall and a resume.
fn comings_and_goings() -> ServiceResult<Vec<Value>> {
    let mut run = Recorder::new(2)?;
    let mut dice = Dice::new(3);
    let room = run.game.create_scope()?;
    let room_state = run.game.probe(|cx| cx.state(room))?;
    let mut walkers = BTreeMap::new();
    for tick in 0..110 {
        let id = *dice.pick(&[0, 1, 300, 1_u64 << 40]).unwrap();
        let walker: &mut Walker = walkers.entry(id).or_default();
        match dice.range(0..6_u64) {
            0 => walker.player = dice.pick(&[None, Some(player("red")), Some(player("blue"))]).unwrap().clone(),
            1 => walker.bag.push(tick),
            2 => walker.heading = dice.range(0..360) as f32,
            3 => _ = run.state.teleport::<Walker>(id),
            4 => _ = run.state.remove::<Walker>(id),
            _ => walker.health = dice.range(0..=100),
        }
        for walker in walkers.values_mut().take(2) {
            walker.x -= 0.25;
        }
        run.state.sync(&walkers);
        room_state.set(7, &Walker { health: tick as u8 / 8, ..Walker::default() });
        match tick {
            10 | 40 => _ = run.game.scopes().join(room, run.red)?,
            20 => _ = run.game.scopes().leave(room, run.red),
            25 => run.game.cut(run.red)?,
            45 => run.game.stall(run.red)?,
            30 | 100 => run.game.resume(run.red)?,
            _ => {}
        }
        run.tick()?;
    }
    Ok(run.frames)
}

/// Turns a string of bits, with spaces anywhere, into hexadecimal.
fn bits(text: &str) -> String {
    let digits = text.replace(' ', "");
    let bytes = digits.as_bytes().chunks(8).map(|byte| format!("{:0<8}", String::from_utf8_lossy(byte)));
    hex::encode(bytes.map(|byte| u8::from_str_radix(&byte, 2).unwrap()).collect::<Vec<_>>())
}

fn uint(value: u64) -> String {
    let digits = format!("{:b}", value + 1);
    "0".repeat(digits.len() - 1) + &digits
}

fn text(text: &str) -> String {
    let bytes: String = text.bytes().map(|byte| format!("{byte:08b}")).collect();
    uint(text.len() as u64) + &bytes
}

/// A frame that comes a tick after the last.
fn frame(sections: &str) -> String {
    bits(&format!("11000001 1 {sections}"))
}

fn schema(shape: &str) -> String {
    text(&format!(r#"{{"name":"Odd","fields":[["odd",{shape}]],"owned":[]}}"#))
}

/// A frame that opens table 1 with one field, and goes on with `rest`.
fn with_field(shape: &str, rest: &str) -> String {
    frame(&format!("010 00110 {} {rest}", schema(shape)))
}

/// Each follows the first frame of the first good run, after which the client has walkers 5 and 9 in table 0,
/// and owns 9.
fn bad_frames() -> Value {
    let changes = |body: &str| frame(&format!("1 010 {body}"));
    let new_odd = |shape, value: &str| with_field(shape, &format!("010 010 1 010 1 {value} 1"));
    json!({
        "no mark": "0000",
        "no header": "c1",
        "a step of no time": bits("11000001 0 1 1 010 1 1 1 1"),
        "a time that goes back": bits(&format!("11000001 0 0 1 {} 1", uint(2 * 50_001 - 1))),
        "a time past 53 bits": bits(&format!("11000001 0 0 {} 1 1", uint(1 << 50))),
        "a whole byte of zeros at its end": frame("0000000 00000000"),
        "a section of no known kind": frame("1 0001000"),
        "two sections of changes for one table": changes("1 1 1 1 1"),
        "a table that is not open": frame("00100 1"),
        "a table that is opened twice": frame(&format!("1 00110 {}", schema("\"bool\""))),
        "a schema that is cut short": frame(&format!("010 00110 {} 01111011", uint(127))),
        "a schema that is not JSON": frame(&format!("010 00110 {}", text("{"))),
        "an unknown shape": with_field("\"f16\"", ""),
        "a step of 0": with_field(r#"{"step":0}"#, ""),
        "an angle with no steps": with_field(r#"{"angle":[0,360]}"#, ""),
        "a list of nothing": with_field(r#"{"list":{"tuple":[]}}"#, ""),
        "changes that are cut short": changes("1 010"),
        "more entries than bits": changes("000000000011111111111"),
        "the removal of an unknown entity": changes("010 011 1 1"),
        "a change to an unknown entity": changes("1 1 010 011 1 1 1 0"),
        "a change to an entity that it removes": changes("010 1 1 010 1 1 1 1 0"),
        "a sized number past 32 bits": new_odd("\"i32\"", &format!("{}{}", uint(33), "0".repeat(32))),
        "a number past 32 bits": changes(&format!("1 1 010 1 {} 1 1 0", uint(1 << 32))),
        "a number past 64 bits": changes(&format!("010 {}1{} 1 1", "0".repeat(65), "0".repeat(65))),
        "text that is not UTF-8": new_odd("\"text\"", "010 11111111"),
        "text that is longer than the frame": new_odd("\"text\"", "0000001000000"),
        "an unknown variant": new_odd(r#"{"option":"bool"}"#, "011"),
        "an edit past the end of its list": frame("1 011 010 010 1 1 11 1 010 00"),
        "a patch to an owner's fields that it lacks": frame("1 011 010 1 1 0"),
        "an unknown entry for an owner": frame("1 011 010 1 00100"),
    })
}

fn vectors() -> ServiceResult<Value> {
    let good = json!([
        { "name": "one walker", "frames": one_walker()? },
        { "name": "each kind of field", "frames": each_kind_of_field()? },
        { "name": "comings and goings", "frames": comings_and_goings()? },
    ]);
    Ok(json!({ "good": good, "bad": bad_frames() }))
}

fn frames_of(run: &Value) -> Vec<Vec<u8>> {
    run["frames"].as_array().unwrap().iter().map(|frame| hex::decode(frame["hex"].as_str().unwrap()).unwrap()).collect()
}

#[test]
fn the_server_and_the_mirror_agree_with_the_vectors() -> ServiceResult {
    // One frame to a line.
    let text = vectors()?.to_string().replace("{\"events\"", "\n{\"events\"") + "\n";
    if std::env::var_os("WRITE_VECTORS").is_some() {
        std::fs::write(PATH, &text)?;
    }
    let stored: Value = serde_json::from_slice(&std::fs::read(PATH)?)?;
    assert!(
        stored == text.parse::<Value>()?,
        "the encoding has changed, which would break clients, or these tests have a new type"
    );
    Ok(())
}

#[test]
fn each_bad_frame_is_refused() -> ServiceResult {
    let vectors = vectors()?;
    let first = &frames_of(&vectors["good"][0])[0];
    for (name, frame) in vectors["bad"].as_object().unwrap() {
        let mut mirror = Mirror::default();
        mirror.apply(first, Duration::ZERO)?;
        let outcome = mirror.apply(&hex::decode(frame.as_str().unwrap())?, Duration::ZERO);
        assert!(outcome.is_err(), "{name}");
        println!(
            "XX {name}: {}",
            outcome.unwrap_err().to_string().replace("a frame of state is malformed", "").split(';').next().unwrap()
        );
    }
    Ok(())
}

#[test]
fn a_mirror_refuses_a_type_that_the_server_lacks_or_whose_fields_are_not_the_servers() -> ServiceResult {
    let schema = text(r#"{"name":"Tree","fields":[["at","bool"]],"owned":[]}"#);
    let first = bits(&format!("11000001 0 1 010 010 010 {} 1 1 1 1 00110 {schema}", text("Tree")));
    let mut mirror = Mirror::default();
    assert!(mirror.all::<Walker>()?.is_empty(), "the server has yet to list its types");
    mirror.apply(&hex::decode(first)?, Duration::ZERO)?;
    assert!(mirror.all::<Tree>().unwrap_err().to_string().contains("has other fields in its `Tree`"));
    assert!(mirror.all::<Walker>().unwrap_err().to_string().contains("has no replicated type `Walker`"));
    Ok(())
}

#[test]
fn a_short_frame_that_stands_for_gigabytes_is_refused() -> ServiceResult {
    let shape = format!(r#"{{"list":{{"tuple":[{}]}}}}"#, ["\"text\""; 1000].join(","));
    let list = format!("010 010 1 010 1 {} {}", uint(50_000), "1".repeat(50_000));
    let mut mirror = Mirror::default();
    mirror.apply(&hex::decode(one_walker()?[0]["hex"].as_str().unwrap())?, Duration::ZERO)?;
    let error = mirror.apply(&hex::decode(with_field(&shape, &list))?, Duration::ZERO).unwrap_err();
    assert!(error.to_string().contains("over 512 MiB"), "{error}");
    Ok(())
}

#[test]
fn no_damaged_frame_makes_a_mirror_panic() -> ServiceResult {
    let runs: Vec<_> = vectors()?["good"].as_array().unwrap().iter().map(frames_of).collect();
    let mut dice = Dice::new(4);
    let mut refusals = 0;
    for _ in 0..1000 {
        let mut frames = dice.pick(&runs).unwrap().clone();
        let victim = dice.range(0..frames.len());
        let place = dice.range(0..frames[victim].len());
        frames[victim][place] ^= dice.range(1..=255_u8);
        let mut mirror = Mirror::default();
        refusals += u32::from(frames.iter().any(|frame| mirror.apply(frame, Duration::ZERO).is_err()));
        _ = mirror.smooth::<Chest>(STEP);
        _ = mirror.all::<Walker>();
    }
    assert!(refusals > 300);
    Ok(())
}
