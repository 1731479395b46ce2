//! The `playkernel-data` program, run as a user runs it.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, UNIX_EPOCH};

use playkernel::{UtcDate, UtcTime, Weekday};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Holds `{"gold": 5, "luck": NaN, "map": {(1, 2): true}}`, and one letter.
const EXPORT: &str = include_str!("format-1-export.json");
/// A guest with three scores, a ban and a link; and a guild.
const PLAYER: &str = include_str!("format-2-player.json");
const RECORD: &str = include_str!("format-2-record.json");

fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_playkernel-data"));
    let output = command.env_clear().current_dir(folder).args(arguments.split(' ')).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1 | 2) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("it crashed: {output:?}"),
    }
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// A folder whose database has the player and the record of format 2.
fn with_format_2() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, export) in [("player.json", PLAYER), ("record.json", RECORD)] {
        std::fs::write(folder.path().join(name), export).unwrap();
        run(folder.path(), &format!("import {name}")).unwrap();
    }
    folder
}

#[test]
fn a_player_can_be_imported_listed_shown_exported_backed_up_and_erased() -> Result<(), String> {
    let folder = tempfile::tempdir().unwrap();
    let run = |arguments| run(folder.path(), arguments);
    assert!(run("list").unwrap_err().contains("profiles.sqlite does not exist"));
    std::fs::write(folder.path().join("red.json"), format!("\u{feff}{}", EXPORT.replace('\n', "\r\n"))).unwrap();
    run("import red.json")?;
    assert!(run("import red.json").unwrap_err().contains("already has a profile"));
    run("import red.json --replace")?;

    assert_eq!(run("list")?, "red\n");
    let mut in_format_2 = parsed(EXPORT);
    for (field, value) in [("format", json!(2)), ("scores", json!([])), ("ban", json!(null)), ("links", json!([]))] {
        in_format_2[field] = value;
    }
    assert_eq!(parsed(&run("export red")?), in_format_2);
    let parts = json!({"wallet": {"version": 2, "value": {"gold": 5, "luck": "NaN", "map": {"[1, 2]": true}}}});
    let shown = parsed(&run("show red")?);
    assert_eq!(shown["parts"], parts);
    assert_eq!(shown["letters"], json!([{"kind": "gift", "value": 7}]));

    run("backup copy.sqlite")?;
    assert!(run("backup copy.sqlite").unwrap_err().contains("exists"));
    assert_eq!(parsed(&run("export red --file copy.sqlite")?), in_format_2);

    assert!(run("erase rde").unwrap_err().contains("nothing is stored for \"rde\""));
    run("erase red")?;
    assert_eq!(run("list")?, "");
    assert!(run("show red").is_err());
    Ok(())
}

#[test]
fn a_record_can_be_imported_listed_shown_exported_and_erased() -> Result<(), String> {
    let folder = with_format_2();
    let run = |arguments| run(folder.path(), arguments);
    assert!(run("import record.json").unwrap_err().contains("add --replace"));
    run("import record.json --replace")?;
    assert_eq!(run("list")?, "guest-1\n");
    assert_eq!(run("records")?, "guild\nplaykernel.account\n");
    assert_eq!(run("records guild Kn")?, "Knights\n");
    assert_eq!(run("records guild kn")?, "");
    assert_eq!(run("export --record guild Knights")?, RECORD);
    assert_eq!(parsed(&run("show --record guild Knights")?), json!({"version": 1, "value": {"gold": 50}}));

    assert!(run("erase Knights").unwrap_err().contains("nothing is stored"));
    assert!(run("erase --record guild Knaves").unwrap_err().contains("nothing is stored for the `guild`"));
    run("erase --record guild Knights")?;
    assert!(run("records guild").unwrap_err().contains("`records` prints the kinds"));
    Ok(())
}

#[test]
fn a_players_scores_ban_and_links_are_shown_exported_and_erased() -> Result<(), String> {
    let folder = with_format_2();
    let run = |arguments| run(folder.path(), arguments);
    assert_eq!(run("export guest-1")?, PLAYER);
    let shown = parsed(&run("show red")?);
    assert_eq!((&shown["player"], &shown["links"][0]["account"]), (&json!("guest-1"), &json!("red")));
    assert_eq!((&shown["scores"][0]["points"], &shown["ban"]["reason"]), (&json!(7), &json!("cheating")));

    let blue = PLAYER.replace("guest-1", "blue").replace("\"red\"", "\"navy\"").replace(": 7,", ": 8,");
    std::fs::write(folder.path().join("blue.json"), blue).unwrap();
    run("import blue.json")?;
    assert_eq!(run("boards")?, "kills\nlap\nwins@week-2027-01-04\n");
    assert_eq!(
        parsed(&run("board kills --highest-first --top 1")?),
        json!({"rank": 1, "player": "blue", "score": 8, "label": "Red"})
    );
    assert_eq!(parsed(&run("board kills --top 1 --lowest-first")?)["score"], 7);
    assert!(run("board wnis --highest-first").unwrap_err().contains("`boards` prints the names"));
    assert!(run("board kills").unwrap_err().contains("--highest-first"));

    run("erase red")?;
    assert_eq!((run("list")?, run("board kills --highest-first")?.lines().count()), ("blue\n".to_owned(), 1));
    assert_eq!(run("records playkernel.account")?, "navy\n");
    let banned: Vec<_> = run("bans")?.lines().map(|line| parsed(line)["player"].clone()).collect();
    assert_eq!(banned, [json!(null), json!(null), json!("blue")]);
    Ok(())
}

#[test]
fn bans_and_pruning_refuse_a_mistyped_player_or_number() -> Result<(), String> {
    let folder = with_format_2();
    let run = |arguments| run(folder.path(), arguments);
    run("unban red")?;
    assert!(run("unban red").unwrap_err().contains("is not banned"));
    assert!(run("ban rde spam").unwrap_err().contains("there is no player"));
    for arguments in ["ban red spam --days 0", "ban red spam --days=-1", "prune --days 30d", "prune --days NaN"] {
        assert!(run(arguments).unwrap_err().contains("a number of days"));
    }
    run("ban red spam --days 0.5")?;
    let ban = &parsed(&run("export guest-1")?)["ban"];
    assert_eq!(ban["until"].as_u64(), ban["at"].as_u64().map(|at| at + 12 * 3_600_000));

    assert!(run("prune --days 0.5").unwrap_err().contains("at least a day"));
    std::fs::write(folder.path().join("guest.json"), EXPORT.replace("red", "guest-2")).unwrap();
    run("import guest.json")?;
    let database = rusqlite::Connection::open(folder.path().join("profiles.sqlite")).unwrap();
    database.execute("UPDATE playkernel_visits SET at = at - 31 * 86400", []).unwrap();
    assert_eq!(run("prune --days 30")?, "guests deleted: 0\n");
    assert_eq!(run("prune --days 30 --with-letters --dry-run")?, "guest-2\n");
    assert_eq!(run("prune --days 30 --with-letters")?, "guests deleted: 1\n");
    assert_eq!(run("list")?, "guest-1\n");
    Ok(())
}

fn this_monday() -> UtcDate {
    let mut time = UtcTime::default() + UNIX_EPOCH.elapsed().unwrap();
    while time.date().weekday() != Weekday::Monday {
        time = time - Duration::from_hours(24);
    }
    time.date()
}

#[test]
fn a_boards_own_name_finds_its_present_period() -> Result<(), String> {
    let folder = with_format_2();
    let run = |arguments| run(folder.path(), arguments);
    let export = PLAYER.replace("2027-01-04", &this_monday().to_string()).replace("\"lap\"", "\"lap@week-2020-01-06\"");
    std::fs::write(folder.path().join("player.json"), export).unwrap();
    run("import player.json --replace")?;
    assert_eq!(parsed(&run("board wins --highest-first")?)["score"], 1);
    assert!(run("board lap --highest-first").unwrap_err().contains("at present"));
    Ok(())
}

#[test]
fn a_reader_that_has_gone_is_no_error() {
    let folder = with_format_2();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_playkernel-data"));
    let output = command.env_clear().current_dir(&folder).arg("list").stdout(writer).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn a_damaged_or_newer_export_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (export, from, to, cause) in [
        (EXPORT, "\"format\": 1", "\"format\": 3, \"pets\": []", "format 3"),
        (EXPORT, "\"07\"", "\"92\"", "damaged"),
        (EXPORT, "\"07\"", "\"0x\"", "line"),
        (EXPORT, "\"red\"", "\"\"", "not a player's id"),
        (PLAYER, "\"lap\"", "\"@bans\"", "cannot be a board"),
        (PLAYER, "\"red\"", "\"guest-2\"", "not an account"),
        (PLAYER, "\"links\"", "\"link\"", "unknown field"),
        (PLAYER, "cheating", &"x".repeat(257), "limit is 256"),
        (RECORD, "\"guild\"", "\"a\\u001fb\"", "cannot be a record's name"),
        (RECORD, "\"Knights\"", "\"\"", "cannot be a key"),
        (RECORD, "\"version\": 1", "\"version\": 0", "version 0"),
        (RECORD, "\"81", "\"82", "damaged"),
    ] {
        std::fs::write(folder.path().join("bad.json"), export.replace(from, to)).unwrap();
        let error = run(folder.path(), "import bad.json").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    for listing in ["list", "records", "boards"] {
        assert_eq!(run(folder.path(), listing).unwrap(), "");
    }
}
