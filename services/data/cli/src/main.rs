//! `playkernel-data`: looks after saved profiles. It is safe to run beside live servers.
#![forbid(unsafe_code)]

mod export;
mod show;

use std::io::{BufWriter, Write, stdout};
use std::path::PathBuf;

use clap::{Parser, Subcommand};
use playkernel::ServiceResult;
use playkernel_data::DataSettings;
use playkernel_data::admin::{Admin, AdminError, Record};

/// Lists, shows, exports, imports, erases and backs up saved profiles.
#[derive(Parser)]
struct Arguments {
    /// The SQLite file [default: $PLAYKERNEL_DATA_FILE, or profiles.sqlite]
    #[arg(long, global = true, conflicts_with = "url")]
    file: Option<PathBuf>,
    /// A PostgreSQL URL, in place of a file [default: $PLAYKERNEL_DATA_URL]
    #[arg(long, global = true)]
    url: Option<String>,
    /// A PEM file of authorities to trust for PostgreSQL's certificate
    #[arg(long, global = true)]
    ca_file: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print every player's id, one to a line
    List,
    /// Print a player's parts and letters as readable JSON
    Show { player: String },
    /// Print all that is stored for a player, in an exact form that `import` reads
    Export { player: String },
    /// Store an exported player. This ends any session that they have
    Import {
        export: PathBuf,
        /// Overwrite what is stored for that player
        #[arg(long)]
        replace: bool,
    },
    /// Delete a player's profile and letters. This ends any session that they have
    Erase { player: String },
    /// Copy the whole SQLite database to a new file, while servers go on saving
    Backup { to: PathBuf },
}

fn main() -> ServiceResult {
    let outcome = run(Arguments::parse());
    playkernel::log::flush();
    outcome
}

fn run(arguments: Arguments) -> ServiceResult {
    let Arguments { mut file, mut url, ca_file, command } = arguments;
    if file.is_none() && url.is_none() {
        file = std::env::var_os("PLAYKERNEL_DATA_FILE").map(PathBuf::from);
        url = std::env::var("PLAYKERNEL_DATA_URL").ok();
    }
    let defaults = DataSettings::default();
    let settings = DataSettings {
        file: file.unwrap_or(defaults.file),
        url: url.as_deref().unwrap_or("").into(),
        ca_file,
        ..defaults
    };
    if settings.url.reveal().is_none() && !settings.file.exists() && !matches!(command, Command::Import { .. }) {
        return Err(
            format!("{} does not exist; name the database with --file or --url", settings.file.display()).into()
        );
    }
    let admin = Admin::open(&settings)?;
    let mut out = BufWriter::new(stdout().lock());
    let stored = |player: &str| -> ServiceResult<Record> {
        Ok(admin.read(player)?.ok_or(format!("nothing is stored for {player:?}"))?)
    };
    match command {
        Command::List => {
            for player in admin.players() {
                writeln!(out, "{}", player?)?;
            }
        }
        Command::Show { player } => writeln!(out, "{:#}", show::readable(&stored(&player)?)?)?,
        Command::Export { player } => writeln!(out, "{}", export::write(&player, stored(&player)?)?)?,
        Command::Import { export, replace } => {
            let (player, record) = export::read(&export)?;
            match admin.write(player, record, replace) {
                Err(AdminError::Exists(player)) => {
                    return Err(format!("{player:?} already has a profile; add --replace to overwrite it").into());
                }
                written => written?,
            }
        }
        Command::Erase { player } => {
            // A damaged profile can be erased too. A mistyped name must not pass for an erased one.
            if let Ok(None) = admin.read(&*player) {
                return Err(format!("nothing is stored for {player:?}").into());
            }
            admin.erase(player)?;
        }
        Command::Backup { to } => admin.back_up(to)?,
    }
    Ok(out.flush()?)
}
