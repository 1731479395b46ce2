//! Recording and replay. The live kernels here are real ones, on the machine's clock.

mod exactness;
mod files;
mod inputs;
mod secrets;

use std::path::PathBuf;

use playkernel::KernelBuilder;
use playkernel::ext::{Infrastructure, Inlet};
use playkernel::replay::Summary;
use tempfile::TempDir;

use crate::support::*;

type OnLine = fn(&mut Cx<Console>, String) -> ServiceResult;

/// Runs a function for each line that comes from outside.
struct Console {
    on_line: OnLine,
    inlet: Option<Inlet<String>>,
}

impl Service for Console {
    fn start(cx: &mut Cx<Self>) -> ServiceResult {
        cx.recordable::<String>();
        let on_line = cx.on_line;
        cx.inlet = Some(cx.tick_inlet("lines", 1 << 20, on_line));
        Ok(())
    }
}

fn console(on_line: OnLine) -> KernelBuilder {
    Kernel::builder().without_signals().service(Console { on_line, inlet: None })
}

#[derive(Debug, Serialize, Topic)]
#[topic("Test.Said")]
struct Said(String);

fn echo(cx: &mut Cx<Console>, line: String) -> ServiceResult {
    cx.publish(&Said(line));
    Ok(())
}

/// Runs one tick, with these lines as its input.
fn tick(live: &mut Kernel, lines: &[&str]) {
    for &line in lines {
        live.service::<Console>().unwrap().inlet.as_ref().unwrap().send(line.to_owned()).unwrap();
    }
    live.tick(live.now() + ms(20));
}

struct Recording {
    path: PathBuf,
    _folder: TempDir,
}

impl Recording {
    fn of(game: KernelBuilder, play: impl FnOnce(&mut Kernel)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("game.recording");
        play(&mut game.record(&path).boot().unwrap());
        Self { path, _folder: folder }
    }

    /// A tick for each line.
    fn of_lines(game: KernelBuilder, lines: &[&str]) -> Self {
        Self::of(game, |live| {
            for line in lines {
                tick(live, &[line]);
            }
        })
    }

    fn replay(&self, game: KernelBuilder) -> Summary {
        game.replay(&self.path).unwrap().finish().unwrap()
    }

    fn replay_exactly(&self, game: KernelBuilder) -> Summary {
        let summary = self.replay(game);
        assert_eq!((&summary.astray, &summary.cut_short), (&None, &None));
        assert_eq!(summary.gaps, []);
        assert_eq!(summary.faults, summary.recorded_faults);
        summary
    }
}
