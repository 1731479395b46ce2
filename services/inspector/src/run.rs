//! A server's `main`: it serves, records, replays or opens a recording, as its arguments say.

use std::ffi::OsString;
use std::path::PathBuf;

use playkernel::KernelBuilder;
use playkernel::prelude::*;

use crate::inspector::DEFAULT_PORT;
use crate::{Inspector, open};

const USAGE: &str = "the flags are --settings FILE, --port NUMBER for the inspector, and one of --record FILE, \
    --replay FILE and --open FILE";

enum Mode {
    Serve,
    Record(PathBuf),
    Replay(PathBuf),
    Open(PathBuf),
}

struct Arguments {
    mode: Mode,
    settings: Option<PathBuf>,
    port: u16,
}

/// Runs a game with an [`Inspector`], as the program's arguments say. `game` gives its services, with no inspector.
///
/// | Flag | Does |
/// | --- | --- |
/// | `--settings FILE` | Loads the settings |
/// | `--port NUMBER` | Serves the inspector there, and not on 7360 |
/// | `--record FILE` | Records the run |
/// | `--replay FILE` | Replays a recording in place of serving, prints its summary, and fails if it went astray |
/// | `--open FILE` | Serves the inspector's page for a recording, as [`open`] does |
///
/// ```no_run
/// use playkernel::prelude::*;
///
/// fn main() -> ServiceResult {
///     playkernel_inspector::run(|| Ok(Kernel::builder()))
/// }
/// ```
///
/// # Errors
///
/// An argument is not one of these, or the boot, the shutdown or the replay failed.
pub fn run(game: impl Fn() -> ServiceResult<KernelBuilder> + 'static) -> ServiceResult {
    run_with(parse(std::env::args_os().skip(1))?, game)
}

fn parse(mut words: impl Iterator<Item = OsString>) -> ServiceResult<Arguments> {
    let mut arguments = Arguments { mode: Mode::Serve, settings: None, port: DEFAULT_PORT };
    while let Some(flag) = words.next() {
        let misused = || format!("{} cannot be used like that; {USAGE}", flag.display());
        let value = words.next().ok_or_else(misused)?;
        match (flag.to_str(), &arguments.mode) {
            (Some("--settings"), _) if arguments.settings.is_none() => arguments.settings = Some(value.into()),
            (Some("--port"), _) => arguments.port = value.to_string_lossy().parse().map_err(|_| misused())?,
            (Some("--record"), Mode::Serve) => arguments.mode = Mode::Record(value.into()),
            (Some("--replay"), Mode::Serve) => arguments.mode = Mode::Replay(value.into()),
            (Some("--open"), Mode::Serve) => arguments.mode = Mode::Open(value.into()),
            _ => return Err(misused().into()),
        }
    }
    Ok(arguments)
}

fn run_with(arguments: Arguments, game: impl Fn() -> ServiceResult<KernelBuilder> + 'static) -> ServiceResult {
    let Arguments { mode, settings, port } = arguments;
    let game = move || match &settings {
        Some(path) => Ok(game()?.settings(Settings::load(path)?)),
        None => game(),
    };
    match mode {
        Mode::Serve => serve(game()?, port),
        Mode::Record(path) => serve(game()?.record(path), port),
        Mode::Replay(path) => {
            // The settings may have a section for the inspector.
            let summary = game()?.service(Inspector::unserved(false)).replay(path)?.finish()?;
            println!("{summary}");
            Ok(summary.check()?)
        }
        Mode::Open(path) => open(path, port, game),
    }
}

fn serve(game: KernelBuilder, port: u16) -> ServiceResult {
    let mut kernel = game.service(Inspector::on_port(port)).boot()?;
    if let Some(address) = kernel.service().and_then(Inspector::address) {
        println!("Inspect at http://{address}/");
    }
    Ok(kernel.run()?)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[derive(Debug, serde::Serialize, Topic)]
    #[topic("Shop.Priced")]
    struct Priced(u32);

    struct Shop(u32);

    impl Service for Shop {
        fn start(cx: &mut Cx<Self>) -> ServiceResult {
            cx.after(Duration::ZERO, |cx| {
                cx.post(Priced(cx.0));
                cx.request_shutdown();
            });
            Ok(())
        }
    }

    fn run_shop(price: u32, words: &[&str]) -> ServiceResult {
        let game = move || Ok(Kernel::builder().without_signals().service(Shop(price)));
        run_with(parse(words.iter().map(OsString::from))?, game)
    }

    #[test]
    fn a_recorded_run_is_replayed_with_the_same_settings_and_a_changed_game_fails() -> ServiceResult {
        let folder = tempfile::tempdir()?;
        let [settings, recording] = ["game.ron", "run"].map(|name| folder.path().join(name).display().to_string());
        std::fs::write(&settings, "(inspector: (stuck_after: 9))")?;
        run_shop(1, &["--port", "0", "--settings", &settings, "--record", &recording])?;
        run_shop(1, &["--settings", &settings, "--replay", &recording])?;
        assert!(run_shop(2, &["--replay", &recording]).unwrap_err().to_string().contains("Shop.Priced"));
        Ok(())
    }

    #[test]
    fn a_mistaken_argument_is_refused_with_the_usage() {
        let mistakes: [&[&str]; 4] =
            [&["--record"], &["game.ron", "x"], &["--port", "65536"], &["--record", "a", "--replay", "b"]];
        for words in mistakes {
            assert!(run_shop(1, words).unwrap_err().to_string().contains(USAGE), "{words:?}");
        }
    }
}
