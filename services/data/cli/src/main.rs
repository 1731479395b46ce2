//! `playkernel-data`: looks after saved profiles, records, boards and bans. It is safe to run beside live servers.
#![forbid(unsafe_code)]

mod export;
mod show;

use std::fmt::Display;
use std::io::{self, BufWriter, Write, stdout};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use playkernel::ServiceResult;
use playkernel_data::admin::{Admin, AdminError, Order, WaitingLetters};
use playkernel_data::{DataSettings, StoreError};

use export::Contents;

/// Looks after saved profiles, records, boards and bans. It is safe beside live servers.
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
    /// Print the kinds of record or, given a kind, its keys, one to a line
    Records {
        kind: Option<String>,
        /// Print only the keys that begin with this
        prefix: Option<String>,
    },
    /// Print a player or a record as readable JSON
    Show(Subject),
    /// Print all that is stored for a player or a record, in an exact form that `import` reads
    Export(Subject),
    /// Store an exported player or record. This ends any session that the player has
    Import {
        export: PathBuf,
        /// Overwrite what is stored, and remove any score that the export lacks. Links and a ban stay
        #[arg(long)]
        replace: bool,
    },
    /// Delete a record, or a player with their letters, scores and links. Their session ends, and any ban stays
    Erase(Subject),
    /// Print the name of each period of each board, one to a line
    Boards,
    /// Print a board's ranks, players, scores and labels, with a JSON object on each line
    Board {
        /// A name that `boards` prints, or a board's own name for its present period
        name: String,
        /// Print only this many rows
        #[arg(long)]
        top: Option<usize>,
        /// Rank a higher score ahead, as with points. The database does not know which the board does
        #[arg(long, required_unless_present = "lowest_first", conflicts_with = "lowest_first")]
        highest_first: bool,
        /// Rank a lower score ahead, as with lap times
        #[arg(long)]
        lowest_first: bool,
    },
    /// Keep a player out of every server, and end their session
    Ban {
        player: String,
        /// What they are told
        reason: String,
        /// How long it lasts, such as 7 or 0.5 [default: for ever]
        #[arg(long, value_parser = days)]
        days: Option<Duration>,
    },
    /// Print the bans that are in force, with a JSON object on each line
    Bans,
    /// Lift a player's ban
    Unban { player: String },
    /// Delete the guests who have not come back, and are not linked to an account
    Prune {
        /// How long ago they last logged in. At least 1
        #[arg(long, value_parser = days)]
        days: Duration,
        /// Print their ids, and delete nothing
        #[arg(long)]
        dry_run: bool,
        /// Also delete the guests for whom letters wait, though those may be purchases
        #[arg(long)]
        with_letters: bool,
    },
    /// Copy the whole SQLite database to a new file, while servers go on saving
    Backup { to: PathBuf },
}

#[derive(Args)]
struct Subject {
    /// A player, a linked account or, with --record, a key
    id: String,
    /// The kind of the record that has this key
    #[arg(long, value_name = "KIND")]
    record: Option<String>,
}

impl Subject {
    fn read(&self, admin: &Admin) -> Result<Option<Contents>, AdminError> {
        let Some(kind) = &self.record else { return Ok(admin.export(&*self.id)?.map(Contents::Player)) };
        let record = admin.read_record(kind, &self.id)?;
        Ok(record.map(|record| Contents::Record { kind: kind.clone(), key: self.id.clone(), record }))
    }

    fn stored(&self, admin: &Admin) -> ServiceResult<Contents> {
        Ok(self.read(admin)?.ok_or_else(|| self.missing())?)
    }

    fn missing(&self) -> String {
        match &self.record {
            Some(kind) => format!("nothing is stored for the `{kind}` {:?}", self.id),
            None => format!("nothing is stored for {:?}", self.id),
        }
    }
}

fn days(text: &str) -> Result<Duration, &'static str> {
    let length = text.parse().ok().and_then(|days: f64| Duration::try_from_secs_f64(days * 24.0 * 3600.0).ok());
    length.filter(|length| !length.is_zero()).ok_or("give a number of days above 0, such as 30")
}

fn main() -> ServiceResult {
    let outcome = run(Arguments::parse());
    playkernel::log::flush();
    match outcome {
        // Whatever reads the output, such as `head`, has seen enough.
        Err(error) if error.inner().downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => Ok(()),
        outcome => outcome,
    }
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
    perform(&admin, command, &mut out)?;
    Ok(out.flush()?)
}

fn perform(admin: &Admin, command: Command, out: &mut impl Write) -> ServiceResult {
    match command {
        Command::List => print_lines(out, admin.players())?,
        Command::Records { kind: None, .. } => print_lines(out, admin.record_kinds()?.into_iter().map(Ok))?,
        Command::Records { kind: Some(kind), prefix } => {
            if admin.record_keys(&kind, "").next().is_none() {
                return Err(format!("no record of the kind {kind:?} is stored; `records` prints the kinds").into());
            }
            print_lines(out, admin.record_keys(&kind, &prefix.unwrap_or_default()))?;
        }
        Command::Show(subject) => writeln!(out, "{:#}", show::readable(&subject.stored(admin)?)?)?,
        Command::Export(subject) => writeln!(out, "{}", export::write(subject.stored(admin)?)?)?,
        Command::Import { export, replace } => import(admin, export::read(&export)?, replace)?,
        Command::Erase(subject) => erase(admin, subject)?,
        Command::Boards => print_lines(out, admin.boards()?.into_iter().map(Ok))?,
        Command::Board { name, top, lowest_first, .. } => {
            let name = full_name(admin, &name)?;
            let standings = admin.board(&name, if lowest_first { Order::LowestFirst } else { Order::HighestFirst })?;
            for standing in standings.iter().take(top.unwrap_or(usize::MAX)) {
                writeln!(out, "{}", serde_json::to_string(standing)?)?;
            }
        }
        Command::Ban { player, reason, days } => admin.ban(player, &reason, days)?,
        Command::Bans => {
            for (player, ban) in admin.bans()? {
                let mut line = show::ban(&ban);
                line["player"] = serde_json::to_value(player)?;
                writeln!(out, "{line}")?;
            }
        }
        Command::Unban { player } => {
            if !admin.unban(&*player)? {
                return Err(format!("{player:?} is not banned").into());
            }
        }
        Command::Prune { days, dry_run, with_letters } => {
            let letters = if with_letters { WaitingLetters::Delete } else { WaitingLetters::Keep };
            if dry_run {
                print_lines(out, admin.absent_guests(days, letters)?)?;
            } else {
                writeln!(out, "guests deleted: {}", admin.prune(days, letters)?)?;
            }
        }
        Command::Backup { to } => admin.back_up(to)?,
    }
    Ok(())
}

fn full_name(admin: &Admin, name: &str) -> ServiceResult<String> {
    match &admin.boards_called(name)?[..] {
        [only] => Ok(only.clone()),
        [] => Err(format!("no board called {name:?} has a score at present; `boards` prints the names").into()),
        several => Err(format!("{name:?} could be any of {several:?}; give the one that is meant").into()),
    }
}

fn print_lines(out: &mut impl Write, lines: impl Iterator<Item = Result<impl Display, StoreError>>) -> ServiceResult {
    for line in lines {
        writeln!(out, "{}", line?)?;
    }
    Ok(())
}

fn import(admin: &Admin, contents: Contents, replace: bool) -> ServiceResult {
    let imported = match contents {
        Contents::Player(export) => admin.import(export, replace),
        Contents::Record { kind, key, record } => admin.write_record(&kind, &key, record, replace),
    };
    let obstacle = match imported {
        Err(AdminError::Exists(player)) => format!("{player:?} already has a profile"),
        Err(AdminError::RecordExists { kind, key }) => format!("the `{kind}` {key:?} exists already"),
        imported => return Ok(imported?),
    };
    Err(format!("{obstacle}; add --replace to overwrite it").into())
}

fn erase(admin: &Admin, subject: Subject) -> ServiceResult {
    // A damaged row can be erased too. A mistyped name must not pass for an erased one.
    if let Ok(None) = subject.read(admin) {
        return Err(subject.missing().into());
    }
    match subject.record {
        Some(kind) => admin.erase_record(&kind, &subject.id)?,
        None => admin.erase(subject.id)?,
    }
    Ok(())
}
