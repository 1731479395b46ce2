//! Keeps the reference pages true to the source.

use std::collections::BTreeSet;
use std::path::Path;

use playkernel::Config;

fn source_under(path: &Path) -> String {
    match path.read_dir() {
        // These are compiled only for tests, and have games of their own.
        _ if path.ends_with("simulation") || path.ends_with("room_tests.rs") => String::new(),
        Ok(entries) => entries.map(|entry| source_under(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path).unwrap(),
    }
}

/// Each declared name, with its kind, its type and that type's public fields, as the reference's table has them.
fn declared(source: &str) -> BTreeSet<String> {
    let row = |name: &str, kind: &str, type_name: &str| {
        let body = source.split_once(&format!("pub struct {type_name} {{")).map_or("", |(_, rest)| rest);
        let lines = body.lines().take_while(|line| !line.starts_with('}'));
        let fields = lines.filter_map(|line| line.trim().strip_prefix("pub ")?.split_once(':'));
        let fields: Vec<_> = fields.map(|(field, _)| format!("`{field}`")).collect();
        format!(
            "| `{name}` | {kind} | `{type_name}` | {} |",
            if fields.is_empty() { "none".into() } else { fields.join(", ") }
        )
    };
    let word_after =
        |text: &'_ str, marker: &str, end: &[char]| Some(text.split_once(marker)?.1.split(end).next()?.to_owned());
    let mut rows = BTreeSet::new();
    for (word, kind) in [("Topic", "fact"), ("Milestone", "milestone"), ("Hook", "hook")] {
        for rest in source.split(&format!("\n#[{}(", word.to_lowercase())).skip(1) {
            rows.insert(row(
                &word_after(rest, "\"", &['"']).unwrap(),
                kind,
                &word_after(rest, "struct ", &[' ', ';']).unwrap(),
            ));
        }
        for rest in source.split(&format!("\nimpl {word} for")).skip(1) {
            rows.insert(row(&word_after(rest, "= \"", &['"']).unwrap(), kind, &word_after(rest, " ", &[' ']).unwrap()));
        }
    }
    rows
}

#[test]
fn the_reference_lists_exactly_the_frameworks_topics_and_hooks() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let services = root.join("services").read_dir().into_iter().flatten().map(|service| service.unwrap().path());
    let crates = ["bus", "hooks", "milestones", "kernel"].map(|name| root.join(name)).into_iter().chain(services);
    let source: String = crates.map(|folder| source_under(&folder.join("src"))).collect();

    let rows = include_str!("../reference.md").lines().filter(|line| line.starts_with("| `"));
    let listed: BTreeSet<_> = rows.map(|row| row.split_inclusive('|').take(5).collect::<String>()).collect();
    assert_eq!(listed, declared(&source));
}

#[test]
fn the_settings_page_gives_every_kernel_key_with_its_default() {
    let table = include_str!("../settings.md").split("## The kernel's section").nth(1).unwrap();
    let cells = table
        .lines()
        .filter(|line| line.starts_with("| `"))
        .map(|row| row.split('|').map(str::trim).collect::<Vec<_>>());
    let keys: Vec<_> = cells.map(|cells| format!("{}: {}", cells[1], cells[2]).replace('`', "")).collect();
    let listed = ron::from_str::<Config>(&format!("({})", keys.join(", "))).unwrap();
    let defaults = format!("{:?}", Config::default());
    assert_eq!(format!("{listed:?}"), defaults);
    assert_eq!(keys.len(), defaults.matches(':').count());
}
