//! Checks that each link in the project's Markdown leads to a file, and to a heading if it names one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

fn docs() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for entry in folder.read_dir().unwrap() {
        let entry = entry.unwrap();
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with('.') || name == "target" || name == "node_modules" {
            continue;
        }
        if entry.file_type().unwrap().is_dir() {
            pages.extend(pages_under(&entry.path()));
        } else if name.ends_with(".md") {
            pages.push(entry.path());
        }
    }
    pages
}

/// The lines of a page that are outside its blocks of code.
fn prose(page: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    let mut is_in_code = false;
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.trim_start().starts_with("```") {
            is_in_code = !is_in_code;
        } else if !is_in_code {
            lines.push(line.to_owned());
        }
    }
    lines
}

/// The targets of a page's links and images, except those on other sites.
fn links(page: &Path) -> Vec<String> {
    let mut targets = Vec::new();
    for line in prose(page) {
        let outside_code: String = line.split('`').step_by(2).collect();
        for rest in outside_code.split("](").skip(1) {
            if let Some((target, _)) = rest.split_once(')')
                && !target.contains("://")
            {
                targets.push(target.to_owned());
            }
        }
    }
    targets
}

/// The anchor of each heading, as GitHub makes it.
fn anchors(page: &Path) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for heading in prose(page).iter().filter(|line| line.starts_with('#')) {
        let mut anchor = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchor.retain(|letter| letter.is_alphanumeric() || letter == '-' || letter == '_');
        anchors.insert(anchor);
    }
    anchors
}

fn leads_somewhere(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.parent().unwrap().join(file) };
    target.exists() && (anchor.is_empty() || anchors(&target).contains(anchor))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages_under(docs().parent().unwrap()) {
        for link in links(&page) {
            if !leads_somewhere(&page, &link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "these links are broken:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_file_or_heading_is_a_broken_link() {
    let page = docs().join("README.md");
    assert!(leads_somewhere(&page, "ideas.md#glossary"));
    assert!(!leads_somewhere(&page, "ideas.md#no-such-heading"));
    assert!(!leads_somewhere(&page, "no-such-page.md"));
}

#[test]
fn the_front_page_lists_every_page() {
    let front = docs().join("README.md");
    let listed: BTreeSet<_> = links(&front).iter().map(|link| docs().join(link)).collect();
    for page in pages_under(docs()) {
        assert!(page == front || listed.contains(&page), "add {} to docs/README.md", page.display());
    }
}

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let compiled = include_str!("../src/lib.rs");
    for page in pages_under(docs()) {
        if fs::read_to_string(&page).unwrap().contains("```rust") {
            let name = page.strip_prefix(docs()).unwrap().display().to_string().replace('\\', "/");
            assert!(compiled.contains(&format!("\"../{name}\"")), "add {name} to docs/src/lib.rs");
        }
    }
}
