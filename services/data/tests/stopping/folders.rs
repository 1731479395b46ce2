//! One program, started in different folders.

use std::fs;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;
use playkernel::prelude::*;
use playkernel_data::DataSettings;
use playkernel_data::admin::Admin;
use tempfile::TempDir;

use crate::outage::{kill, wait_for};
use crate::unix::{Process, server_in};

/// A user's home, and a temporary folder that is apart from it.
pub struct Home(pub TempDir);

impl Home {
    pub fn new() -> ServiceResult<Self> {
        let home = TempDir::new()?;
        fs::create_dir(home.path().join("tmp"))?;
        Ok(Self(home))
    }

    pub fn server(&self, folder: &str) -> ServiceResult<Command> {
        let home = self.0.path();
        fs::create_dir_all(home.join(folder))?;
        let mut command = server_in(&home.join(folder))?;
        command.env("HOME", home).env("TMPDIR", home.join("tmp"));
        Ok(command)
    }
}

/// How often the player has come in, this time included.
fn visits(server: &mut Command) -> ServiceResult<u32> {
    let welcome = Process::start(server)?.welcome()?;
    let count = welcome.strip_prefix("Visits { begun: ").and_then(|rest| rest.split_once(','));
    Ok(count.ok_or("it said something else")?.0.parse()?)
}

pub fn boot_error(server: &mut Command) -> ServiceResult<String> {
    let mut process = Process::start(server.stderr(Stdio::piped()))?;
    ensure!(process.welcome().is_err(), "it booted");
    Ok(std::io::read_to_string(process.0.stderr.take().ok_or("no output")?)?)
}

fn a_start_in_another_folder_makes_no_new_database_unless_it_is_meant_to() -> ServiceResult {
    let home = Home::new()?;
    let [first, second] = ["first", "second"].map(|folder| home.0.path().join(folder).join("profiles.sqlite"));
    ensure_eq!(visits(&mut home.server("first")?)?, 1);
    let error = boot_error(&mut home.server("second")?)?;
    ensure!(error.contains("first/profiles.sqlite; start it in that folder"), "{error}");
    ensure!(!second.exists());
    ensure_eq!(visits(&mut home.server("first")?)?, 2);
    ensure_eq!(visits(home.server("second")?.env("PLAYKERNEL_DATA_FILE", &first))?, 3);

    fs::write(&second, "")?;
    ensure_eq!(visits(&mut home.server("second")?)?, 1);
    fs::remove_dir_all(home.0.path().join("second"))?;
    ensure_eq!(visits(&mut home.server("third")?)?, 1);
    Ok(())
}

fn each_test_and_each_project_gets_a_database_of_its_own() -> ServiceResult {
    let home = Home::new()?;
    for project in ["chess", "go"] {
        ensure_eq!(visits(home.server(project)?.env("CARGO_MANIFEST_DIR", project))?, 1);
    }
    for folder in ["tmp/a", "tmp/b"] {
        ensure_eq!(visits(&mut home.server(folder)?)?, 1);
    }
    ensure!(boot_error(home.server("chess/src")?.env("CARGO_MANIFEST_DIR", "chess"))?.contains("chess/profiles"));
    ensure!(boot_error(&mut home.server("go/target")?)?.contains("go/profiles"));
    Ok(())
}

fn a_folder_for_unsaved_changes_that_cannot_be_written_stops_the_boot() -> ServiceResult {
    let home = Home::new()?;
    let mut server = home.server("game")?;
    fs::write(home.0.path().join("game/unsaved-profiles"), "")?;
    ensure!(boot_error(&mut server)?.contains("set `unsaved_folder`"));
    ensure_eq!(visits(server.env("PLAYKERNEL_DATA_UNSAVED_FOLDER", "elsewhere"))?, 1);
    Ok(())
}

fn a_backup_that_is_tried_in_another_folder_leaves_the_originals_folder_alone() -> ServiceResult {
    let home = Home::new()?;
    let mut server = Process::start(&mut home.server("game")?)?;
    server.welcome()?;
    kill(server)?;
    let mut on_backup = home.server("trial")?;
    let [file, backup] = ["game", "trial"].map(|folder| home.0.path().join(folder).join("profiles.sqlite"));
    Admin::open(&DataSettings { file, ..DataSettings::default() })?.back_up(backup)?;

    // Its player is held by the dead server's lease, so the boot shows only by its lock file.
    let on_backup = Process::start(&mut on_backup)?;
    let files_in =
        |folder: &str| home.0.path().join(folder).join("unsaved-profiles").read_dir().map_or(0, Iterator::count);
    wait_for(|| (files_in("trial") > 0).then_some(()));
    kill(on_backup)?;
    ensure_eq!(files_in("game"), 1);
    ensure_eq!(visits(&mut home.server("game")?)?, 2);
    Ok(())
}

pub fn trials() -> Vec<Trial> {
    crate::trials![
        a_start_in_another_folder_makes_no_new_database_unless_it_is_meant_to,
        each_test_and_each_project_gets_a_database_of_its_own,
        a_folder_for_unsaved_changes_that_cannot_be_written_stops_the_boot,
        a_backup_that_is_tried_in_another_folder_leaves_the_originals_folder_alone,
    ]
}
