//! The `quest` program, run as a user runs it.

use std::process::Command;

use serde_json::{Value, json};

const LOG: &str = include_str!("../match.jsonl");
const QUESTS: &str = include_str!("../quests.ron");

fn run(log: impl AsRef<[u8]>, quests: impl AsRef<[u8]>) -> Result<Value, String> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.jsonl"), log).unwrap();
    std::fs::write(folder.path().join("quests.ron"), quests).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_quest"));
    let output = command.current_dir(&folder).args(["--json", "log.jsonl", "--quests", "quests.ron"]).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(serde_json::from_slice(&output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("it crashed: {output:?}"),
    }
}

fn expected() -> Value {
    json!({
        "red": {"sessions": 1, "kills": 3, "deaths": 1, "quests": 2},
        "blue": {"sessions": 2, "kills": 2, "deaths": 2, "quests": 2},
        "green": {"sessions": 1, "kills": 0, "deaths": 4, "quests": 0},
    })
}

#[test]
fn with_no_arguments_it_prints_the_standings_best_first() {
    let output = Command::new(env!("CARGO_BIN_EXE_quest")).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    let players: Vec<_> = text.lines().take(4).filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(players, ["player", "red", "blue", "green"]);
    assert!(text.contains("5 × Combat.Kill"), "{text}");
}

#[test]
fn the_way_a_file_was_saved_changes_nothing() {
    let ways: [fn(&str) -> Vec<u8>; 6] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\n \n{}", text.replace('\n', "\n\t\r\n")).into(),
        |text| text.trim_end().into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (index, save) in ways.iter().enumerate() {
        assert_eq!(run(save(LOG), save(QUESTS)), Ok(expected()), "way {index}");
    }
}

#[test]
fn a_line_may_fill_its_limit() {
    let longest = " ".repeat(quest::log::MAX_LINE_BYTES - 1);
    assert_eq!(run(format!("{longest}\n{LOG}"), QUESTS), Ok(expected()));
}

#[test]
fn a_bad_line_is_named_with_its_file_line_and_cause() {
    let long = " ".repeat(quest::log::MAX_LINE_BYTES);
    let cases: [(&[u8], &str); 8] = [
        (br#"{"event":"join","player":"#, "EOF while parsing"),
        (br#"{"event":"dance"}"#, "unknown variant `dance`"),
        (br#"{"event":"kill","victim":"red","weapon":"axe"}"#, "needs a `killer`"),
        (br#"{"event":"leave","player":"pink"}"#, "\"pink\" is not in the match"),
        (br#"{"event":"join","player":""}"#, "a player's id is 1 to 256 bytes"),
        (br#"{"event":"join","player":7}"#, "expected a string"),
        (b"{\"event\":\"join\",\"player\":\"Zo\xeb\"}", "not UTF-8"),
        (long.as_bytes(), "longer than 65536 bytes"),
    ];
    for (line, cause) in cases {
        let error =
            run([&b"{\"event\":\"join\",\"player\":\"red\"}\n\n"[..], line, b"\n"].concat(), QUESTS).unwrap_err();
        assert!(error.contains("log.jsonl:3: ") && error.contains(cause), "{error}");
    }
}

#[test]
fn a_bad_quest_is_named_with_its_file_line_and_cause() {
    for (from, to, cause) in [("kills: 10", "kils: 10", "kils"), ("kills: 10", "kills: 0", "nonzero")] {
        let error = run(LOG, QUESTS.replace(from, to)).unwrap_err();
        assert!(error.contains("quests.ron:4:") && error.contains(cause), "{error}");
    }
}

#[test]
fn the_services_specs_hold() -> Result<(), playkernel::SpecFailure> {
    playkernel::testing::run_specs::<quest::combat::CombatService>()?;
    playkernel::testing::run_specs::<quest::quests::QuestService>()
}

#[test]
fn with_a_save_file_the_same_log_twice_gives_twice_the_totals_and_a_bad_log_adds_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let play = |log: &str| {
        std::fs::write(folder.path().join("log"), log).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_quest"));
        let output = command.current_dir(&folder).args(["--json", "--save", "save.sqlite", "log"]).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).ok()
    };
    assert_eq!(play(LOG), Some(expected()));
    assert_eq!(play(&format!("{LOG}nonsense")), None);
    let mut doubled = expected();
    for player in doubled.as_object_mut().unwrap().values_mut() {
        for total in player.as_object_mut().unwrap().values_mut() {
            *total = json!(2 * total.as_u64().unwrap());
        }
    }
    assert_eq!(play(LOG), Some(doubled.clone()));
    assert_eq!(play(""), Some(doubled), "players who are not in the log are reported too");
}
