//! The `playkernel-data` program, run as a user runs it.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

/// Holds `{"gold": 5, "luck": NaN, "map": {(1, 2): true}}`, and one letter.
const EXPORT: &str = include_str!("format-1-export.json");

fn run(folder: &Path, arguments: &str) -> Result<String, String> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_playkernel-data"));
    let output = command.env_clear().current_dir(folder).args(arguments.split(' ')).output().unwrap();
    match output.status.code() {
        Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
        Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
        _ => panic!("it crashed: {output:?}"),
    }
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
    assert_eq!(run("export red")?, EXPORT);
    let parts = json!({"wallet": {"version": 2, "value": {"gold": 5, "luck": "NaN", "map": {"[1, 2]": true}}}});
    let shown: Value = serde_json::from_str(&run("show red")?).unwrap();
    assert_eq!(shown, json!({"parts": parts, "letters": [{"kind": "gift", "value": 7}]}));

    run("backup copy.sqlite")?;
    assert!(run("backup copy.sqlite").unwrap_err().contains("exists"));
    assert_eq!(run("export red --file copy.sqlite")?, EXPORT);

    assert!(run("erase rde").unwrap_err().contains("nothing is stored for \"rde\""));
    run("erase red")?;
    assert_eq!(run("list")?, "");
    assert!(run("show red").is_err());
    Ok(())
}

#[test]
fn a_damaged_or_newer_export_is_refused_with_its_cause() {
    let folder = tempfile::tempdir().unwrap();
    for (from, to, cause) in [
        ("\"format\": 1", "\"format\": 2", "format 2"),
        ("\"07\"", "\"92\"", "damaged"),
        ("\"07\"", "\"0x\"", "line"),
        ("\"red\"", "\"\"", "not a player's id"),
    ] {
        std::fs::write(folder.path().join("bad.json"), EXPORT.replace(from, to)).unwrap();
        let error = run(folder.path(), "import bad.json").unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(run(folder.path(), "list").unwrap(), "");
}
