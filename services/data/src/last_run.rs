//! Where this program last ran, so that a start in another folder does not pass for a first one.
//!
//! The settings' relative paths follow the working folder, so the note lies elsewhere: in the user's folder for state.

use std::path::{Path, PathBuf};
use std::{env, fs};

use playkernel::ServiceResult;
use serde::{Deserialize, Serialize};

use crate::DataSettings;
use crate::entry::Digest;

/// Its paths are absolute.
#[derive(Serialize, Deserialize)]
struct Note {
    /// With none, it used PostgreSQL.
    file: Option<PathBuf>,
    database: i64,
    unsaved_folder: PathBuf,
}

#[derive(Default)]
pub(crate) struct LastRun {
    /// Where this run's note goes. The first is the one that it reads.
    paths: Vec<PathBuf>,
    here: PathBuf,
    note: Option<Note>,
}

impl LastRun {
    pub(crate) fn find(settings: &DataSettings) -> Self {
        let Ok(here) = env::current_dir() else { return Self::default() };
        if is_scratch(&here) || (settings.file.is_absolute() && settings.unsaved_folder.is_absolute()) {
            return Self::default();
        }
        let paths = note_paths().unwrap_or_default();
        let note = paths.first().and_then(|path| rmp_serde::from_slice(&fs::read(path).ok()?).ok());
        Self { paths, here, note }
    }

    /// Fails if an SQLite file would be made although this program has its players elsewhere.
    pub(crate) fn refuse_a_mistaken_new_database(&self, settings: &DataSettings) -> ServiceResult {
        let Some(note) = &self.note else { return Ok(()) };
        if settings.url.reveal().is_some() || settings.file.is_absolute() || settings.file.exists() {
            return Ok(());
        }
        // Another name was chosen on purpose, as for a second realm.
        let is_default = settings.file == DataSettings::default().file;
        let mistake = match &note.file {
            None if is_default => "PostgreSQL; set `url` or PLAYKERNEL_DATA_URL".to_owned(),
            Some(earlier) if earlier.exists() && (is_default || earlier.file_name() == settings.file.file_name()) => {
                format!(
                    "{}; start it in that folder, or give that as `file` or PLAYKERNEL_DATA_FILE",
                    earlier.display()
                )
            }
            _ => return Ok(()),
        };
        let file = self.here.join(&settings.file);
        let file = file.display();
        let problem = format!("{file} does not exist, and a program of this name last kept its profiles in {mistake}");
        Err(format!("{problem}. If this is another game, or you want a new database, make {file} as an empty file")
            .into())
    }

    /// The folder in which the last run may have left changes for this database, unless this run uses the same.
    pub(crate) fn other_unsaved_folder(&self, settings: &DataSettings, database: i64) -> Option<PathBuf> {
        let note = self.note.as_ref().filter(|note| note.database == database)?;
        let earlier_file = note.file.as_ref().and_then(|file| file.canonicalize().ok());
        // A backup has its original's id, and the original's folder is none of its business.
        if earlier_file.is_some() && earlier_file != settings.file.canonicalize().ok() {
            return None;
        }
        let earlier = note.unsaved_folder.clone();
        let is_readable = fs::read_dir(&earlier).is_ok();
        (is_readable && earlier != self.here.join(&settings.unsaved_folder)).then_some(earlier)
    }

    /// A user with no folder for state gets no note, and each run is then taken for a first one.
    pub(crate) fn replace(self, settings: &DataSettings, database: i64) {
        let file = if settings.url.reveal().is_none() { Some(self.here.join(&settings.file)) } else { None };
        let note = Note { file, database, unsaved_folder: self.here.join(&settings.unsaved_folder) };
        let Ok(bytes) = rmp_serde::to_vec_named(&note) else { return };
        for path in self.paths {
            if let Some(folder) = path.parent() {
                _ = fs::create_dir_all(folder);
            }
            _ = fs::write(path, &bytes);
        }
    }
}

/// Tests start one program in many temporary folders, and want a new database in each.
fn is_scratch(folder: &Path) -> bool {
    env::temp_dir().canonicalize().is_ok_and(|temporary| {
        folder.canonicalize().is_ok_and(|folder| folder != temporary && folder.starts_with(temporary))
    })
}

/// A program is known by its name and not its path, since each deploy may have a folder of its own.
fn note_paths() -> Option<Vec<PathBuf>> {
    let folder = state_folder()?.join("playkernel");
    let program = env::current_exe().ok()?.file_stem()?.to_string_lossy().into_owned();
    let mut paths = Vec::new();
    // Two projects may give their programs one name, and under `cargo run` they can be told apart.
    if let Ok(project) = env::var("CARGO_MANIFEST_DIR") {
        paths.push(folder.join(format!("{program}-{:032x}", u128::from_be_bytes(Digest::of(&project).0))));
    }
    paths.push(folder.join(program));
    Some(paths)
}

fn state_folder() -> Option<PathBuf> {
    let variable = if cfg!(windows) { "LOCALAPPDATA" } else { "XDG_STATE_HOME" };
    let named = env::var_os(variable).map(PathBuf::from).filter(|folder| folder.is_absolute());
    named.or_else(|| Some(env::home_dir()?.join(".local/state")))
}
