//! The `survivors` program, run as a user runs it.

use std::process::Command;

const AFFIXES: &str = include_str!("../affixes.ron");

fn play(seeds: &[&str], affixes: &str) -> Result<String, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, affixes).unwrap();
    let output =
        Command::new(env!("CARGO_BIN_EXE_survivors")).args(seeds).arg("--affixes").arg(file.path()).output().unwrap();
    let out = String::from_utf8(output.stdout).unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    if output.status.success() && errors.is_empty() { Ok(out) } else { Err(errors) }
}

#[test]
fn a_run_fires_all_eleven_names_and_meets_the_depth_cap() {
    let report = play(&["1"], AFFIXES).unwrap();
    let counts: Vec<u32> = report.lines().skip(1).map(|line| line[..7].trim().parse().unwrap()).collect();
    assert!(counts.len() == 12 && !counts.contains(&0), "{report}");
}

#[test]
fn a_seed_plays_the_same_after_a_reset_and_another_seed_does_not() {
    let one = play(&["1"], AFFIXES).unwrap();
    let two = play(&["2"], AFFIXES).unwrap();
    assert_ne!(one.split_once('\n').unwrap().1, two.split_once('\n').unwrap().1);
    assert_eq!(play(&["1", "2", "1"], AFFIXES).unwrap(), format!("{one}{two}{one}"));
}

#[test]
fn affixes_come_from_the_file_and_a_misspelt_name_is_an_error() {
    assert!(play(&["1"], "[]").unwrap().contains(" 0 dropped"));
    let error = play(&["1"], &AFFIXES.replace("enemy_kill", "enemy_kil")).unwrap_err();
    assert!(error.contains(":4:") && error.contains("nothing fires \"enemy_kil\""), "{error}");
}
